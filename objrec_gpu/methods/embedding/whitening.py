"""From a network's tokens to the vectors that are stored."""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

WEIGHTS = Path(__file__).with_name("whitening.npz")  # written by scripts/fit_whitening.py
DIMENSIONS = 128  # of a patch


class Projection(NamedTuple):
    mean: Tensor
    matrix: Tensor

    def __call__(self, tokens: Tensor) -> Tensor:
        return functional.normalize((tokens - self.mean) @ self.matrix, dim=-1)


@cache
def projections(fingerprint: str, channels: tuple[int, int], device: torch.device) -> list[Projection]:
    """For whole pictures and for patches. The fitted ones shrink what changes with blur, light and viewpoint."""
    with np.load(WEIGHTS) as fitted:
        if fitted["fingerprint"] == fingerprint:
            pairs = [(fitted[f"{kind}_mean"], fitted[f"{kind}_matrix"]) for kind in ("whole", "patch")]
        else:
            pairs = [(np.zeros(1), np.eye(channels[0])), (np.zeros(1), _random_projection(channels[1]))]
    return [Projection(*(torch.from_numpy(part).to(device, torch.float32) for part in pair)) for pair in pairs]


def _random_projection(channels: int) -> np.ndarray:
    """Some rows of a cosine transform with random signs, which are the same on every machine."""
    random = np.random.RandomState(0)  # the one generator whose stream numpy keeps for ever
    rows = random.permutation(channels)[:DIMENSIONS]
    basis = np.cos(np.outer(np.arange(channels) + 0.5, rows) * (math.pi / channels))
    return np.asarray(basis * random.choice([-1, 1], (channels, 1)))

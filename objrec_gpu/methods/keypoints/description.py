"""What a keypoint's surroundings look like: RootSIFT and a patch of colour, mapped by a small fixed network."""

import math
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from objrec_gpu.core.devices import Runtime
from objrec_gpu.methods.keypoints.atlas import Spots, sample
from objrec_gpu.methods.keypoints.detection import gradients
from objrec_gpu.ops.dispatch import kernel
from objrec_gpu.ops.patches.reference import BINS, pool_directions, square_grid

WEIGHTS = Path(__file__).with_name("descriptor.npz")  # written by scripts/fit_descriptor.py
DIMENSIONS, WORDS = 48, 512

_REACH, _SAMPLES, _CELLS = 8.5, 16, 4
_TINT_CELLS = 5
_MEASURES, _HIDDEN = _CELLS**2 * BINS + 2 * _TINT_CELLS**2, 512


class Descriptor(nn.Module):
    """From `root_sift` and `tint` to a unit vector that changes little with viewpoint, blur and light."""

    mean: Tensor
    words: Tensor  # (WORDS, DIMENSIONS) unit vectors: a keypoint is filed under the nearest

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(_MEASURES))
        self.register_buffer("words", torch.zeros(WORDS, DIMENSIONS))
        self.direct = nn.Linear(_MEASURES, DIMENSIONS)
        self.bent = nn.Sequential(nn.Linear(_MEASURES, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, DIMENSIONS))

    def forward(self, measures: Tensor) -> Tensor:
        centred = 10 * (measures - self.mean)
        return functional.normalize(self.direct(centred) + self.bent(centred), dim=-1)


@cache
def shipped_descriptor(device: torch.device) -> Descriptor:
    with torch.device("meta"):  # random weights would use up the caller's random numbers
        network = Descriptor()
    with np.load(WEIGHTS) as arrays:
        weights = {name: torch.from_numpy(array).to(device, torch.float32) for name, array in arrays.items()}
    network.load_state_dict(weights, assign=True)
    return network.requires_grad_(False)


def root_sift(spots: Spots, levels: Tensor, octaves: Tensor, runtime: Runtime) -> Tensor:
    """(B, n, 128), after Arandjelović and Zisserman (CVPR 2012), with Gaussian cells."""
    angles, lengths = gradients(spots, levels, octaves, _REACH, _SAMPLES, runtime)
    places = angles.mul_(BINS / (2 * math.pi)).add_(BINS)
    cells = kernel(pool_directions, runtime)(places.flatten(0, 1), lengths.flatten(0, 1), _pooling(levels.device))
    cells = cells.view(*angles.shape[:2], _CELLS**2 * BINS)
    return (cells / cells.sum(2, keepdim=True).clamp_min(1e-9)).sqrt()


def tint(spots: Spots, atlases: Tensor, octaves: Tensor, whites: Tensor, runtime: Runtime) -> Tensor:
    """(B, n, 50): opponent logarithms less their mean, which the light's colour does not change. Zero if grey.

    `atlases` are (B, H, W, 4) uint8, and `whites` (B,) their brightest levels.
    """
    octave = (spots.octave + 1).clamp_max(len(octaves) - 1)  # there, samples are a pixel or two apart
    shrink = 0.5 ** (octave - spots.octave)
    higher = Spots(spots.xy * shrink[..., None], spots.sigma * shrink, spots.angle, octave, 0 * octave, spots.is_real)
    patches = sample(atlases[:, None, ..., :3], octaves, higher, _REACH, 2 * _TINT_CELLS, runtime)
    cells = patches.flatten(3) @ _quarters(atlases.device)
    red, green, blue = (cells + 0.06 * whites[:, None, None, None]).log().unbind(2)
    opponents = torch.stack([red - green, (red + green) / 2 - blue], 2)
    centred = (opponents - opponents.mean(3, keepdim=True)).flatten(2)
    return centred.div_(centred.norm(dim=2, keepdim=True) + 0.5)


@cache
def _pooling(device: torch.device) -> Tensor:
    samples, cells = square_grid(_SAMPLES, device) * (_SAMPLES / (_SAMPLES + 1)), square_grid(_CELLS, device) * 0.88
    window = torch.exp(-samples.square().sum(1, keepdim=True) / (2 * 0.9**2))
    return window * torch.exp(-(samples[:, None] - cells).square().sum(2) / (2 * 0.2**2))


@cache
def _quarters(device: torch.device) -> Tensor:
    """The means of 2x2 samples, as a matrix."""
    halves = torch.eye(_TINT_CELLS, device=device).repeat_interleave(2, 0) / 2
    return torch.kron(halves, halves)

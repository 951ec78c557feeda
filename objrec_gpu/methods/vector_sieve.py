"""The sieve for a cue that sees whole pictures: one short vector of bytes for each image.

Each block finds the principal axes of its own images. A query reads the first few bytes of all, and the rest of the
best few.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from objrec_gpu.core.features import Array, Arrays, Features, best_of
from objrec_gpu.methods.contract import BlockImages

_SAMPLE = 4096  # images
_HEAD = 32  # dimensions that every image is judged by
_REFINED, _REFINED_SHARE = 1024, 40  # images in a block, plus one in so many
_UNIT, _ROUNDS, _ASKEW = 127, 4, 0.002
_AT_ONCE = 1 << 17  # bytes; more would leave the cache as floats


class VectorSieve(ABC):
    extractor: str
    name: str
    dimensions: int
    block_images = 1 << 16

    def learn(self, sample: Features) -> Arrays:
        """What `vectors` needs to know of the block."""
        return {}

    @abstractmethod
    def vectors(self, features: Features, learnt: Arrays) -> Tensor:
        """(n, D) float32 on the host, whose cosines rank about as the method does."""

    def asked(self, probe: Any, learnt: Arrays) -> Tensor:
        """The query's vectors. Of several, the best counts, and every other one will do for a first look."""
        return self.vectors(probe, learnt)

    def build(self, images: BlockImages) -> Arrays:
        sample = images.sample(_SAMPLE)
        learnt = self.learn(sample)
        axes = _principal_axes(self.vectors(sample, learnt), self.dimensions)

        def encode(features: Features) -> list[Array]:
            # To unit length, or an unusual image, which loses most to the axes, would never be found.
            projected = self.vectors(features, learnt) @ axes
            return [
                (functional.normalize(part) * _UNIT).round().char().numpy()
                for part in (projected[:, :_HEAD], projected)
            ]

        heads, wholes = map(np.concatenate, zip(*images.map(encode), strict=True))
        return learnt | {"axes": axes.numpy(), "heads": heads, "wholes": wholes}

    def scores(self, probe: Any, block: Arrays) -> Array:
        asked = self.asked(probe, block) @ torch.tensor(block["axes"]) / _UNIT
        scores = _best_products(asked[::2, :_HEAD], block["heads"])
        best = best_of(scores, _REFINED + len(scores) // _REFINED_SHARE)
        scores[best] = 2 + _best_products(asked, block["wholes"].take(best, 0))
        return scores


def _principal_axes(vectors: Tensor, count: int) -> Tensor:
    """By subspace iteration (Halko et al., 2011), whose time grows only with the length of the vectors."""
    random = torch.randn(vectors.shape[1], count + _HEAD, generator=torch.Generator().manual_seed(0))
    span = random
    for _ in range(_ROUNDS):
        span = torch.linalg.qr(vectors.T @ (vectors @ span)).Q
    projected = (vectors @ span).double()
    axes: Tensor = span @ torch.linalg.eigh(projected.T @ projected).eigenvectors.flip(1)[:, :count].float()
    # Askew, or a colour that the sample lacks would fall on no axis at all.
    return axes + _ASKEW * random[:, : axes.shape[1]]


def _best_products(asked: Tensor, codes: Array) -> Array:
    step = _AT_ONCE // codes.shape[1]
    parts = (torch.from_numpy(codes[first : first + step].astype(np.float32)) for first in range(0, len(codes), step))
    return np.concatenate([(asked @ part.T).numpy().max(0) for part in parts])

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
_REFINED, _REFINED_SHARE = 256, 12  # images in a block, plus one in so many
_UNIT = 127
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
        vectors = self.vectors(sample, learnt).double()
        axes = torch.linalg.eigh(vectors.T @ vectors).eigenvectors.flip(1)[:, : self.dimensions].float()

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


def _best_products(asked: Tensor, codes: Array) -> Array:
    step = _AT_ONCE // codes.shape[1]
    parts = (torch.from_numpy(codes[first : first + step].astype(np.float32)) for first in range(0, len(codes), step))
    return np.concatenate([(asked @ part.T).numpy().max(0) for part in parts])

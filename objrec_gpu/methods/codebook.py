"""Local descriptors as a cell, one of 262,144, and three bytes that refine it (Jégou et al., PAMI 2011).

A descriptor is about coarse[w] + fine[v] + one row of each of the three `parts`, end to end. Its cell is (w, v).
The codebooks come with the package, so no index is trained and every block of every index reads a query alike.
"""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.features import Array
from objrec_gpu.ops.jit import compiled

DIMENSIONS, WORDS, PARTS = 48, 512, 3
CELLS = WORDS * WORDS

_NEAR_WORDS, NEAR_CELLS = 8, 24  # under which a query's descriptor is looked up
_AT_ONCE = 512  # descriptors; more would leave the cache


class Lookups(NamedTuple):
    """For n descriptors: their product with a stored one is a cell's `base` plus one value of each table."""

    cells: Array  # (n, c) int32
    bases: Array  # (n, c) float32
    tables: Array  # (n, PARTS, 256) float32


class Codebook(NamedTuple):
    coarse: Tensor  # (WORDS, DIMENSIONS)
    fine: Tensor  # (WORDS, DIMENSIONS)
    parts: Tensor  # (PARTS, 256, DIMENSIONS / PARTS)
    excess: Array  # (WORDS, WORDS): half the squared length of each cell's centre

    def encode(self, descriptors: Tensor, words: Array) -> tuple[Array, Array]:
        """The (n,) cells and the (n, PARTS) bytes of descriptors whose coarse words are known."""
        rest = descriptors - self.coarse[words.astype(np.int64)]
        fine = nearest(rest, self.fine)
        pieces = (rest - self.fine[fine]).chunk(PARTS, 1)
        refinements = np.stack([*map(nearest, pieces, self.parts)], 1).astype(np.uint8)
        return (words.astype(np.int32) * WORDS + fine).astype(np.int32), refinements

    def lookups(self, descriptors: Tensor, cells: int) -> Lookups:
        coarse, fine = descriptors @ self.coarse.T, descriptors @ self.fine.T
        words = (coarse - self.coarse.square().sum(1) / 2).topk(_NEAR_WORDS).indices
        tables = torch.einsum("npd,pkd->npk", descriptors.unflatten(1, (PARTS, -1)), self.parts).contiguous()
        return Lookups(*_nearest_cells(words.numpy(), coarse.numpy(), fine.numpy(), self.excess, cells), tables.numpy())


@cache
def shipped_codebook(file: Path) -> Codebook:
    with np.load(file) as arrays:
        coarse, fine, parts = (torch.from_numpy(arrays[name]).float() for name in Codebook._fields[:3])
    excess = coarse @ fine.T + (coarse.square().sum(1, keepdim=True) + fine.square().sum(1)) / 2
    return Codebook(coarse, fine, parts, excess.numpy())


@cache
def edition(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()[:8]


def nearest(points: Tensor, centres: Tensor) -> Array:
    halves = centres.square().sum(1) / -2
    # numpy's argmax is vectorised, and torch's is not.
    return np.concatenate([torch.addmm(halves, part, centres.T).numpy().argmax(1) for part in points.split(_AT_ONCE)])


@compiled
def _nearest_cells(words: Array, coarse: Array, fine: Array, excess: Array, count: int) -> tuple[Array, Array]:
    cells, bases = np.zeros((len(words), count), np.int32), np.zeros((len(words), count), np.float32)
    merits = np.empty(count, np.float32)
    for point in range(len(words)):
        merits[:], worst = -1e9, 0
        for word in words[point]:
            least = merits[worst] - coarse[point, word]
            for other in range(WORDS):
                if fine[point, other] - excess[word, other] > least:
                    cells[point, worst] = word * WORDS + other
                    bases[point, worst] = coarse[point, word] + fine[point, other]
                    merits[worst] = bases[point, worst] - excess[word, other]
                    for slot in range(count):
                        worst = slot if merits[slot] < merits[worst] else worst
                    least = merits[worst] - coarse[point, word]
    return cells, bases

"""The likeness of two pictures' patches, in numba."""

import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.features import Array
from objrec_gpu.ops.jit import compiled
from objrec_gpu.ops.partners.reference import BEST, DOUBT, NEAR, NEXT_TO, TYPICAL


def patch_likeness(cosines: Tensor, counts: Tensor, stored_cells: Tensor, asked_cells: Tensor) -> Tensor:
    stored, asked = (np.ascontiguousarray(cells.mT.numpy(), np.int32) for cells in (stored_cells, asked_cells))
    return torch.from_numpy(_patch_likeness(cosines.contiguous().numpy(), counts.numpy(), stored, asked))


@compiled
def _patch_likeness(cosines: Array, counts: Array, stored_cells: Array, asked_cells: Array) -> Array:
    likeness = np.zeros((len(cosines), 2), np.float32)
    for image in range(len(cosines)):
        own = cosines[image, : counts[image]]
        _add_one_way(np.ascontiguousarray(own.T), stored_cells[image], asked_cells, likeness[image])
        _add_one_way(own, asked_cells, stored_cells[image], likeness[image])
    return likeness


@compiled
def _add_one_way(cosines: Array, cells: Array, other_cells: Array, likeness: Array) -> None:
    """For the patches of the columns, so that every inner loop runs in vectors."""
    others, count = cosines.shape
    best, sums, partners = np.full(count, -2, np.float32), np.zeros(count, np.float32), np.zeros(count, np.int32)
    for other in range(others):
        for own in range(count):
            cosine = cosines[other, own]
            partners[own] = np.int32(other) if cosine > best[own] else partners[own]
            best[own], sums[own] = max(best[own], cosine), sums[own] + cosine
    leads, coherent = np.maximum(np.float32(0), best - np.float32(TYPICAL / others) * sums), np.empty(count, np.float32)
    x, y = cells[0].astype(np.float32), cells[1].astype(np.float32)
    to_x, to_y = other_cells[0][partners].astype(np.float32), other_cells[1][partners].astype(np.float32)
    for own in range(count):
        around = agreeing = none = np.float32(0)
        for k in range(count):
            here = (x[k] - x[own]) ** 2 + (y[k] - y[own]) ** 2
            there = (to_x[k] - to_x[own]) ** 2 + (to_y[k] - to_y[own]) ** 2
            lead = leads[k] * np.float32((here > none) & (here <= np.float32(NEXT_TO)))
            around, agreeing = around + lead, agreeing + lead * np.float32((there > none) & (there <= np.float32(NEAR)))
        coherent[own] = leads[own] * agreeing / (around + DOUBT)
    likeness[0] += _mean_of_best(leads) / 2
    likeness[1] += _mean_of_best(coherent) / 2


@compiled
def _mean_of_best(values: Array) -> float:
    first = max(0, len(values) - BEST)
    return np.partition(values, first)[first:].mean()  # type: ignore[no-any-return]

"""Clusters of colour pairs, in Triton.

One program peels one image. It may have any number of pairs, so they stream through the cache in tiles, as
rows of eight int16 that a thread reads at once: six colours, a 1 whose weighted sum is the mass, and the weight.
A claimed row is overwritten with ~seed, which is negative.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from objrec_gpu.ops.clusters.reference import STEPS

_TILE = 1024  # its weighted sums, at most 1024 * 4096 * 255, fit int32
_ONE, _WEIGHT = tl.constexpr(6), tl.constexpr(7)


def cluster_pairs(
    pairs: Tensor, weights: Tensor, offsets: Tensor, radius: int, seeds: int
) -> tuple[Tensor, Tensor, Tensor]:
    centres = pairs.new_zeros(len(offsets) - 1, seeds, 6)
    masses = offsets.new_zeros(len(centres), seeds)
    table = pairs.new_ones(len(pairs), 8, dtype=torch.int16)
    table[:, :6], table[:, -1] = pairs, weights
    if len(pairs):
        with torch.cuda.device_of(table):
            _peel[(len(centres),)](
                table, offsets.contiguous(), centres, masses, radius**2, seeds, STEPS=STEPS, TILE=_TILE, num_warps=8
            )
    return centres, masses, (~table[:, -1]).clamp_min(-1).long()


@triton.jit
def _peel(
    table: tl.tensor,
    offsets: tl.tensor,
    centres: tl.tensor,
    masses: tl.tensor,
    limit: int,
    seeds: int,
    STEPS: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    image = tl.program_id(0).to(tl.int64)
    first, end = tl.load(offsets + image), tl.load(offsets + image + 1)
    column = tl.arange(0, 8)
    seed = 0
    while (seed < seeds) & (first < end):
        centre = tl.load(table + first * 8 + column).to(tl.int32)
        for _ in tl.static_range(STEPS - 1):
            centre, mass, first = _shift(table, first, end, centre, limit, seed, False, TILE)
        tl.debug_barrier()  # every thread has read the seed before its row is overwritten
        centre, mass, first = _shift(table, first, end, centre, limit, seed, True, TILE)
        tl.debug_barrier()  # and sees the claims before it reads again
        tl.store(centres + (image * seeds + seed) * 6 + column, centre.to(tl.uint8), column < 6)
        tl.store(masses + image * seeds + seed, mass)
        seed += 1


@triton.jit
def _shift(
    table: tl.tensor,
    first: tl.tensor,
    end: tl.tensor,
    centre: tl.tensor,
    limit: int,
    seed: int,
    CLAIM: tl.constexpr,
    TILE: tl.constexpr,
) -> tl.tuple:
    """Return the rounded mean and the mass of the free pairs near the centre, and the first row left free."""
    row, column = tl.arange(0, TILE), tl.arange(0, 8)
    total = tl.zeros([8], tl.int64)
    first_free = end if CLAIM else first
    start = first
    while start < end:
        cells = table + start * 8 + (row[:, None] * 8 + column)
        points = tl.load(cells, row[:, None] < tl.minimum(end - start, TILE).to(tl.int32), 0).to(tl.int32)
        weight = tl.sum(tl.where(column == _WEIGHT, points, 0), 1)
        difference = tl.where(column < 6, points - centre, 0)
        near = (weight > 0) & (tl.sum(difference * difference, 1) <= limit)
        total += tl.sum(tl.where(column < _WEIGHT, points, 0) * tl.where(near, weight, 0)[:, None], 0)
        if CLAIM:
            tl.store(cells, -1 - seed, near[:, None])
            if first_free == end:
                spared = tl.min(tl.where((weight > 0) & ~near, row, TILE))
                first_free = tl.where(spared < TILE, start + spared, end)
        start += TILE
    mass = tl.sum(tl.where(column == _ONE, total, 0))
    return ((2 * total + mass) // tl.maximum(2 * mass, 1)).to(tl.int32), mass, first_free

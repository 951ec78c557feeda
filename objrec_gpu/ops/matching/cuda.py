"""Stable matching and score bounds, in Triton.

One program holds one model's features in registers, and the query's pass by a few at a time. No table of
distances is kept: working one out costs less than reading it.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from objrec_gpu.ops.matching.reference import TOO_FAR, Codes

_FEATURES_IN_A_WARP = 256  # the usual model fits one warp, whose minima need no shared memory
_TILE = tl.constexpr(4)  # query features at a time
_TOO_FAR = tl.constexpr(TOO_FAR)
_INDEX_BITS = tl.constexpr(16)  # a preference is one integer: the squared distance, then the index that breaks ties
_INDEX_MASK = tl.constexpr((1 << 16) - 1)
_NOBODY = tl.constexpr(TOO_FAR << 16)


def gain_bounds(query: Codes, models: Codes, gains: Tensor) -> Tensor:
    bounds = gains.new_empty(len(models.weights), dtype=torch.int64)
    if len(bounds):
        with torch.cuda.device_of(bounds):
            _gain_bounds[(len(bounds),)](
                *_arguments(query), *_arguments(models), gains.contiguous(), bounds, **_block_for(models)
            )
    return bounds


def stable_matches(query: Codes, models: Codes, chosen: Tensor) -> tuple[Tensor, Tensor]:
    partners = chosen.new_empty(len(chosen), models.weights.shape[1])
    distances = torch.empty_like(partners, dtype=torch.int32)
    if len(chosen):
        # Each program strikes out the query features that it has matched, in its own copy of their weights.
        scratch = Codes(query.values, query.weights.repeat(len(chosen), 1))
        with torch.cuda.device_of(partners):
            _stable_matches[(len(chosen),)](
                *_arguments(scratch),
                *_arguments(models),
                chosen.contiguous(),
                partners,
                distances,
                **_block_for(models),
            )
    return partners, distances


def _arguments(codes: Codes) -> tuple[Tensor, Tensor, int]:
    return codes.values.contiguous(), codes.weights.contiguous(), codes.weights.shape[1]


def _block_for(models: Codes) -> dict[str, int]:
    block = max(32, triton.next_power_of_2(models.weights.shape[1]))
    return {"BLOCK": block, "num_warps": triton.cdiv(block, _FEATURES_IN_A_WARP)}


@triton.jit
def _gain_bounds(
    query_values: tl.tensor,
    query_weights: tl.tensor,
    m: int,
    values: tl.tensor,
    weights: tl.tensor,
    n: int,
    gains: tl.tensor,
    bounds: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    model, i = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    weight = tl.load(weights + model * n + i, i < n, 0)
    stored = _load_codes(values + model * 6 * n, n, i, weight)
    nearest = tl.full([BLOCK], _TOO_FAR, tl.int32)
    columns = tl.zeros([_TILE], tl.int64)
    start = 0
    while start < m:  # not range(), which the interpreter of Triton 3.6 cannot run with numpy 2.4
        j = start + tl.arange(0, _TILE)
        query_weight = tl.load(query_weights + j, j < m, 0)
        distances = _squared_distances(_load_codes(query_values, m, j, query_weight), stored)
        nearest = tl.minimum(nearest, tl.min(distances, 0))
        columns += tl.load(gains + tl.minimum(tl.min(distances, 1), _TOO_FAR)).to(tl.int64) * query_weight
        start += _TILE
    rows = tl.load(gains + nearest).to(tl.int64) * weight
    tl.store(bounds + model, tl.minimum(tl.sum(rows), tl.sum(columns)))


@triton.jit
def _stable_matches(
    query_values: tl.tensor,
    query_weights: tl.tensor,
    m: int,
    values: tl.tensor,
    weights: tl.tensor,
    n: int,
    chosen: tl.tensor,
    partners: tl.tensor,
    distances: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    """Accept mutual nearest neighbours, round after round, until no feature within reach is turned down."""
    result, i = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    model = tl.load(chosen + result)
    query_weights += result * m
    stored = _load_codes(values + model * 6 * n, n, i, tl.load(weights + model * n + i, i < n, 0))
    match = tl.full([BLOCK], _NOBODY, tl.int32)
    turned_down = 1
    while turned_down > 0:
        # The lowest bit, below the index, says that the favourite prefers another.
        favourite = tl.full([BLOCK], _NOBODY, tl.int32)
        start = 0
        while start < m:
            j = start + tl.arange(0, _TILE)
            asked = _load_codes(query_values, m, j, tl.load(query_weights + j, j < m, 0))
            ranks = tl.minimum(_squared_distances(asked, stored), _TOO_FAR) << _INDEX_BITS
            ranks = tl.where(match == _NOBODY, ranks, _NOBODY)
            refused = (ranks | i) != tl.min(ranks | i, 1)[:, None]
            favourite = tl.minimum(favourite, tl.min(ranks | j[:, None] << 1 | refused.to(tl.int32), 0))
            start += _TILE
        hopeful = favourite < _NOBODY
        accepted = hopeful & (favourite & 1 == 0)
        match = tl.where(accepted, favourite, match)
        turned_down = tl.max((hopeful & ~accepted).to(tl.int32))
        tl.debug_barrier()  # all threads must see the same free features throughout a round
        tl.store(query_weights + ((favourite & _INDEX_MASK) >> 1), 0, accepted)
        tl.debug_barrier()
    tl.store(partners + result * n + i, (match & _INDEX_MASK) >> 1, i < n)
    tl.store(distances + result * n + i, match >> _INDEX_BITS, i < n)


@triton.jit
def _load_codes(values: tl.tensor, width: int, index: tl.tensor, weight: tl.tensor) -> tl.tuple:
    """Return six coordinates and their squared norm, which for an absent feature is out of everyone's reach."""
    at, inside = values + index, index < width
    s0 = tl.load(at, inside, 0).to(tl.int32)
    s1 = tl.load(at + width, inside, 0).to(tl.int32)
    s2 = tl.load(at + 2 * width, inside, 0).to(tl.int32)
    a0 = tl.load(at + 3 * width, inside, 0).to(tl.int32)
    a1 = tl.load(at + 4 * width, inside, 0).to(tl.int32)
    a2 = tl.load(at + 5 * width, inside, 0).to(tl.int32)
    norm = s0 * s0 + s1 * s1 + s2 * s2 + a0 * a0 + a1 * a1 + a2 * a2
    return s0, s1, s2, a0, a1, a2, norm + tl.where(weight == 0, _TOO_FAR, 0)


@triton.jit
def _squared_distances(asked: tl.tuple, stored: tl.tuple) -> tl.tensor:
    """Return (asked, stored), not capped. Swapping colours negates one dot product, so the better order is its abs."""
    symmetric = asked[0][:, None] * stored[0] + asked[1][:, None] * stored[1] + asked[2][:, None] * stored[2]
    signed = asked[3][:, None] * stored[3] + asked[4][:, None] * stored[4] + asked[5][:, None] * stored[5]
    return asked[6][:, None] + stored[6] - 2 * (symmetric + tl.abs(signed))

"""Stable matching and score bounds, in numba."""

import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.features import Array
from objrec_gpu.ops.jit import compiled
from objrec_gpu.ops.matching.reference import TOO_FAR, Codes

_INDEX_BITS = 16  # a preference is one integer: the squared distance, then the index that breaks its ties
_INDEX_MASK = (1 << _INDEX_BITS) - 1
_NOBODY = TOO_FAR << _INDEX_BITS
_BUCKETS = 256
_ABSENT = np.float32(1e6)  # a coordinate out of everyone's reach


def gain_bounds(query: Codes, models: Codes, gains: Tensor) -> Tensor:
    bounds = np.empty(len(models.weights), np.int64)
    asked = _columns(query.values.numpy()[0], query.weights.numpy()[0])
    _gain_bounds(asked, query.weights.numpy()[0], models.values.numpy(), models.weights.numpy(), gains.numpy(), bounds)
    return torch.from_numpy(bounds)


def stable_matches(query: Codes, models: Codes, chosen: Tensor) -> tuple[Tensor, Tensor]:
    partners = np.zeros((len(chosen), models.weights.shape[1]), np.int64)
    distances = np.full(partners.shape, TOO_FAR, np.int32)
    asked = _columns(query.values.numpy()[0], query.weights.numpy()[0])
    _stable_matches(asked, models.values.numpy(), models.weights.numpy(), chosen.numpy(), partners, distances)
    return torch.from_numpy(partners), torch.from_numpy(distances)


def _columns(values: Array, weights: Array) -> Array:
    """The query as (6, m) float32. Squared distances within reach are small integers, which floats hold exactly."""
    return np.where(weights > 0, values, _ABSENT)


@compiled
def _code(values: Array, model: int, i: int) -> tuple[np.float32, ...]:
    single = np.float32
    return (
        single(values[model, 0, i]),
        single(values[model, 1, i]),
        single(values[model, 2, i]),
        single(values[model, 3, i]),
        single(values[model, 4, i]),
        single(values[model, 5, i]),
    )


@compiled
def _squared_distance(code: tuple[np.float32, ...], query: Array, j: int) -> np.int32:
    s0, s1, s2 = query[0, j] - code[0], query[1, j] - code[1], query[2, j] - code[2]
    a0, a1, a2 = query[3, j] - code[3], query[4, j] - code[4], query[5, j] - code[5]
    b0, b1, b2 = query[3, j] + code[3], query[4, j] + code[4], query[5, j] + code[5]
    total = min(a0 * a0 + a1 * a1 + a2 * a2, b0 * b0 + b1 * b1 + b2 * b2) + s0 * s0 + s1 * s1 + s2 * s2
    return np.int32(min(total, np.float32(TOO_FAR)))


@compiled
def _gain_bounds(query: Array, query_weights: Array, values: Array, weights: Array, gains: Array, out: Array) -> None:
    nearest_row = np.empty(query.shape[1], np.int32)
    for model in range(len(values)):
        nearest_row[:] = TOO_FAR
        rows = columns = 0
        for i in range(weights.shape[1]):
            if weights[model, i]:
                code, nearest = _code(values, model, i), np.int32(TOO_FAR)
                for j in range(query.shape[1]):
                    distance = _squared_distance(code, query, j)
                    nearest = min(nearest, distance)
                    nearest_row[j] = min(nearest_row[j], distance)
                rows += weights[model, i] * gains[nearest]
        for j in range(query.shape[1]):
            columns += query_weights[j] * gains[nearest_row[j]]
        out[model] = min(rows, columns)


@compiled
def _stable_matches(
    query: Array, values: Array, weights: Array, chosen: Array, partners: Array, distances: Array
) -> None:
    """Gale-Shapley, in which a model feature proposes only where it would be accepted."""
    features, width = weights.shape[1], query.shape[1]
    held, table = np.empty(width, np.int32), np.empty((features, width), np.int32)
    favourites, tallies = np.empty(features, np.int32), np.empty(_BUCKETS + 1, np.int64)
    queue = np.empty(features, np.int64)
    for result in range(len(chosen)):
        model = chosen[result]
        held[:], tallies[:] = _NOBODY, 0
        for i in range(features):
            best = np.int32(_NOBODY)
            if weights[model, i]:
                code = _code(values, model, i)
                for j in range(width):
                    distance = np.int32(_squared_distance(code, query, j) << _INDEX_BITS)
                    table[i, j] = distance
                    best = min(best, np.int32(distance | j))
            favourites[i] = best
            tallies[best // (_NOBODY // _BUCKETS)] += 1
        # Any order of proposals gives the same matching, but with the closest first few are displaced.
        for bucket in range(_BUCKETS):
            tallies[bucket + 1] += tallies[bucket]
        hopeful = tallies[_BUCKETS - 1]
        for i in range(features):
            bucket = favourites[i] // (_NOBODY // _BUCKETS)
            tallies[bucket] -= 1
            queue[tallies[bucket]] = i

        for turn in range(hopeful):
            i = queue[turn]
            while i >= 0:
                best = favourites[i]
                if (best & ~_INDEX_MASK | i) >= held[best & _INDEX_MASK]:
                    best = np.int32(_NOBODY)
                    for j in range(width):
                        accepted = np.int32(table[i, j] | i) < held[j]
                        best = min(best, np.int32(table[i, j] | j | np.int32(0 if accepted else _NOBODY)))
                    if best == _NOBODY:
                        break
                j = int(best & _INDEX_MASK)
                displaced = -1 if held[j] == _NOBODY else held[j] & _INDEX_MASK
                held[j] = best - j + i
                i = displaced
        for j in range(query.shape[1]):
            if held[j] != _NOBODY:
                partners[result, held[j] & _INDEX_MASK] = j
                distances[result, held[j] & _INDEX_MASK] = held[j] >> _INDEX_BITS

"""The keys of the structural index: every reading of every connected subgraph of one, two or three parts.

From its highest bits, a key holds the subgraph's size, three primitives, three connections, and a detail: the
classes that the criteria compare. It is the least over all orders of the parts. The detail comes last, so that
keys which differ only in it are neighbours, and one index serves all criteria.
"""

from itertools import permutations

import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.methods.plastique.config import ShapeConfig
from objrec_gpu.methods.plastique.graph import Graph
from objrec_gpu.methods.plastique.rules import ramp
from objrec_gpu.ops.jit import compiled

DETAIL_BITS, SIZE_SHIFT = 5, 29
_ORDERS = tuple(permutations(range(3)))
_APART = 4  # in place of a connection
_REVERSED = 0, 2, 1, 3, _APART

# Each measure has three classes. Soft ones overlap by this much in the logarithm.
_ELONGATIONS, _SHARES, _AREA_RATIOS, _SOFTNESS = (1.5, 4.0), (0.1, 0.45), (0.5, 2.0), 1.5
_UNIT = 1000  # a weight of 1, as it is stored
_VOTES = 10  # of all parts together, if they are weighted


def subgraph_keys(graphs: list[Graph], config: ShapeConfig) -> tuple[Array, Array]:
    """Return the distinct int32 keys in order, and their uint16 weights: the mean over several graphs of an object."""
    found, values = map(np.concatenate, zip(*(_weighted_keys(graph, config) for graph in graphs), strict=True))
    keys, places = np.unique(found, return_inverse=True)
    weights = np.rint(_UNIT / len(graphs) * np.bincount(places, values, len(keys))).clip(max=np.iinfo(np.uint16).max)
    is_kept = weights >= _UNIT / 100
    return keys[is_kept].astype(np.int32), weights[is_kept].astype(np.uint16)


def _weighted_keys(graph: Graph, config: ShapeConfig) -> tuple[Array, Array]:
    def classes(values: Array, limits: tuple[float, float]) -> Array:
        middle, high = (ramp(np.log(values), np.log(limit), _SOFTNESS * config.soft) for limit in limits)
        return np.stack([1 - middle, middle - high, high], -1)

    votes = np.ones(len(graph.shares))
    if config.weighted:
        votes = _VOTES * graph.shares**0.5 / (graph.shares**0.5).sum() / graph.primitives.sum(1)
    own = classes(graph.elongations, _ELONGATIONS)[:, :, None] * classes(graph.shares, _SHARES)[:, None]
    ratios = classes(graph.shares[:, None] / graph.shares, _AREA_RATIOS)
    return _readings(graph.primitives, graph.connections, votes, own.reshape(-1, 9), ratios, config.min_value)


def detail_classes(criteria: list[int]) -> Array:
    """By size and detail, a number that two keys must share to match."""
    details = np.arange(1 << DETAIL_BITS)
    single = details // 3 * 3 * (1 in criteria) + details % 3 * (4 in criteria)
    return np.stack([0 * details, single, details * (2 in criteria), details * (3 in criteria)])


@compiled
def _key(size: int, primitives: tuple[int, int, int], connections: tuple[int, int, int], detail: int) -> int:
    key = size
    for primitive in primitives:
        key = key << 5 | primitive
    for connection in connections:
        key = key << 3 | connection
    return key << DETAIL_BITS | detail


@compiled
def _readings(
    primitives: Array, connections: Array, votes: Array, own: Array, ratios: Array, min_value: float
) -> tuple[Array, Array]:
    """A reading's value is the least of those that it chooses; its weight is that times its parts' mean vote."""
    keys, weights, count = [0], [0.0], len(primitives)
    for part, primitive in np.argwhere(primitives):
        for detail in np.flatnonzero(own[part]):
            keys.append(_key(1, (primitive, 0, 0), (0, 0, 0), int(detail)))
            weights.append(primitives[part, primitive] * votes[part] * own[part, detail])

    likely: list[Array] = [np.flatnonzero((values > 0) & (values >= min_value)) for values in primitives]
    ways = np.zeros((count, count, _APART + 1))
    ways[:, :, :_APART], ways[:, :, _APART] = connections * (connections >= min_value), connections.sum(2) == 0
    for i, j, way in np.argwhere(ways[:, :, :_APART]):
        for p in likely[i] if i < j else likely[i][:0]:
            for q in likely[j]:
                value = min(primitives[i, p], primitives[j, q], ways[i, j, way]) * np.sqrt(votes[i] * votes[j])
                for ratio in range(3):
                    back = _key(2, (q, p, 0), (_REVERSED[way], 0, 0), 2 - ratio)
                    keys.append(min(_key(2, (p, q, 0), (way, 0, 0), ratio), back))
                    weights.append(value * ratios[i, j, ratio])

    sizes = ratios.reshape(-1, 3).argmax(1).reshape(count, count)  # soft classes would multiply the keys of triples
    for i, j, k in np.ndindex(count, count, count):
        if i < j < k and ways[i, j, _APART] + ways[i, k, _APART] + ways[j, k, _APART] <= 1:
            vote = (votes[i] * votes[j] * votes[k]) ** (1 / 3)
            for a, b, c in np.argwhere(ways[i, j].reshape(-1, 1, 1) * ways[i, k].reshape(-1, 1) * ways[j, k]):
                joined = min(ways[i, j, a], ways[i, k, b], ways[j, k, c])
                for p in likely[i]:
                    for q in likely[j]:
                        for r in likely[k]:
                            keys.append(_triple_key((i, j, k), (p, q, r), (a, b, c), sizes))
                            weights.append(vote * min(joined, primitives[i, p], primitives[j, q], primitives[k, r]))
    return np.array(keys[1:]), np.array(weights[1:])


@compiled
def _triple_key(
    parts: tuple[int, int, int], primitives: tuple[int, int, int], connections: tuple[int, int, int], sizes: Array
) -> int:
    a, b, c = connections
    joins, least = ((0, a, b), (_REVERSED[a], 0, c), (_REVERSED[b], _REVERSED[c], 0)), 1 << 31
    for x, y, z in _ORDERS:
        detail = 9 * sizes[parts[x], parts[y]] + 3 * sizes[parts[x], parts[z]] + sizes[parts[y], parts[z]]
        ordered = primitives[x], primitives[y], primitives[z]
        least = min(least, _key(3, ordered, (joins[x][y], joins[x][z], joins[y][z]), detail))
    return least

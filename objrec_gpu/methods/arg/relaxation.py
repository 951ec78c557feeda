"""Probabilistic relaxation with a null label, over many models at once."""

import math

import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.ops.jit import compiled

_PRUNED, _SETTLED = 1e-3, 1e-3
_LEAST = 1e-300


@compiled
def relax(unary: Array, binary: Array, neighbours: Array, product: bool, iterations: int) -> Array:
    """Return the probability of each label of each region, with the null label last: (M, I, L + 1).

    Likelihoods are relative to that of the null label, which is 1 for a region and for any edge that has it.

    Args:
        unary: (M, I, L) likelihoods; 0 for a label that is absent.
        binary: (M, I, K, L, L) likelihoods of a region's label together with its neighbour's.
        neighbours: (M, I, K) regions; -1 for none.
        product: multiply the neighbours' support, so that any one can veto, instead of averaging it.
    """
    models, regions, labels = unary.shape
    result, support = np.ones((models, regions, labels + 1)), np.zeros(labels + 1)
    for model in range(models):
        now = result[model]
        for i in range(regions):
            for a in range(labels):
                now[i, a] = unary[model, i, a]
            _normalise(now[i], 0.0)
        for _ in range(iterations):
            before, change = now.copy(), 0.0
            for i in range(regions):
                if before[i, labels] == 1:
                    continue
                for a in range(labels):
                    total, count = 0.0, 0
                    for k in range(neighbours.shape[2] if before[i, a] else 0):
                        j = neighbours[model, i, k]
                        if j >= 0:
                            share = before[j, labels]
                            for b in range(labels):
                                share += before[j, b] * binary[model, i, k, a, b]
                            total += math.log(share) if product else share
                            count += 1
                    support[a] = total if product or not count else math.log(total / count)
                strongest = support.max()
                for a in range(labels + 1):
                    now[i, a] *= math.exp(support[a] - strongest)
                _normalise(now[i], _PRUNED)
                for a in range(labels + 1):
                    change = max(change, abs(now[i, a] - before[i, a]))
            if change < _SETTLED:
                break
    return result


@compiled
def _normalise(probabilities: Array, pruned: float) -> None:
    """Scale to a sum of 1, without the labels that have less than `pruned` of it. The null label always stays."""
    probabilities[-1] = max(probabilities[-1], _LEAST)
    least = pruned * probabilities.sum()
    for label in range(len(probabilities) - 1):
        if probabilities[label] < least:
            probabilities[label] = 0
    total = probabilities.sum()
    for label in range(len(probabilities)):
        probabilities[label] /= total

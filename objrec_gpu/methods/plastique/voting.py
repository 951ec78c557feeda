"""Voting through the inverted file. A query reads the rows of its own keys and no others."""

from dataclasses import dataclass

import numpy as np

from objrec_gpu.core.features import Array, InvertedTable
from objrec_gpu.methods.plastique.keys import DETAIL_BITS, SIZE_SHIFT
from objrec_gpu.ops.jit import compiled


@dataclass(frozen=True)
class Ballot:
    """A query's keys, with those merged that the criteria do not tell apart."""

    keys: Array  # each with its class in place of its detail
    weights: Array
    totals: Array  # (4,) of the weights, by the size of the subgraph
    classes: Array  # from `detail_classes`

    @classmethod
    def of(cls, keys: Array, weights: Array, classes: Array) -> "Ballot":
        details = keys % (1 << DETAIL_BITS)
        merged, places = np.unique(keys - details + classes[keys >> SIZE_SHIFT, details], return_inverse=True)
        totals = np.bincount(keys >> SIZE_SHIFT, weights, 4)
        return cls(merged, np.bincount(places, weights).astype(np.int32), totals.astype(np.int64), classes)

    def similarities(self, postings: InvertedTable, totals: Array) -> Array:
        """For each image, the mean over the sizes in either graph of shared weight over the weight in either."""
        rows = postings["key"], postings["start"], postings["image"], postings["weight"]
        return _similarities(_votes(self.keys, self.weights, self.classes, *rows, len(postings)), self.totals, totals)


@compiled
def _votes(
    asked: Array, wanted: Array, classes: Array, keys: Array, starts: Array, images: Array, weights: Array, count: int
) -> Array:
    """(4, count): by size, the sum over keys of the lesser weight."""
    votes, held, details = np.zeros((4, count), np.int32), np.zeros(count, np.int32), (1 << DETAIL_BITS) - 1
    rows, firsts = np.empty(details + 1, np.int64), np.searchsorted(keys, asked & ~details)
    for key, most, row in zip(asked, wanted, firsts):  # noqa: B905, numba has no strict zip
        size, found = key >> SIZE_SHIFT, 0
        while row < len(keys) and keys[row] <= key | details:
            if classes[size, keys[row] & details] == key & details:
                rows[found], found = row, found + 1
            row += 1
        tally = votes[size]
        if found == 1:
            for posting in range(starts[rows[0]], starts[rows[0] + 1]):
                tally[images[np.uint64(posting)]] += min(most, weights[np.uint64(posting)])
            continue
        # An image's weights in several rows add up before the lesser is taken.
        for row in rows[:found]:
            for posting in range(starts[row], starts[row + 1]):
                held[images[np.uint64(posting)]] += weights[np.uint64(posting)]
        for row in rows[:found]:
            for image in images[starts[row] : starts[row + 1]]:
                tally[image] += min(most, held[image])
                held[image] = 0
    return votes


@compiled
def _similarities(votes: Array, mine: Array, theirs: Array) -> Array:
    result = np.empty(len(theirs))
    for image in range(len(theirs)):
        total, sizes = 0.0, 0
        for size in range(1, 4):
            either = mine[size] + theirs[image, size] - votes[size, image]
            total, sizes = total + votes[size, image] / max(either, 1), sizes + (either > 0)
        result[image] = total / max(sizes, 1)
    return result

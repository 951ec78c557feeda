"""Voting through the inverted file. A query reads the rows of its own keys and no others."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from objrec_gpu.core.features import Array, Table
from objrec_gpu.methods.plastique.keys import DETAIL_BITS, SIZE_SHIFT
from objrec_gpu.ops.jit import compiled


class Postings(NamedTuple):
    """Of at most 65,536 images: `keys[k]` has the rows starts[k]:starts[k + 1] of `images` and `weights`."""

    keys: Array
    starts: Array
    images: Array  # uint16
    weights: Array

    @classmethod
    def of(cls, table: Table) -> "Postings":
        """Invert a table with the columns `key` and `weight`."""
        # As one number each, since sorting values is several times as quick as finding their order.
        rows = table["key"].astype(np.int64) << 32 | table["weight"]
        rows |= np.repeat(np.arange(len(table), dtype=np.uint32) << 16, table.counts)
        rows.sort()
        keys = (rows >> 32).astype(np.int32)
        starts = np.flatnonzero(np.diff(keys, prepend=np.int32(-1)))
        return cls(keys[starts], np.append(starts, len(rows)), (rows >> 16).astype(np.uint16), rows.astype(np.uint16))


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

    def similarities(self, postings: Postings, totals: Array) -> Array:
        """For each image, the mean over the sizes in either graph of shared weight over the weight in either."""
        return _similarities(_votes(self.keys, self.weights, self.classes, postings, len(totals)), self.totals, totals)


@compiled
def _votes(asked: Array, wanted: Array, classes: Array, postings: Postings, count: int) -> Array:
    """(4, count): by size, the sum over keys of the lesser weight. Damaged postings lead out of no array."""
    keys, starts, images, weights = postings
    votes, held, details = np.zeros((4, count), np.int32), np.zeros(count, np.int32), (1 << DETAIL_BITS) - 1
    spans, firsts = np.empty((details + 1, 2), np.uint64), np.searchsorted(keys, asked & ~details)
    last = np.uint16(count - 1)
    for key, most, row in zip(asked, wanted, firsts):  # noqa: B905, numba has no strict zip
        size, found = key >> SIZE_SHIFT, 0
        while row < len(keys) and keys[row] <= key | details and found <= details:
            if classes[size, keys[row] & details] == key & details:
                stop = min(max(0, starts[row + 1]), len(images))
                spans[found, 0], spans[found, 1] = min(max(0, starts[row]), stop), stop
                found += 1
            row += 1
        tally = votes[size]
        if found == 1:
            for posting in range(spans[0, 0], spans[0, 1]):
                tally[min(images[posting], last)] += min(most, weights[posting])
            continue
        # An image's weights in several rows add up before the lesser is taken.
        for start, stop in spans[:found]:
            for posting in range(start, stop):
                held[min(images[posting], last)] += weights[posting]
        for start, stop in spans[:found]:
            for posting in range(start, stop):
                image = min(images[posting], last)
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

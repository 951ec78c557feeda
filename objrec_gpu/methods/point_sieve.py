"""The sieve for local features: an inverted file whose postings also say where each feature lies.

A posting is eight bytes: the image's number (16 bits), the descriptor's refinement (24), and 6 bits each of x, y,
size and angle. Matches first vote for an image and a rotation. In the best few images they must then agree on a
similarity transform, which chance matches seldom do.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from objrec_gpu.core.features import Array, Arrays, Features, Table, best_of, offsets_from
from objrec_gpu.methods.codebook import CELLS, NEAR_CELLS, Lookups, edition, shipped_codebook
from objrec_gpu.methods.contract import BlockImages
from objrec_gpu.ops.jit import compiled, prefetch

# Of an image's points, the largest are kept: they survive blur and distance best. So a million images fit in 3 GB.
_KEPT, _KEPT_SHARE = 340, 0.57
_STEPS = 64  # of x, y, size and angle. Places and sizes are in 64ths of the reach of the image's points
_SIZE_STEPS, _SMALLEST = 6, -5  # to an octave; in octaves
_FRAMES = np.outer(
    np.exp(2j * np.pi * (np.arange(_STEPS) + 0.5) / _STEPS), 2 ** (_SMALLEST + (np.arange(_STEPS) + 0.5) / _SIZE_STEPS)
).astype(np.complex64)  # by angle and size

_ALIKE = np.float32(0.56)  # the estimated cosine from which a match counts
_RARE = np.float32(1e-4)  # weight for each image, below which a point is not taken for any rarer
_CHECKED, _CHECKED_SHARE = 256, 2048  # images in a block, plus one in so many for each cell of a point
_MATCHES = 64  # of each
_SLACK, _BLUR = np.float32(0.4), np.float32(0.8)  # of the distance between two matches; of a stored place, in steps
_RUN = 64  # postings that are compared before any is filed
_UNCHECKED = np.float32(0.1)  # what the votes count beside the agreement


class Points(NamedTuple):
    """Local features, in any unit of length."""

    xy: Array  # (n, 2)
    size: Array
    angle: Array  # in turns


class Probe(NamedTuple):
    lookups: Lookups
    places: Array  # (n,) complex64
    frames: Array  # (n,) complex64: size and angle
    angles: Array  # (n,) int64, in steps


class _Matches(NamedTuple):
    postings: Array
    askers: Array  # the query's points
    weights: Array


@dataclass(frozen=True)
class PointSieve:
    extractor: str
    table: str
    codebook: Path
    points: Callable[[Table], Points]
    describe: Callable[[Table], tuple[Tensor, Array]]  # unit vectors, and their coarse words
    block_images = 1 << 16

    @property
    def name(self) -> str:
        return f"points1-{edition(self.codebook)}"

    def build(self, images: BlockImages) -> Arrays:
        batches, counts = images.map(self._postings), np.zeros(CELLS, np.int64)
        for cells, _, _ in batches:
            counts += np.bincount(cells, minlength=CELLS)
        starts, first = offsets_from(counts), 0
        postings, ends = np.empty(starts[-1], np.uint64), starts.copy()
        for cells, own, count in batches:
            _file(cells, own + np.uint64(first), ends, postings)
            first += count
        return {"starts": starts.astype(np.uint32), "postings": postings, "images": np.array([first])}

    def probe(self, table: Table, cells: int = NEAR_CELLS) -> Probe:
        xy, size, angle = self.points(table)
        return Probe(
            shipped_codebook(self.codebook).lookups(self.describe(table)[0], cells),
            (xy @ np.array([1, 1j])).astype(np.complex64),
            (size * np.exp(2j * math.pi * angle)).astype(np.complex64),
            np.rint(angle * _STEPS).astype(np.int64),
        )

    def scores(self, probe: Probe, block: Arrays) -> Array:
        images = int(block["images"][0].clip(1, self.block_images))
        points, cells = probe.lookups.cells.shape
        # Filled only by a block of near copies. numpy gives such an array large pages, and numba does not.
        room = (images + 2048) * max(64, points // 16)
        matches = _Matches(np.empty(room, np.uint64), np.empty(room, np.int32), np.empty(room, np.float32))
        count, votes = _vote(probe, block["starts"], block["postings"], images, matches)
        scores = np.where(votes > 0, _UNCHECKED * votes, np.float32(-np.inf))
        chosen = best_of(votes, _CHECKED + images * cells // _CHECKED_SHARE)
        scores[chosen] += _agreements(probe, _Matches(*(column[:count] for column in matches)), chosen)
        return scores

    def _postings(self, features: Features) -> tuple[Array, Array, int]:
        table = features[self.table]
        xy, size, angle = self.points(table)
        owners, reach = np.repeat(np.arange(len(table)), table.counts), np.ones(len(table))
        np.maximum.at(reach, owners, np.maximum(*xy.T).astype(float))
        order = np.argsort(owners - np.log2(size + 1) / 64, kind="stable")
        kept = order[
            np.arange(len(order)) - table.offsets[owners] < np.maximum(_KEPT, _KEPT_SHARE * table.counts)[owners]
        ]
        step = reach[owners[kept]] / _STEPS
        sizes = (np.log2(size[kept] / step) - _SMALLEST) * _SIZE_STEPS
        fields = np.column_stack([xy[kept] / step[:, None], sizes, angle[kept] % 1 * _STEPS]).clip(0, _STEPS - 1)
        chosen = Table({name: column[kept] for name, column in table.columns.items()}, np.array([0, len(kept)]))
        cells, refinements = shipped_codebook(self.codebook).encode(*self.describe(chosen))
        values = np.column_stack([owners[kept], refinements, fields]).astype(np.uint64)
        return cells, values @ (1 << np.array([0, 16, 24, 32, 40, 46, 52, 58], np.uint64)), len(table)


@compiled
def _file(cells: Array, values: Array, ends: Array, postings: Array) -> None:
    for row in range(len(cells)):
        postings[ends[cells[row]]] = values[row]
        ends[cells[row]] += 1


@compiled
def _bits(posting: np.uint64, first: int, count: int) -> np.uint64:
    return (posting >> np.uint64(first)) & np.uint64((1 << count) - 1)


@compiled
def _vote(probe: Probe, starts: Array, postings: Array, images: int, matches: _Matches) -> tuple[int, Array]:
    """Fill in each point's best match in each image. Returns their number, and the votes of each image."""
    (cells, bases, tables), (found, askers, weights) = probe.lookups, matches
    spans = np.empty((*cells.shape, 2), np.uint64)
    for point, near in np.ndindex(cells.shape):
        end = min(starts[cells[point, near] + 1], np.uint32(len(postings)))
        spans[point, near, 0], spans[point, near, 1] = min(starts[cells[point, near]], end), end
    latest, tallies, count = np.full(1 << 16, -1, np.int32), np.zeros((1 << 16, 8), np.float32), 0
    leads, run = np.empty(_RUN, np.float32), np.uint64(_RUN)
    for point in range(len(cells)):
        if count + (1 << 16) > len(found):
            break
        begun, table = count, tables[point]
        for near in range(cells.shape[1]):
            ahead = spans[min(point + 1, len(cells) - 1), near]
            for row in range(ahead[0], min(ahead[1], ahead[0] + np.uint64(4 * _RUN)), np.uint64(8)):
                prefetch(postings, row)
            base, end = bases[point, near] - _ALIKE, spans[point, near, 1]
            for first in range(spans[point, near, 0], end, run):
                # As bits of one number: a branch would be mispredicted, and a list would make each load wait.
                passed = np.uint64(0)
                for row in range(min(run, end - first)):
                    posting = postings[first + row]
                    lead = base + table[0, _bits(posting, 16, 8)] + table[1, _bits(posting, 24, 8)]
                    leads[row] = lead = lead + table[2, _bits(posting, 32, 8)]
                    passed |= np.uint64(lead > 0) << row
                while passed:
                    row, passed = trailing_zeros(passed), passed & passed - np.uint64(1)
                    posting = postings[first + row]
                    image = _bits(posting, 0, 16)
                    if latest[image] < begun:
                        latest[image], found[count], weights[count], askers[count] = count, posting, leads[row], point
                        count += 1
                    elif leads[row] > weights[latest[image]]:
                        found[latest[image]], weights[latest[image]] = posting, leads[row]
        # A point that matches in many images says little about any.
        rarity = np.float32(1 / np.sqrt(weights[begun:count].sum() / images + _RARE))
        for row in range(begun, count):
            weights[row] *= rarity
            rotation = ((probe.angles[point] - np.int64(_bits(found[row], 58, 6))) & _STEPS - 1) >> 3
            tallies[_bits(found[row], 0, 16), rotation] += weights[row]
    votes = np.zeros(images, np.float32)
    for number in range(images):
        for rotation in range(8):
            votes[number] = max(votes[number], tallies[number, rotation] + tallies[number, (rotation + 1) & 7])
    return count, votes


@compiled
def _agreements(probe: Probe, found: _Matches, chosen: Array) -> Array:
    postings, askers, weights = found
    heads, links = np.full(1 << 16, -2, np.int32), np.empty(len(postings), np.int32)
    heads[chosen] = -1
    for row in range(len(postings)):
        image = _bits(postings[row], 0, 16)
        if heads[image] > -2:
            links[row], heads[image] = heads[image], row
    totals, rows = np.zeros(len(chosen), np.float32), np.empty(len(probe.places), np.int64)
    matches = np.empty((8, _MATCHES), np.float32)
    for number in range(len(chosen)):
        count, row = 0, heads[chosen[number]]
        while row >= 0:
            rows[count], count, row = row, count + 1, links[row]
        if count > _MATCHES:
            rows[:count], count = rows[np.argsort(-weights[rows[:count]])], _MATCHES
        matches[:] = 1
        matches[7] = 0
        for slot in range(count):
            posting, asker = postings[rows[slot]], askers[rows[slot]]
            frame, stored = probe.frames[asker], _FRAMES[_bits(posting, 58, 6), _bits(posting, 52, 6)]
            turn = frame * stored.conjugate() * (1 / (stored.real**2 + stored.imag**2))
            matches[0, slot], matches[1, slot] = _bits(posting, 40, 6), _bits(posting, 46, 6)
            matches[2, slot], matches[3, slot] = probe.places[asker].real, probe.places[asker].imag
            matches[4, slot], matches[5, slot] = turn.real, turn.imag
            matches[6, slot], matches[7, slot] = np.sqrt(frame.real**2 + frame.imag**2), weights[rows[slot]]
        totals[number] = _best_agreement(matches, count)
    return totals


@compiled
def _best_agreement(m: Array, count: int) -> np.float32:
    """The most weight that agrees with any one match. Written in real numbers, which numba vectorises.

    The rows of `m`: stored x and y, the query's, the two parts of the similarity, size, and weight, 0 for padding.
    """
    best, zero, one, half = np.float32(0), np.float32(0), np.float32(1), np.float32(0.5)
    for i in range(count):
        total, scale = zero, m[4, i] * m[4, i] + m[5, i] * m[5, i]
        for j in range((count + 15) & -16):
            a, b = half * (m[4, i] + m[4, j]), half * (m[5, i] + m[5, j])
            da, db = m[4, i] - m[4, j], m[5, i] - m[5, j]
            twist = np.float32(4.5) * (da * da + db * db) / (scale + m[4, j] * m[4, j] + m[5, j] * m[5, j])
            dx, dy, du, dv = m[0, j] - m[0, i], m[1, j] - m[1, i], m[2, j] - m[2, i], m[3, j] - m[3, i]
            x, y = a * dx - b * dy, a * dy + b * dx
            allowed = _SLACK * _SLACK * (x * x + y * y) + m[6, j] * m[6, j] + _BLUR * _BLUR * scale
            miss = ((x - du) * (x - du) + (y - dv) * (y - dv)) / allowed
            # Points on top of each other are one piece of evidence.
            apart = (du * du + dv * dv) / (np.float32(25) * m[6, i] * m[6, j])
            total += m[7, j] * max(zero, one - twist) * max(zero, one - miss) * min(one, apart)
        best = max(best, total)
    return best

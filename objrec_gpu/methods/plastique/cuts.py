"""Parts by cutting the figure where it is concave, along the shortest way across.

These are the minima rule (Hoffman and Richards) and the short-cut rule (Singh, Seyranian and Hoffman).
"""

import cv2
import numpy as np

from objrec_gpu.core.features import Array, offsets_from
from objrec_gpu.methods.plastique.config import PartConfig
from objrec_gpu.methods.plastique.rings import STEP, cross, norm, trace, xy_of
from objrec_gpu.ops.jit import compiled

_CORNER = 0.25  # radians: the least turn of a corner
_SLIVER = 0.8  # radians: the least angle between two cuts that end at one point
_PAIR_DISCOUNT = 0.6  # on the length of a cut that joins two corners


def cut_parts(mask: Array, rings: list[Array], size: float, config: PartConfig) -> list[Array]:
    """Return the rings of the parts of a figure that is `size` pixels across."""
    offsets = offsets_from([len(ring) for ring in rings])
    spans = np.repeat(np.stack([offsets[:-1], np.diff(offsets)], 1), np.diff(offsets), 0)
    points, reach = np.concatenate(rings), max(2, round(config.detail * size / STEP))
    cuts = _choose(points, spans, _candidates(points, spans, mask, reach, config.turn, config.protrusion), reach)
    ends = points[cuts]
    # A little longer, since a ring runs inside the figure's edge.
    ends += 2 * (ends - ends[:, ::-1]) / np.abs(ends - ends[:, ::-1])
    pieces = cv2.polylines(mask.copy(), list(np.rint(xy_of(ends)).astype(np.int32)), False, (0,))
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(pieces, connectivity=4)
    parts = []
    for label in np.flatnonzero(boxes[1:, cv2.CC_STAT_AREA] >= 12) + 1:
        x, y, width, height, _ = boxes[label].tolist()
        piece = (labels[y : y + height, x : x + width] == label).view(np.uint8)
        parts += [ring + complex(x, y) for ring in trace(piece)[:1]]
    return parts


@compiled
def _along(spans: Array, point: int, steps: int) -> int:
    """`spans` has, for each point, the first point of its ring and the ring's length."""
    return int(spans[point, 0] + (point - spans[point, 0] + steps) % spans[point, 1])


@compiled
def _apart(spans: Array, one: int, other: int) -> float:
    """The steps between two points, the shorter way round. Those of two rings are very far apart."""
    steps = abs(one - other)
    return float(min(steps, spans[one, 1] - steps)) if spans[one, 0] == spans[other, 0] else 1e9


@compiled
def _concavity(points: Array, spans: Array, point: int, reach: int) -> float:
    """The angle by which the ring turns away from the object, between `reach` points before and after."""
    reach = max(1, min(reach, spans[point, 1] // 4))
    before, after = points[_along(spans, point, -reach)], points[_along(spans, point, reach)]
    return float(np.angle((points[point] - before) * (after - points[point]).conjugate()))


@compiled
def _is_inside(mask: Array, start: complex, end: complex) -> bool:
    steps = int(norm(end - start))
    for step in range(2, steps - 1):
        point = start + (end - start) * (step / steps)
        if not mask[round(point.imag), round(point.real)]:
            return False
    return True


@compiled
def _candidates(points: Array, spans: Array, mask: Array, reach: int, turn: float, protrusion: float) -> Array:
    """Rows of cost, corner, other end: each corner's cuts to other corners, and its shortest to anywhere."""
    count = len(points)
    turns, inwards = np.empty(count), np.empty(count, np.complex128)
    for i in range(count):
        turns[i] = _concavity(points, spans, i, reach)
        ahead, behind = points[_along(spans, i, 2)] - points[i], points[i] - points[_along(spans, i, -2)]
        inwards[i] = 1j * (ahead + behind) / (norm(ahead + behind) + 1e-9)
    is_corner = turns > _CORNER
    for i in range(count):
        for steps in range(1, min(reach, spans[i, 1] // 4) + 1 if is_corner[i] else 0):
            if turns[_along(spans, i, steps)] > turns[i] or turns[_along(spans, i, -steps)] >= turns[i]:
                is_corner[i] = False

    found = [(0.0, 0.0, 0.0)]
    corners: Array = np.flatnonzero(is_corner)
    for i in corners:
        shortest, nearest = 1e9, -1
        for j in range(count):
            way = points[j] - points[i]
            length = norm(way)
            if length < 1e-3 or (length >= shortest and not is_corner[j]):
                continue
            facing = min((way * inwards[i].conjugate()).real, -(way * inwards[j].conjugate()).real) / length
            around = _apart(spans, i, j) * STEP
            if facing < (0.1 if is_corner[j] else 0.5) or around < protrusion * length + 2 * reach:
                continue
            # Judged at the cut's own scale, so that a dent does not split a large body.
            scale = max(reach, round(0.7 * length / STEP))
            mine, theirs = _concavity(points, spans, i, scale), _concavity(points, spans, j, scale)
            is_pair = is_corner[j] and min(mine, theirs) > _CORNER and mine + theirs > turn
            if (is_pair or (facing >= 0.5 and length < shortest)) and _is_inside(mask, points[i], points[j]):
                if is_pair:
                    found.append((_PAIR_DISCOUNT * length, float(i), float(j)))
                elif length < shortest:
                    shortest, nearest = length, j if mine > turn else -1
        if nearest >= 0:
            found.append((shortest, float(i), float(nearest)))
    return np.array(sorted(found))[1:]


@compiled
def _choose(points: Array, spans: Array, candidates: Array, reach: int) -> Array:
    """Take the cheapest cuts that cross no other, for as long as their corner has none. Returns (N, 2) points."""
    cuts, count = np.empty((len(candidates), 2), np.int64), 0
    for _, corner, other in candidates:
        start, end = points[int(corner)], points[int(other)]
        for one, two in cuts[:count]:
            a, b = points[one], points[two]
            is_served = min(_apart(spans, one, int(corner)), _apart(spans, two, int(corner))) <= reach
            leaves_sliver = other in (one, two) and abs(np.angle((start - end) / (a + b - 2 * end))) < _SLIVER
            crosses = (
                cross(b - a, start - a) * cross(b - a, end - a) < -1e-6
                and cross(end - start, a - start) * cross(end - start, b - start) < -1e-6
            )
            if is_served or leaves_sliver or crosses:
                break
        else:
            cuts[count, 0], cuts[count, 1], count = corner, other, count + 1
    return cuts[:count]

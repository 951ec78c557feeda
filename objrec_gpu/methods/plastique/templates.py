"""Simplifying a part to three or four lines and arcs."""

from dataclasses import dataclass

import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.methods.plastique.config import TemplateConfig
from objrec_gpu.methods.plastique.curves import fit_bulge, misfit, opened, split
from objrec_gpu.methods.plastique.rings import area, cross, norm, perimeter, resample
from objrec_gpu.ops.jit import compiled

POINTS = 96  # on a part's boundary
_CHOICES = 24  # of those, which may become corners
_FINER = 3  # times as many points, among which the places are found where curves meet
_LONGEST = 1000.0  # elongation, of a part without any width


@dataclass(frozen=True)
class Template:
    """Its curves run side, end, side, end. Where there are only three, the first end is a point."""

    boundary: Array  # (POINTS + 1,) of the part; the last is the first again
    corners: Array  # (4,) numbers of boundary points
    bulges: Array  # (4,) the rules take a slight one for a line

    @classmethod
    def of(cls, ring: Array, tolerance: float, config: TemplateConfig) -> "Template":
        fine = opened(resample(ring, _FINER * POINTS))
        exact, bulges = split(fine, tolerance)
        # Evenly spaced points would cut off the corners, and so make a short straight end look round.
        boundary, breaks = fine[::_FINER].copy(), (exact + _FINER // 2) // _FINER
        boundary[breaks % POINTS] = _unrounded(fine[:-1], exact, tolerance)
        boundary[-1] = boundary[0]
        choices = _choices(boundary, breaks, bulges, config.arc_share)
        return cls(boundary, *_best_corners(boundary, *choices, config.rectangularity, config.triangle_margin))

    @property
    def taper(self) -> float:
        """The shorter end over the longer one."""
        a, b, c, d = self.boundary[self.corners].tolist()
        return float(min(abs(c - b), abs(a - d)) / max(abs(c - b), abs(a - d), 1e-9))

    @property
    def area(self) -> float:
        return max(area(self.boundary), 1.0)

    @property
    def elongation(self) -> float:
        """The length of the axis over the mean width."""
        a, b, c, d = self.boundary[self.corners].tolist()
        first, _, second, _ = self.bulges.tolist()
        axis = (abs(b - a) + abs(d - c)) / 2 * (1 + 2 / 3 * (first - second) ** 2)
        return float(min(max(axis**2 / self.area, 1 / _LONGEST), _LONGEST))


@compiled
def _unrounded(ring: Array, places: Array, tolerance: float) -> Array:
    """The points at those places, or where the ring's directions before and after one meet, if that is near it."""
    count = len(ring)
    points, reach = ring[places % count], max(1, round(3 * tolerance * count / (perimeter(ring) + 1e-9)))
    for i, place in enumerate(places):
        before, after = ring[(place - reach) % count], ring[(place + reach) % count]
        arriving, leaving = before - ring[(place - 3 * reach) % count], ring[(place + 3 * reach) % count] - after
        if abs(cross(arriving, leaving)) > 0.5 * norm(arriving) * norm(leaving):
            meeting = before + arriving * (cross(after - before, leaving) / cross(arriving, leaving))
            if norm(meeting - points[i]) < 3 * tolerance:
                points[i] = meeting
    return np.asarray(points)


@compiled
def _choices(boundary: Array, breaks: Array, bulges: Array, arc_share: float) -> tuple[Array, Array, Array]:
    """Choose the points that may be corners: where curves meet, and then in the widest gaps.

    Returns those points; and for the stretch from each to each, its bulge and the area by which it misses.
    """
    gaps, points = np.full(POINTS, float(POINTS)), np.empty(_CHOICES, np.int64)
    bonus = np.zeros(POINTS)
    bonus[breaks % POINTS] = POINTS
    for choice in range(_CHOICES):
        points[choice] = np.argmax((gaps + bonus) * (gaps > 0))
        steps = np.abs(np.arange(POINTS) - points[choice])
        gaps = np.minimum(gaps, np.minimum(steps, POINTS - steps))
    points.sort()

    twice, on_arcs = np.concatenate((boundary[:-1], boundary)), np.repeat(bulges != 0, np.diff(breaks))
    arcs_before, step = np.cumsum(np.concatenate((on_arcs, on_arcs))), perimeter(boundary) / POINTS
    bulge, error = np.zeros((_CHOICES, _CHOICES)), np.zeros((_CHOICES, _CHOICES))
    for i, start in enumerate(points):
        for j, end in enumerate(points + POINTS * (points <= start)):
            stretch = twice[start : end + 1]
            if arcs_before[end] - arcs_before[start] >= arc_share * (end - start):
                bulge[i, j] = min(0.5, max(-0.5, fit_bulge(stretch)))
            error[i, j] = misfit(stretch, bulge[i, j])[0] * step * (end - start)
    return points, bulge, error / max(area(boundary), 1.0)


@compiled
def _best_corners(
    boundary: Array, points: Array, bulge: Array, error: Array, rectangularity: float, margin: float
) -> tuple[Array, Array]:
    """The four corners with the best coverage and the squarest angles, or three if they cover almost as much."""
    at = boundary[points]
    ways = at - at.reshape(-1, 1)
    lengths = np.abs(ways)
    ways /= lengths + 1e-9
    half_turns = (1 + 2j * bulge) / np.sqrt(1 + 4 * bulge**2)  # from a curve's chord, halfway to its last tangent
    best, four, three, four_error, three_error = -1e9, (0, 0, 0, 0), (0, 0, 0, 0), 0.0, 1e9
    for a in range(_CHOICES):
        for b in range(a + 1, _CHOICES):
            for c in range(b + 1, _CHOICES):
                so_far = error[a, b] + error[b, c]
                if so_far + error[c, a] < three_error:
                    three_error, three = so_far + error[c, a], (a, b, c, c)
                for d in range(c + 1, _CHOICES if rectangularity - so_far > best else 0):
                    missed = so_far + error[c, d] + error[d, a]
                    if rectangularity - missed <= best:
                        continue
                    # The angles are those of the part laid straight, or a bent bar would lose its square ends.
                    p, q, r, s = a, b, c, d
                    if lengths[a, b] + lengths[c, d] < lengths[b, c] + lengths[d, a]:
                        p, q, r, s = b, c, d, a
                    bend = half_turns[p, q] * half_turns[r, s].conjugate()
                    first, second = ways[q, r] * bend.conjugate(), ways[s, p] * bend
                    sines = abs(cross(ways[p, q], first)) + abs(cross(first, ways[r, s]))
                    sines += abs(cross(ways[r, s], second)) + abs(cross(second, ways[p, q]))
                    if rectangularity * sines / 4 - missed > best:
                        best, four, four_error = rectangularity * sines / 4 - missed, (a, b, c, d), missed
    if three_error <= four_error + margin:
        a, b, c, _ = three
        apex = np.argmin(np.array([lengths[b, c], lengths[c, a], lengths[a, b]]))  # opposite the shortest curve
        corners = np.array([three[(apex + turn) % 3] for turn in (2, 0, 0, 1)])
    else:
        a, b, c, d = four
        corners = np.array(four if lengths[a, b] + lengths[c, d] >= lengths[b, c] + lengths[d, a] else (b, c, d, a))
    return points[corners], np.array(
        [bulge[corners[i], corners[(i + 1) % 4]] * (corners[i] != corners[(i + 1) % 4]) for i in range(4)]
    )


@compiled
def endness(boundary: Array, corners: Array) -> Array:
    """For each boundary point, how far from the middle of the axis it lies: 0 there, and 0.5 at either end."""
    result = np.empty(POINTS)
    for i in range(POINTS):
        distances = np.full(2, 1e9)
        for end in range(2):
            start, stop = corners[2 * end + 1], corners[(2 * end + 2) % 4]
            for j in range(start, start + (stop - start) % POINTS + 1):
                distances[end] = min(distances[end], norm(boundary[j % POINTS] - boundary[i]))
        result[i] = abs(distances[0] / (distances.sum() + 1e-9) - 0.5)
    return result

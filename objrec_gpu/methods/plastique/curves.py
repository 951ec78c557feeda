"""Lines and circular arcs: the paper's constant curvature primitives.

A curve is its start, its end and its bulge: the sagitta over the chord, positive if a ring bulges outwards there.
"""

import math
from typing import NamedTuple

import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.methods.plastique.rings import norm, perimeter
from objrec_gpu.ops.jit import compiled

_FLATTEST = math.tan(math.radians(15) / 4) / 2  # the bulge of an arc of 15 degrees
_HALF_CIRCLE = 0.5
_CORNER, _ROUNDED = 0.8, 4  # the least turn of a corner in radians, and how many tolerances of it blur rounds off


class Curves(NamedTuple):
    starts: Array
    ends: Array
    bulges: Array

    @classmethod
    def fit(cls, chains: list[Array], closed: bool, tolerance: float) -> "Curves":
        found = [(np.empty(0, complex), np.empty(0, complex), np.empty(0))]
        for chain in chains:
            points = opened(chain) if closed else chain
            breaks, bulges = split(points, tolerance)
            found.append((points[breaks[:-1]], points[breaks[1:]], bulges))
        return cls(*map(np.concatenate, zip(*found, strict=True)))

    def points(self, count: int = 13) -> Array:
        """(N, count) points along each curve."""
        half_turns, along = 2 * np.arctan(2 * self.bulges[:, None] + 1e-9), np.linspace(0, 1, count)
        reach = np.sin(half_turns * along) / np.sin(half_turns) * np.exp(1j * half_turns * (along - 1))
        points = self.starts[:, None] + (self.ends - self.starts)[:, None] * reach
        points[:, -1] = self.ends  # exactly, so that curves which meet share a point
        return np.asarray(points)


@compiled
def opened(ring: Array) -> Array:
    """A ring as a chain that starts and ends at its outermost point, which does not depend on how it is turned."""
    first = np.argmax(np.abs(ring - ring.mean()))
    return np.concatenate((ring[first:], ring[: first + 1]))


@compiled
def fit_bulge(points: Array) -> float:
    """Of the least-squares circle through the first and the last point."""
    middle, to_chord = (points[0] + points[-1]) / 2, 2 / (points[-1] - points[0] + 1e-9)
    moment = spread = side = 0.0
    for point in points:
        z = (point - middle) * to_chord
        power = (z.real**2 + z.imag**2 - 1) / 2
        moment += power * z.imag
        spread += power**2 - z.imag**2
        side -= z.imag
    # On an arc from -1 to 1, power * sin(half_turn) = y * cos(half_turn), and the difference is the distance from it.
    half_turn = math.atan2(2 * moment, spread) / 2
    if abs(half_turn) > math.pi / 4 and half_turn * side < 0:  # the longer way round the circle
        half_turn += math.copysign(math.pi, side)
    return math.tan(half_turn / 2) / 2


@compiled
def misfit(points: Array, bulge: float) -> tuple[float, float, int]:
    """The mean and the greatest distance of the points from a curve between their ends, and the farthest point."""
    middle, half = (points[0] + points[-1]) / 2, (points[-1] - points[0] + 1e-9) / 2
    sagitta, to_chord = 2 * bulge, 1 / half
    total, worst, farthest = 0.0, -1.0, 0
    for i in range(len(points)):
        z = (points[i] - middle) * to_chord
        # The circle's equation over the length of its gradient, in a form that also holds for a line.
        value = sagitta * (z.real**2 + z.imag**2 - 1) - (1 - sagitta**2) * z.imag
        slope = norm(2 * sagitta * z - 1j * (1 - sagitta**2))
        distance = norm(complex(2 * value / (slope + 1 + sagitta**2), max(0.0, abs(z.real) - 1)))
        total += distance
        if distance > worst:
            worst, farthest = distance, i
    return total / len(points) * norm(half), worst * norm(half), farthest


@compiled
def _fitting_bulge(points: Array, tolerance: float) -> float:
    """Of a line if that fits, or else of an arc. More than a half circle's if neither does."""
    if misfit(points, 0.0)[1] <= tolerance:
        return 0.0
    bulge = fit_bulge(points)
    if misfit(points, bulge)[1] > tolerance:
        return 1.0
    return bulge if abs(bulge) >= _FLATTEST else 0.0


@compiled
def split(points: Array, tolerance: float) -> tuple[Array, Array]:
    """Cut a chain at its points farthest from the chord until curves fit, and join neighbours that still do.

    Returns the (N + 1,) numbers of the points at which curves meet, and the (N,) bulges.
    """
    breaks, bulges, waiting = [0], [0.0], [len(points) - 1]
    while len(waiting):
        start, end = breaks[-1], waiting[-1]
        stretch = points[start : end + 1]
        bulge = _fitting_bulge(stretch, tolerance) if end - start > 1 else 0.0
        if abs(bulge) > _HALF_CIRCLE:
            waiting.append(start + min(max(1, misfit(stretch, 0.0)[2]), end - start - 1))
            continue
        while len(breaks) > 1:
            joined = _fitting_bulge(points[breaks[-2] : end + 1], tolerance)
            if abs(joined) > _HALF_CIRCLE:
                break
            breaks.pop()
            bulges.pop()
            bulge = joined
        waiting.pop()
        breaks.append(end)
        bulges.append(bulge)
    return _sharpened(points, np.array(breaks), np.array(bulges[1:]), tolerance)


@compiled
def _sharpened(points: Array, breaks: Array, bulges: Array, tolerance: float) -> tuple[Array, Array]:
    """Move breaks to the tips of their corners. Blur rounds those, which leaves slivers and bends short lines."""
    last, is_closed = len(points) - 1, points[0] == points[-1]
    reach = max(2, round(_ROUNDED * tolerance * last / (perimeter(points) + 1e-9)))
    turns = np.zeros(last + 1)
    for i in range(last + 1):
        before, after = max(i - reach, 0), min(i + reach, last)
        if is_closed:
            before, after = (i - reach) % last, (i + reach) % last
        if before != i != after:
            turns[i] = abs(np.angle((points[after] - points[i]) * (points[i] - points[before]).conjugate()))
    if is_closed:  # its ends cannot move, so a corner there draws its breaks to them
        turns[0] = turns[last] = max(turns[: reach + 1].max(), turns[-reach - 1 :].max()) + 1e-9
    tips, kept = [0], [0.0]
    for old, bulge in zip(breaks[1:], bulges):  # noqa: B905, numba has no strict zip
        tip = old
        for _ in range(2):
            tip = max(0, tip - reach) + np.argmax(turns[max(0, tip - reach) : tip + reach + 1])
        tip = tip if turns[tip] > _CORNER and old < last else old
        if tip > tips[-1]:
            # The tips lie inside the lines of the sides, which may have broken one of those in two.
            is_line = len(tips) > 1 and bulge * kept[-1] == 0 and turns[tips[-1]] <= _CORNER
            if is_line and misfit(points[tips[-2] : tip + 1], 0.0)[1] <= 2 * tolerance:
                tips[-1], kept[-1] = tip, 0.0
                continue
            fitted = _fitting_bulge(points[tips[-1] : tip + 1], tolerance) if bulge else 0.0
            kept.append(fitted if abs(fitted) <= _HALF_CIRCLE else bulge)
            tips.append(tip)
    return np.array(tips), np.array(kept[1:])

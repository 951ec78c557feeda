"""Lines and circular arcs: the paper's constant curvature primitives.

A curve is its start, its end and its bulge: the sagitta over the chord, positive if a ring bulges outwards there.
"""

import math
from typing import NamedTuple

import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.methods.plastique.rings import norm
from objrec_gpu.ops.jit import compiled

_FLATTEST = math.tan(math.radians(15) / 4) / 2  # the bulge of an arc of 15 degrees
_HALF_CIRCLE = 0.5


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
    moment = squares = side = 0.0
    for point in points:
        z = (point - middle) * to_chord
        moment += (z.real**2 + z.imag**2 - 1) * z.imag
        squares += z.imag**2
        side -= z.imag
    # The circles through -1 and 1 are |z|² - 1 = 2 y centre.
    centre = moment / (2 * squares + 1e-12)
    return 0.0 if squares < 1e-9 else (math.copysign(math.sqrt(1 + centre**2), side) - centre) / 2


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
    return np.array(breaks), np.array(bulges[1:])

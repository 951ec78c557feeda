"""Colours and patterns, drawn with no knowledge of the object that wears them."""

import colorsys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ..solid import Array


def _plain(points: Array) -> Array:
    return np.zeros(len(points), np.float32)


def _stripes(points: Array) -> Array:
    return np.asarray(np.sin(2 * np.pi * points[:, 0]) > 0.2, np.float32)


def _spots(points: Array) -> Array:
    return np.asarray(((points - points.round()) ** 2).sum(axis=1) < 0.36**2, np.float32)


def _wood(points: Array) -> Array:
    x, y, z = points.T
    rings = np.hypot(x + 0.25 * np.sin(0.9 * z + np.sin(1.7 * y)), y + 0.2 * np.sin(1.3 * z + x))
    return np.asarray(0.3 + 0.2 * np.sin(17 * rings + 2 * np.sin(5 * rings)) + 0.1 * np.sin(47 * rings))


_PATTERNS = (_plain, _plain, _stripes, _spots, _wood)


@dataclass(frozen=True, eq=False)
class Finish:
    """A pattern that fills space, so that an object of any shape can be carved from it."""

    pattern: Callable[[Array], Array]  # (N, 3) points, in periods, to the (N,) share of ink
    axes: Array  # (3, 3), from an object's coordinates to the pattern's
    ground: Array  # (3,) RGB in [0, 1]
    ink: Array

    def colours(self, points: Array) -> Array:
        """Return (N, 3) RGB at (N, 3) points of an object of radius 1."""
        return np.asarray(self.ground + np.outer(self.pattern(points @ self.axes), self.ink - self.ground))


def invent_finish(rng: Generator, on_dark: bool) -> Finish:
    """Return a finish that a photographer would put before a dark backdrop, or else before a light one."""
    pattern = _PATTERNS[rng.integers(len(_PATTERNS))]
    values = (0.55, 1) if on_dark else (0.25, 0.8)
    hsv = rng.uniform((0, 0.1, values[0]), (1, 0.9, values[1]), (2, 3))
    ground, ink = (np.array(colorsys.hsv_to_rgb(*colour)) for colour in hsv)
    axes = np.linalg.qr(rng.normal(size=(3, 3)))[0] * rng.uniform(3.5, 8)
    ink = 0.3 * ground if pattern is _wood else ink
    return Finish(pattern, axes.astype(np.float32), ground.astype(np.float32), ink.astype(np.float32))

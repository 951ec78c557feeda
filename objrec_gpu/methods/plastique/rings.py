"""Closed boundaries as evenly spaced points. In this package a point is the complex number x + iy.

A ring has the object on the side of `1j * tangent`, so an outline has a positive area and a hole a negative one.
"""

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.ops.jit import compiled

STEP = 1.5  # pixels between the points of a ring
_SHORTEST = 8  # pixels around a region; less is a speck


def trace(mask: Array) -> list[Array]:
    """The outlines and holes of an (h, w) uint8 mask, longest first, through the centres of its outermost pixels."""
    found = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    rings = [_smoothed(points_of(ring[::-1])) for ring in found if len(ring) >= _SHORTEST]
    return sorted(rings, key=len, reverse=True)


def points_of(xy: Array) -> Array:
    return np.ascontiguousarray(xy, np.float64).reshape(-1, 2).view(np.complex128)[:, 0]


def xy_of(points: Array) -> Array:
    return np.stack([points.real, points.imag], -1)


@compiled
def cross(one: complex, other: complex) -> float:
    return one.real * other.imag - one.imag * other.real


@compiled
def norm(point: complex) -> float:
    return float(np.sqrt(point.real**2 + point.imag**2))  # abs() guards against overflow, and is several times slower


@compiled
def area(ring: Array) -> float:
    total = 0.0
    for i in range(len(ring)):
        total += cross(ring[i - 1], ring[i])
    return total / 2


@compiled
def perimeter(ring: Array) -> float:
    total = 0.0
    for i in range(len(ring)):
        total += norm(ring[i] - ring[i - 1])
    return total


@compiled
def resample(ring: Array, count: int) -> Array:
    result, step = np.empty(count, np.complex128), perimeter(ring) / count
    i, left = 0, 0.0  # how far beyond point i the next sample lies
    for sample in range(count):
        while i < len(ring) - 1 and left > norm(ring[i + 1] - ring[i]):
            left, i = left - norm(ring[i + 1] - ring[i]), i + 1
        ahead = ring[(i + 1) % len(ring)] - ring[i]
        result[sample] = ring[i] + ahead * (left / max(norm(ahead), 1e-9))
        left += step
    return result


@compiled
def _smoothed(pixels: Array) -> Array:
    """Without the staircase of the pixel grid."""
    ring = (np.roll(pixels, 1) + pixels + np.roll(pixels, -1)) / 3
    return resample(ring, max(4, round(perimeter(ring) / STEP)))

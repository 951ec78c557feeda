"""Reading a sketch that is a JSON list of lines and arcs."""

import cmath
import json
import math
from typing import Any

import numpy as np

from objrec_gpu.core.errors import ImageError
from objrec_gpu.core.features import Array
from objrec_gpu.images.sketch import ARC_STEP, MAX_POINTS, Sketch, check_points, place

_COUNTS = {
    "line": (2, 2, "a line has 2 points"),
    "arc": (3, 3, "an arc has 3 points (its start, a point on it, its end)"),
    "polyline": (2, MAX_POINTS, "a polyline has at least 2 points"),
    "plain": (2, 3, 'a line has 2 points and an arc 3 (write more as {"polyline": [...]})'),
}
_FLAT = 1e-6


def read_json(content: bytes) -> Sketch:
    try:
        items = json.loads(content, parse_int=float)
    except (ValueError, RecursionError) as error:
        raise ImageError(f"not valid JSON ({error})") from error
    if not isinstance(items, list):
        raise ImageError("this JSON is not a sketch, which is a list of lines and arcs such as [[[0,0],[9,9]]]")
    written, total = [], 0
    for number, item in enumerate(items, start=1):
        try:
            kind, points = _unpack(item)
            check_points(total := total + len(points))
            written.append((kind, _checked(kind, points)))
        except _ItemError as error:
            raise ImageError(f"item {number} of the sketch: {error}") from None
    return place([_arc(points) if kind != "polyline" and len(points) == 3 else points for kind, points in written])


class _ItemError(Exception):
    """What is wrong with one item."""


def _unpack(item: Any) -> tuple[str, list[Any]]:
    kind = "plain"
    if isinstance(item, dict):
        if len(item) != 1 or not item.keys() <= {"line", "arc", "polyline"}:
            raise _ItemError(f'it needs one key, "line", "arc" or "polyline", but has {_shown(list(item))}')
        [(kind, item)] = item.items()
    if not isinstance(item, list):
        raise _ItemError(f"{_shown(item)} is not a list of points")
    return kind, item


def _checked(kind: str, points: list[Any]) -> Array:
    for number, point in enumerate(points, start=1):
        if not (isinstance(point, list) and len(point) == 2 and all(isinstance(value, float) for value in point)):
            raise _ItemError(f"point {number} is {_shown(point)}, not two numbers [x, y]")
        if not all(abs(value) < 1e100 for value in point):
            raise _ItemError(f"point {number} is {_shown(point)}, which is NaN, infinite or too large")
    fewest, most, rule = _COUNTS[kind]
    if not fewest <= len(points) <= most:
        raise _ItemError(f"{rule}, but this has {len(points)}")
    return np.array(points)


def _shown(value: Any) -> str:
    text = json.dumps(value)
    return text if len(text) <= 40 else f"{text[:37]}..."


def _arc(points: Array) -> Array:
    """Sample the circle through (3, 2) points. An arc that ends at its start is the circle with that diameter."""
    start, middle, end = (complex(x, y) for x, y in points)
    if middle in (start, end):
        return points[::2]
    if abs(end - start) < _FLAT * abs(middle - start):
        turns = np.exp(1j * np.linspace(0, math.tau, round(math.tau / ARC_STEP) + 1))
        samples = (start + middle) / 2 + (start - middle) / 2 * turns
    else:
        # By the inscribed angle theorem. Unlike the centre, this stays finite as the arc flattens.
        sweep = 2 * cmath.phase((end - middle) / (middle - start))
        if abs(math.sin(sweep / 2)) < _FLAT:
            return points[::2] if abs(sweep) < math.pi else points
        chords = np.expm1(1j * np.linspace(0, sweep, max(8, math.ceil(abs(sweep) / ARC_STEP)) + 1))
        samples = start + (end - start) * chords / chords[-1]
    samples[[0, -1]] = start, end  # exactly, so that strokes that meet share a point
    return np.column_stack([samples.real, samples.imag])

"""Cutting strokes to the clip paths and masks of an SVG.

Areas are held as pixels, because exact polygon clipping takes quadratic time on a scribble.
"""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from objrec_gpu.core.errors import ImageError
from objrec_gpu.core.features import Array, offsets_from

_SIDE, _BORDER = 1024, 4  # px
_OUTSIDE, _EDGE, _INSIDE = 0, 1, 2
_MAX_LENGTH = 20_000 * _SIDE  # of all the lines that are followed, in the pixels of their areas
_LEAST_LENGTH = _SIDE // 4  # that a line counts for


class Budget:
    """Bounds the time that one document takes."""

    _left: float = _MAX_LENGTH

    def spend(self, length: float) -> None:
        self._left -= max(length, _LEAST_LENGTH)
        if not self._left >= 0:
            raise ImageError("the SVG has too many lines under clip paths or masks: export it as PNG")


def fills_its_box(stroke: Array, share: float) -> bool:
    """Whether a closed (N, 2) stroke encloses this share of the upright rectangle around it."""
    x, y = (stroke - stroke.min(0)).T
    return bool(abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 >= share * x.max() * y.max())


class Area:
    """What some shapes cover together. Each is a list of closed strokes, filled by the even-odd rule."""

    def __init__(self, shapes: Sequence[list[Array]], budget: Budget) -> None:
        self._shapes, self._budget = shapes, budget
        self._outlines = [stroke for shape in shapes for stroke in shape]
        points = np.concatenate(self._outlines)
        self.low, self.high = points.min(0), points.max(0)
        self._pixel = (self.high - self.low).max() / (_SIDE - 2 * _BORDER) or 1.0
        self._is_rectangle = len(self._outlines) == 1 and fills_its_box(points, 0.9999)

    def holds(self, other: "Area") -> bool:
        """Whether it hides none of the other's outlines, nor anything between them."""
        if not ((other.low >= self.low - self._pixel) & (other.high <= self.high + self._pixel)).all():
            return False
        is_solid = len(self._outlines) == 1
        return self._is_rectangle or (is_solid and all(self._follow(one)[1].all() for one in other._outlines))

    def meets(self, other: "Area") -> bool:
        return bool(((other.low <= self.high) & (other.high >= self.low)).all())

    @cached_property
    def edge(self) -> list[Array]:
        """Without the outlines that another of its shapes covers."""
        return self._outlines if len(self._shapes) == 1 else self.cut(self._outlines, _EDGE, _EDGE)

    def cut(self, strokes: list[Array], least: int, most: int = _INSIDE) -> list[Array]:
        """The parts of the strokes that lie from `least` to `most` deep in the area."""
        parts = []
        for stroke in strokes:
            places, depths = self._follow(stroke)
            is_kept = (depths >= least) & (depths <= most)
            for start, stop in np.flatnonzero(np.diff(is_kept, prepend=False, append=False)).reshape(-1, 2):
                first, last = places[start], places[stop - 1]
                if first < last:
                    self._budget.spend(0)
                    parts.append(_along(stroke, np.r_[first, np.arange(int(first) + 1, last), last]))
        return parts

    def _follow(self, stroke: Array) -> tuple[Array, Array]:
        """Places a pixel apart, as fractional numbers of the stroke's points, and how deep each lies."""
        points = self._in_pixels(stroke)
        moves = np.diff(points, axis=0)
        # Only the stretch of each segment that crosses the canvas, since the area may be tiny beside the stroke.
        near, far = -points[:-1] / moves, (_SIDE - points[:-1]) / moves
        enter = np.fmin(near, far).max(1).clip(0, 1)
        leave = np.fmax(near, far).min(1).clip(enter, 1)
        steps = np.ceil(np.abs(moves).max(1) * (leave - enter)).clip(1)
        self._budget.spend(steps.sum())
        marks = offsets_from(np.column_stack([steps, np.ones_like(steps)]).astype(int))[:-1]
        ends = np.column_stack([enter, leave]) + np.arange(len(moves))[:, None]
        places = np.interp(np.arange(marks[-1] + 1), marks, ends.ravel())
        x, y = np.rint(_along(points, places)).clip(0, _SIDE - 1).astype(int).T
        return places, self._depths[y, x]

    def _in_pixels(self, stroke: Array) -> Array:
        return np.asarray((stroke - self.low) / self._pixel + _BORDER)

    @cached_property
    def _depths(self) -> Array:
        covered, around = np.zeros((_SIDE, _SIDE), np.uint8), np.ones((5, 5), np.uint8)
        for shape in self._shapes:
            outlines = [*map(self._in_pixels, shape)]
            self._budget.spend(np.abs(np.diff(np.concatenate(outlines), axis=0)).max(1).sum())
            cv2.fillPoly(covered, [np.rint(outline).astype(np.int32) for outline in outlines], (1,))
        return cv2.dilate(covered, around) + cv2.erode(covered, around)


def clipped(strokes: list[Array], is_filled: bool, clips: list[Area], budget: Budget) -> list[Array]:
    """What shows of a pen's strokes, or the boundary of what shows of a filled shape."""
    shape = Area([strokes], budget)
    if not all(clip.meets(shape) for clip in clips):
        return []
    areas, shown = [shape, *(clip for clip in clips if not clip.holds(shape))], []
    for own, area in enumerate(areas if is_filled else [shape]):
        parts = area.edge
        for number, other in enumerate(areas):
            if number != own:  # where edges coincide, the last area's is taken
                parts = other.cut(parts, _INSIDE if is_filled and number > own else _EDGE)
        shown += parts
    return shown


def _along(points: Array, places: Array) -> Array:
    starts = np.minimum(places.astype(int), len(points) - 2)
    shares = (places - starts)[:, None]
    return np.asarray(points[starts] * (1 - shares) + points[starts + 1] * shares)

"""A vector drawing, placed on a canvas of pixels."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from objrec_gpu.core.errors import ImageError
from objrec_gpu.core.features import Array
from objrec_gpu.images.picture import Box

MAX_POINTS = 250_000  # as written in the file, before curves are sampled
ARC_STEP = math.radians(3)  # the chord then strays by 0.03% of the radius

_FITTED_SIDE = 512
_MARGIN = 0.04  # of the drawing's longer side
_SMALLEST_DRAWING, _LARGEST_PAGE = 64, 4096  # px
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Sketch:
    strokes: list[Array]  # each (N, 2) float64: x and y in the canvas's pixels
    width: int
    height: int
    region: Box  # the strokes, with a margin

    def draw(self, scale: float) -> Array:
        """Return the canvas times `scale` as (h, w, 3) uint8, with black lines about two pixels wide on white."""
        size = np.maximum(1, np.rint([self.width * scale, self.height * scale])).astype(int)
        # Drawn at twice the size, because OpenCV's smooth lines are either 1.3 or over 3 pixels wide.
        canvas = np.full(2 * size[::-1], 255, np.uint8)
        factors = 2 * size / (self.width, self.height)
        # OpenCV counts from the centre of the first pixel.
        lines = [np.rint((stroke * factors - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32) for stroke in self.strokes]
        cv2.polylines(canvas, lines, False, (0,), 2, cv2.LINE_AA, _SUBPIXEL_BITS)
        return cv2.cvtColor(cv2.resize(canvas, size.tolist(), interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2RGB)


def place(strokes: list[Array], page: tuple[float, float] | None = None) -> Sketch:
    """Keep (N, 2) strokes on their page if it suits them, or else fit them to a canvas of their own."""
    if not strokes:
        raise ImageError("the sketch is empty")
    # A double click repeats a point, and a step of no length has no direction.
    strokes = [stroke[np.r_[True, (stroke[1:] != stroke[:-1]).any(1)]] for stroke in strokes]
    strokes = [stroke for stroke in strokes if len(stroke) > 1]
    if not strokes:
        raise ImageError("the sketch has only dots, and no line")
    points = np.concatenate(strokes)
    if not np.abs(points).max() < 1e100:
        raise ImageError("the sketch has a coordinate that is too large")
    low, high = points.min(0), points.max(0)
    size = (high - low).max()
    if size < 1e-100 or (page and len(strokes) == 1 and size < max(page) / 100):
        raise ImageError("the sketch is only a dot")
    margin = _MARGIN * size
    if page and _suits(page, low, high):
        width, height = round(page[0]), round(page[1])
        corners = np.clip([low - margin, high + margin], 0, (width, height))
        left, top, right, bottom = corners.ravel().tolist()
        return Sketch(strokes, width, height, (left, top, right, bottom))
    scale = _FITTED_SIDE / (size + 2 * margin)
    width, height = np.rint((high - low + 2 * margin) * scale).astype(int).tolist()
    strokes = [(stroke - (low + high) / 2) * scale + (width / 2, height / 2) for stroke in strokes]
    return Sketch(strokes, width, height, (0.0, 0.0, float(width), float(height)))


def check_points(count: int) -> None:
    if count > MAX_POINTS:
        raise ImageError(f"the sketch has more than the limit of {MAX_POINTS:,} points")


def _suits(page: tuple[float, float], low: Array, high: Array) -> bool:
    size = (high - low).max()
    room = size / 500  # a line on the very edge would lose half of its width
    is_inside = (low >= room).all() and (high <= np.rint(page) - room).all()
    # The whole page is drawn at the drawing's scale, so a page that is mostly blank would be huge.
    return bool(is_inside and size >= max(_SMALLEST_DRAWING, max(page) / 4) and max(page) <= _LARGEST_PAGE)

"""A decoded image, and the part of it that shows the object."""

from dataclasses import dataclass

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.core.results import Preview

Box = tuple[float, float, float, float]  # x0, y0, x1, y1 in upright, full-size pixels

_GREY_SPREAD = 6  # between the channels of a pixel: what JPEG adds to a grey picture


@dataclass(frozen=True)
class Crop:
    pixels: Array  # (h, w, 3) uint8 RGB
    mask: Array | None  # (h, w) bool, true on the object; None if every pixel is


@dataclass(frozen=True)
class Picture:
    """The whole image, upright and on white, no larger than its consumers need."""

    pixels: Array  # (h, w, 3) uint8 sRGB
    mask: Array | None  # (h, w) uint8, 255 on the object
    width: int  # of the original
    height: int
    region: Box  # around the object
    strokes: list[Array] | None = None  # of a vector sketch: (N, 2) polylines in full-size pixels, not cut to `region`

    def crop(self, side: int) -> Crop:
        """Cut out the region, with its longer side reduced to at most `side`."""
        height, width = self.pixels.shape[:2]
        left, top, right, bottom = self.region
        across, down = _span(left, right, width / self.width), _span(top, bottom, height / self.height)
        pixels = self.pixels[down, across]
        scale = side / max(pixels.shape[:2])
        mask = None if self.mask is None else shrink(self.mask[down, across], scale) > 127
        return Crop(shrink(pixels, scale), mask)

    @property
    def is_grey(self) -> bool:
        return is_grey(self.pixels)

    def jpeg(self, side: int) -> Array:
        """Encode the whole picture with its longer side at most `side`, as (N,) uint8."""
        return encode_jpeg(shrink(self.pixels, side / max(self.pixels.shape[:2])), 80)

    def preview(self, side: int) -> Preview:
        return Preview(self.jpeg(side).tobytes(), self.width, self.height)


NOTHING = Picture(np.zeros((1, 1, 3), np.uint8), None, 1, 1, (0, 0, 1, 1))  # gives the columns of an empty batch


def is_grey(pixels: Array) -> bool:
    red, green, blue = pixels[::4, ::4].astype(np.int16).transpose(2, 0, 1)
    return bool(max(np.abs(red - green).max(), np.abs(blue - green).max()) <= _GREY_SPREAD)


def encode_jpeg(pixels: Array, quality: int) -> Array:
    return cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]


def shrink(image: Array, scale: float) -> Array:
    """Scale an image down, never up. No side shrinks to nothing."""
    if scale >= 1:
        return image
    height, width = (max(1, round(side * scale)) for side in image.shape[:2])
    # Averaging is only fast at exactly a half, and below a factor of two bilinear sampling does not alias.
    while image.shape[0] >= 2 * height and image.shape[1] >= 2 * width:
        rows, columns = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    return image if image.shape[:2] == (height, width) else cv2.resize(image, (width, height))


def _span(low: float, high: float, scale: float) -> slice:
    start = int(low * scale)
    return slice(start, max(start + 1, round(high * scale)))

"""A part of a picture at the resolution at which shapes are found."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.images.picture import Box, Picture, shrink
from objrec_gpu.methods.plastique.rings import points_of

_MARGIN = 0.04  # around the box, so that some backdrop shows
_COVERED = 96


@dataclass(frozen=True)
class View:
    pixels: Array  # (h, w, 3) uint8
    strokes: list[Array] | None  # of a vector sketch, in the view's pixels
    origin: complex  # of the view, in the full-size picture
    scale: float  # full-size pixels for each of the view's
    zoom: float  # the view's pixels for each that was decoded
    cover: Array | None  # (h, w) uint8: the user's mask from 0 to 255, in which a line finer than a pixel still shows

    @classmethod
    def of(cls, picture: Picture, box: Box, side: int) -> "View":
        """Show a box, which is in full-size pixels, with its longer side at `side`."""
        height, width = picture.pixels.shape[:2]
        to_full = max(picture.width, picture.height) / max(width, height)
        margin = _MARGIN * max(box[2] - box[0], box[3] - box[1])
        left = min(max(0, int((box[0] - margin) / to_full)), width - 1)
        top = min(max(0, int((box[1] - margin) / to_full)), height - 1)
        right, bottom = (
            max(left + 1, round((box[2] + margin) / to_full)),
            max(top + 1, round((box[3] + margin) / to_full)),
        )
        pixels = picture.pixels[top:bottom, left:right]
        zoom = side / max(pixels.shape[:2])
        origin, scale = complex(left, top) * to_full, to_full / zoom
        cover = None if picture.mask is None else _zoomed(picture.mask[top:bottom, left:right], zoom)
        cover = None if cover is None or cover.min() > _COVERED else cover
        strokes = picture.strokes and [(points_of(stroke) - origin) / scale for stroke in picture.strokes]
        return cls(_zoomed(pixels, zoom), strokes, origin, scale, zoom, cover)

    @cached_property
    def mask(self) -> Array | None:
        """(h, w) uint8, 1 on the object, if the user marked it."""
        return None if self.cover is None else (self.cover > _COVERED).view(np.uint8)

    def box_of(self, mask: Array) -> Box:
        """The extent of a mask of the view, in full-size pixels."""
        x, y, width, height = (self.scale * value for value in cv2.boundingRect(mask))
        left, top = self.origin.real + x, self.origin.imag + y
        return left, top, left + width, top + height


def _zoomed(image: Array, zoom: float) -> Array:
    if zoom <= 1:
        return shrink(image, zoom)
    return cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)

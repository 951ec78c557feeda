"""Where the object is, without geometry: by its backdrop, or by the votes of matched features."""

import math

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.core.results import Polygon

PLACE_UNITS = 255  # a place is two bytes, x and y, in this many parts of the diagonal of the object's region

_CELL = 8  # of the vote map, in units of places
_CELLS = PLACE_UNITS // _CELL + 1
_BLUR = cv2.getGaussianKernel(13, 2.0, cv2.CV_32F)
_PEAK_SHARE = 0.3
_BACKDROP, _STUDIO = 24, 5  # how far the levels of a plain backdrop may stray, and those of a studio's


def foreground(pixels: Array, may_touch: bool = False) -> Array | None:
    """The uint8 mask of what stands on a plain backdrop. None if there is no such backdrop, or nothing on it.

    With `may_touch`, a studio's white, grey or black counts even if the object hides much of the rim.
    """
    rim = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    backdrop = np.median(rim, 0)
    strays = np.abs(rim - backdrop).max(1)
    is_studio = may_touch and np.ptp(backdrop) < _BACKDROP and (strays <= _STUDIO).mean() > 0.55
    if not is_studio and (strays <= _BACKDROP).mean() <= 0.9:
        return None
    mask = cv2.medianBlur(255 - cv2.inRange(pixels, backdrop - _BACKDROP, backdrop + _BACKDROP), 3)
    return mask if mask.any() else None


def to_pixels(places: Array, region: Array) -> Array:
    """Map (..., 2) places to the pixels of the full-size image."""
    left, top, right, bottom = region.tolist()
    return np.asarray(places * (math.hypot(right - left, bottom - top) / PLACE_UNITS) + (left, top))


def places_of(shares: Array, region: Array) -> Array:
    """The places of (..., 2) points that are given as shares of the region's width and height."""
    size = region[2:] - region[:2]
    return np.array(np.rint(shares * size * (PLACE_UNITS / np.hypot(*size))), np.uint8)


def locate(places: Array, votes: Array, region: Array) -> Polygon:
    """Let (K, L, 2) places vote with their feature's (K,) weight; return the box of the blurred peak.

    The box holds the voters in the part of the map that hangs together with the peak above 30% of it.
    """
    points = places.reshape(-1, 2)
    cells = (points[:, 1] // _CELL).astype(np.intp) * _CELLS + points[:, 0] // _CELL
    tally = np.bincount(cells, votes.repeat(places.shape[1]), _CELLS**2).astype(np.float32).reshape(_CELLS, _CELLS)
    density = cv2.sepFilter2D(tally, -1, _BLUR, _BLUR, borderType=cv2.BORDER_CONSTANT)
    _, peak, _, summit = cv2.minMaxLoc(density)
    hills = (density >= _PEAK_SHARE * peak).view(np.uint8)
    cv2.floodFill(hills, None, summit, (2,), flags=8)
    voters = points[hills.ravel()[cells] == 2]
    x, y, width, height = cv2.boundingRect(voters.astype(np.int32))
    # A place is the centre of a patch, whose pixels reach a little farther.
    corners = to_pixels(np.array([[x - 2, y - 2], [x + width + 1, y + height + 1]]), region)
    (left, top), (right, bottom) = corners.clip(region[:2], region[2:]).tolist()
    return [(left, top), (right, top), (right, bottom), (left, bottom)]

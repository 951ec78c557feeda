"""Operations on (h, w) uint8 masks of 0 and 1."""

from functools import cache

import cv2
import numpy as np

from objrec_gpu.core.features import Array


@cache
def disc(radius: int) -> Array:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return np.asarray(x * x + y * y <= radius * (radius + 0.5)).view(np.uint8)


def grown(mask: Array, radius: int) -> Array:
    return cv2.dilate(mask, disc(radius))


def shrunk(mask: Array, radius: int) -> Array:
    """Also from the picture's border."""
    return cv2.erode(mask, disc(radius), borderValue=(0,))


def rim(mask: Array) -> Array:
    """The outermost pixels, as bool."""
    return np.asarray(mask > shrunk(mask, 1))


def filled(mask: Array, gap: float = 0) -> Array:
    """With all that it encloses, also behind gaps up to that many pixels wide."""
    radius = round(gap / 2)
    wide = grown(cv2.copyMakeBorder(mask, *(radius,) * 4, cv2.BORDER_CONSTANT), radius)
    cv2.drawContours(wide, cv2.findContours(wide, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], -1, (1,), cv2.FILLED)
    return shrunk(wide, radius)[radius : radius + mask.shape[0], radius : radius + mask.shape[1]].copy()


def chosen(labels: Array, is_chosen: Array) -> Array:
    """The mask of some of the pieces that `labels` numbers."""
    return np.asarray(is_chosen.view(np.uint8).take(labels))


def pieces_with(mask: Array, seeds: Array) -> Array:
    """Hysteresis: the pieces of a bool mask that hold some of the bool seeds."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    return chosen(labels, np.bincount(labels[mask & seeds], minlength=count) > 0)


def main_pieces(mask: Array, radius: int, share: float = 1.0) -> Array:
    """Keep the pieces with at least that share of the largest one's area. Those that meet within `radius` are one."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(grown(mask, radius))
    areas = boxes[:, cv2.CC_STAT_AREA]
    return np.asarray(mask & chosen(labels, areas >= share * areas[1:].max(initial=1)))


def diameter(mask: Array) -> float:
    """Of the smallest circle around it."""
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return 2 * cv2.minEnclosingCircle(cv2.convexHull(np.concatenate(outlines)))[1] if outlines else 0.0

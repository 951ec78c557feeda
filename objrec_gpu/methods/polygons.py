"""Boxes and polygons under a perspective map."""

import cv2
import numpy as np

from objrec_gpu.core.features import Array


def corners_of(box: Array) -> Array:
    """From x0, y0, x1, y1 to (4, 2) float32, clockwise from the top left."""
    return np.asarray(box[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2), np.float32)


def mapped(points: Array, matrix: Array) -> Array:
    return cv2.perspectiveTransform(points[None], matrix).reshape(-1, 2)


def area_of(polygon: Array) -> float:
    return cv2.contourArea(polygon.astype(np.float32))


def is_like(refined: Array, affine: Array) -> bool:
    """Of a box under both maps. Perspective from a small patch can fold the far corners, or fling them away."""
    return cv2.isContourConvex(refined.astype(np.float32)) and bool(
        np.abs(refined - affine).max() < area_of(affine) ** 0.5 / 2
    )

"""Further looks at a query, for an object that is too oblique or too small to be matched as it is.

The query is changed, not the stored images, so the index does not grow.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array
from objrec_gpu.images.picture import Picture
from objrec_gpu.methods.keypoints.config import PointsConfig
from objrec_gpu.methods.keypoints.extractor import KeypointExtractor
from objrec_gpu.methods.keypoints.photometry import Pixels
from objrec_gpu.methods.keypoints.stored import Packed, View
from objrec_gpu.methods.polygons import mapped

_SQUEEZE, _DIRECTIONS = 2.0, 4
_TILTED_SIDE, _ENLARGED_SIDE = 400, 1700  # of a square with the most area that a view may have
_ZOOM, _LEAST_ZOOM = 2.0, 1.3


class Look(NamedTuple):
    points: Packed
    to_query: Array  # (3, 3), between the canvases


class Looks:
    def __init__(self, runtime: Runtime) -> None:
        self._for_tilts, self._for_zoom = (
            KeypointExtractor(PointsConfig(side=4096, small=1, count=count, second_angle=0.8, copy_scale=0.01), runtime)
            for count in (600, 1000)
        )

    def tilted(self, query: Pixels) -> list[Look]:
        """As if from four other sides, after Morel and Yu's ASIFT (2009)."""
        scale = min(1, _TILTED_SIDE / _side(query)) * _SQUEEZE**0.25
        axes = [(math.cos(angle), math.sin(angle)) for angle in np.arange(_DIRECTIONS) * (math.pi / _DIRECTIONS)]
        squeezes = [np.eye(2) - (1 - 1 / _SQUEEZE) * np.outer(axis, axis) for axis in axes]
        return _look(query, scale, squeezes, self._for_tilts)

    def enlarged(self, query: Pixels) -> Look | None:
        """None for a query that is too large for it."""
        scale = min(_ZOOM, _ENLARGED_SIDE / _side(query))
        return _look(query, scale, [np.eye(2)], self._for_zoom)[0] if scale >= _LEAST_ZOOM else None


def _side(query: Pixels) -> float:
    return math.sqrt(cv2.contourArea(query.view.box))


def _look(query: Pixels, scale: float, squeezes: list[Array], extractor: KeypointExtractor) -> list[Look]:
    box, pictures, maps = query.view.box, [], []
    for squeeze in squeezes:
        to_view = np.eye(3)
        to_view[:2, :2] = scale * squeeze
        to_view[:2, 2] = -mapped(box, to_view).min(0)
        width, height = (max(1, round(side)) for side in mapped(box, to_view).max(0).tolist())
        maps.append(np.linalg.inv(to_view))
        mask = np.zeros((height, width), np.uint8)
        cv2.fillConvexPoly(mask, mapped(query.view.outline, to_view).astype(np.int32), (255,))
        pictures.append(
            Picture(query.warp(maps[-1], 1 / scale, (width, height)), mask, width, height, (0, 0, width, height))
        )
    features = extractor.extract(pictures)
    views = [View.of(features, number) for number in range(len(pictures))]
    return [Look(view.points, to_query @ view.to_image) for view, to_query in zip(views, maps, strict=True)]

"""The query as it would look from four other sides, for an object that is seen too obliquely to be matched.

After Morel and Yu's ASIFT (2009). The query is tilted, not the stored images, so the index does not grow.
"""

import math

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.images.picture import Picture
from objrec_gpu.methods.keypoints.extractor import KeypointExtractor
from objrec_gpu.methods.keypoints.geometry import mapped
from objrec_gpu.methods.keypoints.photometry import Pixels
from objrec_gpu.methods.keypoints.stored import Packed, View

_SQUEEZE, _DIRECTIONS = 2.0, 4
_LARGEST = 400  # the side of a square with the area to which a larger query is reduced first


def tilted(query: Pixels, extractor: KeypointExtractor) -> list[tuple[Packed, Array]]:
    """The keypoints of each view, and the (3, 3) map from its canvas to the query's."""
    box = query.view.box
    scale = min(1, _LARGEST / math.sqrt(cv2.contourArea(box))) * _SQUEEZE**0.25
    pictures, maps = [], []
    for angle in np.arange(_DIRECTIONS) * (math.pi / _DIRECTIONS):
        axis, to_view = np.array([math.cos(angle), math.sin(angle)]), np.eye(3)
        to_view[:2, :2] = scale * (np.eye(2) - (1 - 1 / _SQUEEZE) * np.outer(axis, axis))
        to_view[:2, 2] = -mapped(box, to_view).min(0)
        width, height = (int(side) + 1 for side in mapped(box, to_view).max(0))
        maps.append(np.linalg.inv(to_view))
        mask = np.zeros((height, width), np.uint8)
        cv2.fillConvexPoly(mask, mapped(query.view.outline, to_view).astype(np.int32), (255,))
        pixels = query.warp(maps[-1], 1 / scale, (width, height))
        pictures.append(Picture(pixels, mask, width, height, (0, 0, width, height)))
    features = extractor.extract(pictures)
    views = [View.of(features, number) for number in range(_DIRECTIONS)]
    return [(view.points, to_query @ view.to_image) for view, to_query in zip(views, maps, strict=True)]

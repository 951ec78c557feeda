"""Features that have a place and some colours, drawn as tiles."""

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.core.results import Preview
from objrec_gpu.images.picture import encode_jpeg
from objrec_gpu.methods.locate import PLACE_UNITS

_SIDE, _BACKDROP = 240, 128


def draw_mosaic(region: Array, places: Array, colours: Array, tiles: float) -> Preview:
    """Each of the (K, 2) places gets its (K, C, 3) colours side by side. So many `tiles` would fill the region."""
    size = region[2:] - region[:2]
    size = size * (_SIDE / size.max())
    width, height = np.maximum(1, np.rint(size)).astype(int).tolist()
    canvas, half = np.full((height, width, 3), _BACKDROP, np.uint8), np.sqrt(size.prod() / tiles) / 2
    centres = places * (np.hypot(*size) / PLACE_UNITS)
    edges = np.rint(centres[:, :1] + np.linspace(-half, half, colours.shape[1] + 1)).astype(int).tolist()
    rows = np.rint(centres[:, 1:] + np.array([-half, half])).astype(int).tolist()
    for across, (top, bottom), own in zip(edges, rows, colours.tolist(), strict=True):
        for left, right, colour in zip(across, across[1:], own, strict=False):
            cv2.rectangle(canvas, (left, top), (right, bottom), colour, cv2.FILLED)
    return Preview(encode_jpeg(canvas, 85).tobytes(), width, height)

"""Features that have a place and some colours, drawn as tiles."""

import math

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
    tile, stripes = np.sqrt(size.prod() / tiles), colours.shape[1]
    centres = places * (np.hypot(*size) / PLACE_UNITS)
    across = centres[:, :1] + (np.arange(stripes) + 0.5 - stripes / 2) * (tile / stripes)
    # Each stripe's number is set at its middle and then grown, so that later ones lie on top.
    numbers = np.zeros((height, width), np.float32)
    rows, columns = centres[:, 1:].astype(int).clip(0, height - 1), across.astype(int).clip(0, width - 1)
    numbers[rows, columns] = np.arange(1, across.size + 1).reshape(across.shape)
    stripe = np.ones((math.ceil(tile) + 1, math.ceil(tile / stripes) + 1), np.uint8)
    palette = np.concatenate([np.full((1, 3), _BACKDROP, np.uint8), colours.reshape(-1, 3)])
    canvas = palette.take(cv2.dilate(numbers, stripe).astype(np.intp), 0)
    return Preview(encode_jpeg(canvas, 75).tobytes(), width, height)


def tiles_for(region: Array, grid: Array | int) -> float:
    """For the cells of a grid of so many columns and rows: square tiles must be as long as those, to leave no gaps."""
    size = region[2:] - region[:2]
    return float(size.prod() / (size / grid).max() ** 2)

"""A z-buffer rasteriser."""

import math

import numpy as np

from objrec_gpu.ops.jit import compiled

from ..solid import Array


@compiled
def rasterise(screen: Array, values: Array, side: int) -> tuple[Array, Array]:
    """Find the nearest triangle at the centre of each pixel of a square picture.

    Args:
        screen: (T, 3, 3) float64; each corner's x and y in pixels, and the reciprocal of its depth.
        values: (T, 3, C) float64, to interpolate between the corners.
        side: Of the picture, in pixels.

    Returns:
        (side, side) int32 triangle numbers, -1 where there is none, and (side, side, C) float32 values.
    """
    owner = np.full((side, side), -1, np.int32)
    nearness = np.zeros((side, side))
    found = np.zeros((side, side, values.shape[2]), np.float32)
    for t in range(len(screen)):
        x0, y0, near0 = screen[t, 0]
        x1, y1, near1 = screen[t, 1]
        x2, y2, near2 = screen[t, 2]
        area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
        if abs(area) < 1e-9:
            continue
        for row in range(max(0, int(min(y0, y1, y2))), min(side, math.ceil(max(y0, y1, y2)))):
            for column in range(max(0, int(min(x0, x1, x2))), min(side, math.ceil(max(x0, x1, x2)))):
                x, y = column + 0.5 - x0, row + 0.5 - y0
                b, c = (x * (y2 - y0) - y * (x2 - x0)) / area, (y * (x1 - x0) - x * (y1 - y0)) / area
                if min(b, c, 1 - b - c) < -1e-9:  # rounding must not open a crack between neighbours
                    continue
                # Under perspective, only quantities divided by depth are linear across the picture.
                a, b, c = (1 - b - c) * near0, b * near1, c * near2
                near = a + b + c
                if near > nearness[row, column]:
                    nearness[row, column], owner[row, column] = near, t
                    for k in range(values.shape[2]):
                        found[row, column, k] = (a * values[t, 0, k] + b * values[t, 1, k] + c * values[t, 2, k]) / near
    return owner, found

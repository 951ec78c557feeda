"""Colour modes of windows, in numba."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.features import Array
from objrec_gpu.ops.jit import compiled
from objrec_gpu.ops.windows.reference import Windows


def window_modes(windows: Windows, radius: int, steps: int, seeds: int, min_support: int) -> tuple[Tensor, Tensor]:
    modes = np.zeros((len(windows.starts), seeds), np.int32)
    counts = np.zeros(len(modes), np.int32)
    pixels = windows.pixels.numpy().view(np.uint32)[:, 0]
    layout = windows.starts.numpy(), windows.strides.numpy(), windows.order.numpy()
    _kernel(windows.side)(pixels, layout, radius, steps, min_support, modes, counts)
    return torch.from_numpy(modes), torch.from_numpy(counts)


@cache
def _kernel(side: int) -> Callable[..., None]:
    """Compile for one size of window: with constant bounds, its loops become a few vector instructions."""
    size = side * side

    def find_modes(
        pixels: Array,
        layout: tuple[Array, Array, Array],
        radius: int,
        steps: int,
        min_support: int,
        modes: Array,
        counts: Array,
    ) -> None:
        starts, strides, order = layout
        limit, zero = np.float32(radius * radius), np.float32(0)
        # One array for each channel, and 0 or 1 in place of branches, so that the loops over pixels vectorise.
        red, green, blue = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.float32)
        free, near, block = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.uint32)
        for window in range(len(starts)):
            start, stride = starts[window], strides[window]
            for row in range(side):
                for column in range(side):  # an unsigned index spares the test for a negative one
                    block[side * row + column] = pixels[np.uint64(start + row * stride) + np.uint64(column)]
            left = np.int32(0)
            for cell in range(size):
                pixel = np.int32(block[cell])
                red[cell], green[cell] = np.int32(pixel & 255), np.int32(pixel >> 8 & 255)
                blue[cell], free[cell] = np.int32(pixel >> 16 & 255), pixel >> 24 != 0
                left = np.int32(left + (pixel >> 24 != 0))

            first = found = 0
            for _ in range(modes.shape[1]):
                if left < min_support:
                    break
                while not free[order[first]]:
                    first += 1
                centre = red[order[first]], green[order[first]], blue[order[first]]
                count = zero
                for _ in range(steps):
                    count = sum_r = sum_g = sum_b = zero
                    for cell in range(size):
                        dr, dg, db = red[cell] - centre[0], green[cell] - centre[1], blue[cell] - centre[2]
                        is_near = free[cell] * np.float32(dr * dr + dg * dg + db * db <= limit)
                        near[cell] = is_near
                        count += is_near
                        sum_r += is_near * red[cell]
                        sum_g += is_near * green[cell]
                        sum_b += is_near * blue[cell]
                    before = centre
                    centre = _rounded_mean(sum_r, count), _rounded_mean(sum_g, count), _rounded_mean(sum_b, count)
                    if centre == before:
                        break
                for cell in range(size):
                    free[cell] -= near[cell]
                left = np.int32(left - count)
                if count >= min_support:
                    colour = int(centre[0]) | int(centre[1]) << 8 | int(centre[2]) << 16
                    modes[window, found] = colour | int(count) << 24
                    found += 1
            if found > 1:
                counts[window] = found
            else:
                modes[window, 0] = 0

    return compiled(find_modes)


@compiled
def _rounded_mean(total: np.float32, count: np.float32) -> np.float32:
    # (2 total + count) // (2 count). The extra half keeps the quotient clear of whole numbers, where a
    # reciprocal in place of the division could fall just short.
    mass = max(count, np.float32(1))
    return np.float32(np.floor((total + total + mass + np.float32(0.5)) / (mass + mass)))

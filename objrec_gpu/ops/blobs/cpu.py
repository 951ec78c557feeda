"""Scale space by OpenCV, and its peaks in numba."""

import cv2
import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.features import Array
from objrec_gpu.ops.blobs.reference import BLURS, RIM, SIGMAS, TAPS
from objrec_gpu.ops.jit import compiled


def scale_space(grey: Tensor) -> Tensor:
    levels = np.empty((len(grey), len(SIGMAS), *grey.shape[1:]), np.float32)
    levels[:, 0] = grey.numpy()
    for own in levels:
        for level, (blur, taps) in enumerate(zip(BLURS, TAPS, strict=True)):
            cv2.GaussianBlur(own[level], (taps, taps), blur, own[level + 1], borderType=cv2.BORDER_REPLICATE)
    return torch.from_numpy(levels)


def hessian_peaks(levels: Tensor, allowed: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    gains, room = np.array(SIGMAS, np.float32) ** 4, allowed.numel() // 32
    while True:
        places, responses = np.empty((room, 4), np.int64), np.empty((room, 7), np.float32)
        count = _hessian_peaks(levels.numpy(), allowed.contiguous().numpy(), gains, threshold, places, responses)
        if count <= room:
            order = np.lexsort([places[:count, 1], places[:count, 0]])
            return torch.from_numpy(places[order]), torch.from_numpy(responses[order])
        room = count


@compiled
def _hessian_peaks(levels: Array, allowed: Array, gains: Array, threshold: float, places: Array, found: Array) -> int:
    images, depth, height, width = levels.shape
    rows = np.zeros((depth, 3, width), np.float32)  # the responses of the last three rows, which stay in the cache
    hopeful, count = np.zeros(width, np.bool_), 0
    for image in range(images):
        for newest in range(1, height - 1):
            for level in range(1, depth):
                own = levels[image, level]
                _respond(own[newest - 1], own[newest], own[newest + 1], gains[level], rows[level, newest % 3])
            y = newest - 1
            for level in range(2, depth - 1 if y >= RIM else 0):
                above, row, below = rows[level, (y - 1) % 3], rows[level, y % 3], rows[level, (y + 1) % 3]
                for x in range(width - 2):
                    rival = max(max(row[x], row[x + 2]), max(above[x + 1], below[x + 1]))
                    hopeful[x + 1] = (row[x + 1] > np.float32(threshold)) & (row[x + 1] >= rival)
                for x in range(RIM, width - RIM):
                    if hopeful[x] and allowed[image, y, x] and _is_highest(rows, level, x, row[x]):
                        if count < len(places):
                            places[count, 0], places[count, 1], places[count, 2], places[count, 3] = image, level, y, x
                            found[count, 0] = row[x]
                            found[count, 1], found[count, 2] = rows[level - 1, y % 3, x], rows[level + 1, y % 3, x]
                            found[count, 3], found[count, 4] = above[x], below[x]
                            found[count, 5], found[count, 6] = row[x - 1], row[x + 1]
                        count += 1
    return count


@compiled
def _respond(above: Array, row: Array, below: Array, gain: float, responses: Array) -> None:
    for x in range(len(row) - 2):
        twice = row[x + 1] + row[x + 1]
        across, down = row[x] + row[x + 2] - twice, above[x + 1] + below[x + 1] - twice
        twist = (below[x + 2] - below[x]) - (above[x + 2] - above[x])
        responses[x + 1] = (across * down - twist * twist * np.float32(1 / 16)) * gain


@compiled
def _is_highest(rows: Array, level: int, x: int, value: float) -> bool:
    for other in range(level - 1, level + 2):
        for row in range(3):
            if max(rows[other, row, x - 1], rows[other, row, x], rows[other, row, x + 1]) > value:
                return False
    return True

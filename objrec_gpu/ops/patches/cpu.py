"""Patches and their histograms, in numba."""

import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.features import Array
from objrec_gpu.ops.jit import compiled
from objrec_gpu.ops.patches.reference import BINS, square_grid

_AT_ONCE = 48  # patches, whose bins then stay in the cache


def cut_patches(images: Tensor, frames: Tensor, limits: Tensor, size: int) -> Tensor:
    patches = np.empty((*frames.shape[:2], images.shape[3], size * size), np.float32)
    grid = square_grid(size, images.device).T.contiguous().numpy()
    for image, own_frames, own_limits, own in zip(images.numpy(), frames.numpy(), limits.numpy(), patches, strict=True):
        _cut_patches(image, own_frames, own_limits, grid, own)
    return torch.from_numpy(patches.reshape(*patches.shape[:3], size, size))


@compiled
def _cut_patches(image: Array, frames: Array, limits: Array, grid: Array, patches: Array) -> None:
    samples, channels, one = grid.shape[1], image.shape[2], np.float32(1)
    columns, rows = np.empty(samples, np.uint32), np.empty(samples, np.uint32)
    rightward, downward = np.empty(samples, np.float32), np.empty(samples, np.float32)
    for patch in range(len(frames)):
        centre_x, centre_y, cos, sin = frames[patch, 0], frames[patch, 1], frames[patch, 2], frames[patch, 3]
        left, top, right, bottom = limits[patch, 0], limits[patch, 1], limits[patch, 2], limits[patch, 3]
        for k in range(samples):  # by itself, so that it runs in vectors
            x = min(max(centre_x + cos * grid[0, k] - sin * grid[1, k], left), right)
            y = min(max(centre_y + sin * grid[0, k] + cos * grid[1, k], top), bottom)
            columns[k], rows[k] = np.int32(x), np.int32(y)
            rightward[k], downward[k] = x - np.floor(x), y - np.floor(y)
        for channel in range(channels):
            for k in range(samples):
                i, j, across = rows[k], columns[k], rightward[k]
                upper = (one - across) * image[i, j, channel] + across * image[i, j + 1, channel]
                lower = (one - across) * image[i + 1, j, channel] + across * image[i + 1, j + 1, channel]
                patches[patch, channel, k] = upper + downward[k] * (lower - upper)


def pool_directions(places: Tensor, lengths: Tensor, cells: Tensor) -> Tensor:
    pooled = torch.empty(len(places), BINS, cells.shape[1])
    binned = torch.empty(_AT_ONCE, BINS, places.shape[1])
    for start in range(0, len(places), _AT_ONCE):
        some = slice(start, start + _AT_ONCE)
        _bin(places[some].numpy(), lengths[some].numpy(), binned.numpy())
        torch.matmul(binned[: len(pooled[some])], cells, out=pooled[some])
    return pooled


@compiled
def _bin(places: Array, lengths: Array, binned: Array) -> None:
    for patch in range(len(places)):
        binned[patch] = 0
        for k in range(places.shape[1]):
            lower = np.int32(places[patch, k])
            upper_share = (places[patch, k] - np.float32(lower)) * lengths[patch, k]
            binned[patch, lower & BINS - 1, k] = lengths[patch, k] - upper_share
            binned[patch, lower + 1 & BINS - 1, k] = upper_share

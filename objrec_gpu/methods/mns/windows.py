"""Covering a batch of images with jittered windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from torch import Tensor

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array, offsets_from
from objrec_gpu.images.picture import Crop
from objrec_gpu.methods.locate import PLACE_UNITS
from objrec_gpu.methods.mns.config import SignatureConfig
from objrec_gpu.ops.windows.reference import Windows


@dataclass(frozen=True)
class Cover:
    windows: Windows
    places: Tensor  # (W, 2) uint8: x and y of each window's centre
    shuffled: Tensor  # (W,) int64: each image's windows in random order
    offsets: Tensor  # (B + 1,) int64: image i owns windows offsets[i]:offsets[i + 1]


def cover(crops: Sequence[Crop], config: SignatureConfig, runtime: Runtime) -> Cover:
    """Lay the images end to end, without padding, and place each one's windows. There is at least one image."""
    shapes = [crop.pixels.shape[:2] for crop in crops]
    grids = [_grid(*shape, config.window, config.windows, config.stride) for shape in shapes]
    corners, places, shuffled = zip(*grids, strict=True)
    counts = [len(starts) for starts in corners]
    firsts = offsets_from([height * width for height, width in shapes])
    pixels = np.empty((firsts[-1], 4), np.uint8)
    for crop, part in zip(crops, np.split(pixels, firsts[1:-1]), strict=True):
        if len(part):
            cv2.cvtColor(crop.pixels, cv2.COLOR_RGB2RGBA, part.reshape(*crop.pixels.shape[:2], 4))
        if crop.mask is not None:
            part[:, 3] = crop.mask.ravel()
    windows = Windows(
        pixels=runtime.tensor(pixels),
        starts=runtime.tensor(np.concatenate(corners) + np.repeat(firsts[:-1], counts)),
        strides=runtime.tensor(np.repeat([width for _, width in shapes], counts)),
        side=config.window,
        order=runtime.tensor(_seed_order(config.window)),
    )
    offsets = offsets_from(counts)
    order = np.concatenate(shuffled) + np.repeat(offsets[:-1], counts)
    return Cover(windows, runtime.tensor(np.concatenate(places)), runtime.tensor(order), runtime.tensor(offsets))


@lru_cache(maxsize=1024)
def _grid(height: int, width: int, window: int, wanted: int, stride: int | None) -> tuple[Array, Array, Array]:
    """Return each window's first pixel and the place of its centre, row by row, and a shuffle of them.

    A window lies anywhere in its cell of a grid, so that no edge lines up with all of them. The draw depends
    on the size alone, and numpy has frozen RandomState's stream, so it is the same on every machine.
    """
    step = stride or max(1.0, math.sqrt(height * width / wanted))
    room = np.array([width, height]) - window + 1
    across, down = cells = np.ceil(room.clip(0) / step).astype(int)
    random = np.random.RandomState(0)
    grid = np.stack(np.divmod(np.arange(across * down), max(across, 1))[::-1], 1)
    corners = ((grid + random.random_sample(grid.shape)) * room / cells.clip(1)).astype(np.int32)
    places = np.rint((corners + window / 2) * PLACE_UNITS / math.hypot(width, height)).astype(np.uint8)
    return corners[:, 1] * width + corners[:, 0], places, random.permutation(len(places)).astype(np.int32)


@lru_cache
def _seed_order(window: int) -> Array:
    """A window's pixels, scattered: seeds taken in reading order would favour the rim and its blended colours."""
    return np.random.RandomState(0).permutation(window**2).astype(np.int64)

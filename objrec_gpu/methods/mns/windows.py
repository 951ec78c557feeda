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


@dataclass(frozen=True)
class Layout:
    """A `Cover` still on the host. Threads make these at the same time, and then take turns on a GPU."""

    pixels: Tensor
    starts: Array
    strides: Array
    places: Array
    shuffled: Array
    offsets: Array

    def on_device(self, window: int, runtime: Runtime) -> Cover:
        pixels, put = self.pixels.to(runtime.device, non_blocking=True), runtime.tensor
        windows = Windows(pixels, put(self.starts), put(self.strides), window, put(_seed_order(window)))
        return Cover(windows, put(self.places), put(self.shuffled), put(self.offsets))


def lay_out(crops: Sequence[Crop], config: SignatureConfig, runtime: Runtime) -> Layout:
    """Lay the images end to end, without padding, and place each one's windows. There is at least one image."""
    shapes = [crop.pixels.shape[:2] for crop in crops]
    grids = [_grid(*shape, config.window, config.windows, config.stride) for shape in shapes]
    corners, places, shuffled = zip(*grids, strict=True)
    counts = [len(starts) for starts in corners]
    firsts, offsets = offsets_from([height * width for height, width in shapes]), offsets_from(counts)
    pixels = runtime.staging(firsts[-1], 4)
    for crop, part in zip(crops, np.split(pixels.numpy(), firsts[1:-1]), strict=True):
        if len(part):
            cv2.cvtColor(crop.pixels, cv2.COLOR_RGB2RGBA, part.reshape(*crop.pixels.shape[:2], 4))
        if crop.mask is not None:
            part[:, 3] = crop.mask.ravel()
    return Layout(
        pixels=pixels,
        starts=np.concatenate(corners) + np.repeat(firsts[:-1], counts),
        strides=np.repeat([width for _, width in shapes], counts),
        places=np.concatenate(places),
        shuffled=np.concatenate(shuffled) + np.repeat(offsets[:-1], counts),
        offsets=offsets,
    )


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

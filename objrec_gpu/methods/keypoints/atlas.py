"""All octaves of a picture side by side in one image, so that each step is one call for the whole pyramid."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array
from objrec_gpu.ops.dispatch import kernel
from objrec_gpu.ops.patches.reference import cut_patches

_MARGIN = 8  # around each octave: blurring must not reach the next one
_STEP = 32  # pictures are padded to a multiple of this, so that octaves halve exactly and sizes recur in a batch
_SMALLEST = 24  # the shorter side of the last octave that is still halved


def layout(height: int, width: int) -> tuple[Array, tuple[int, int]]:
    """The left, top, width and height of each octave, and the height and width of the atlas."""
    height, width = -(-height // _STEP) * _STEP, -(-width // _STEP) * _STEP
    octaves, left, top = [(_MARGIN, _MARGIN, width, height)], width + 3 * _MARGIN, _MARGIN
    while min(height, width) >= _SMALLEST and len(octaves) < _STEP.bit_length():
        height, width = height // 2, width // 2
        octaves.append((left, top, width, height))
        top += height + 2 * _MARGIN
    return np.array(octaves), (max(octaves[0][3] + 2 * _MARGIN, top - _MARGIN), left + octaves[1][2] + _MARGIN)


def draw_atlas(pixels: Array, mask: Array | None) -> tuple[Array, Array]:
    """Return the (H, W, 4) uint8 atlas, whose last channel is 255 on the object, and its octaves."""
    height, width = pixels.shape[:2]
    octaves, shape = layout(height, width)
    padding = 0, octaves[0, 3] - height, 0, octaves[0, 2] - width
    image = cv2.cvtColor(cv2.copyMakeBorder(pixels, *padding, cv2.BORDER_REPLICATE), cv2.COLOR_RGB2RGBA)
    image[height:, :, 3] = image[:, width:, 3] = 0
    if mask is not None:
        image[:height, :width, 3] = mask
    atlas = np.zeros((*shape, 4), np.uint8)
    for left, top, across, down in octaves.tolist():
        if image.shape[1] != across:
            image = cv2.resize(image, (across, down), interpolation=cv2.INTER_AREA)
        tile = atlas[top - _MARGIN : top + down + _MARGIN, left - _MARGIN : left + across + _MARGIN]
        cv2.copyMakeBorder(image, *(_MARGIN,) * 4, cv2.BORDER_REPLICATE, dst=tile)
        tile[:_MARGIN, :, 3] = tile[-_MARGIN:, :, 3] = tile[:, :_MARGIN, 3] = tile[:, -_MARGIN:, 3] = 0
    return atlas, octaves


def octave_at(octaves: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return (x >= octaves[1, 0]) * (y[:, None] >= octaves[1:, 1]).sum(1)


@dataclass(frozen=True)
class Spots:
    """Up to n keypoints in each of B atlases. Positions and sizes are in pixels of the keypoint's own octave."""

    xy: Tensor  # (B, n, 2), from the octave's corner
    sigma: Tensor  # (B, n)
    angle: Tensor  # (B, n), in radians
    octave: Tensor  # (B, n) int64
    level: Tensor  # (B, n) int64: the one of the scale space that has the right blur for its patch
    is_real: Tensor  # (B, n) bool: the real ones come first


def sample(images: Tensor, octaves: Tensor, spots: Spots, reach: float, size: int, runtime: Runtime) -> Tensor:
    """Cut a turned square of `size` samples, and `reach` sigmas to each side, around each spot.

    Args:
        images: (B, levels, H, W, C) atlases.

    Returns:
        (B, n, C, size, size). A patch repeats its octave's border, where it would leave that.
    """
    corner, extent = octaves[spots.octave].float().split(2, 2)
    corner[..., 1] += images.shape[2] * spots.level
    edge = torch.stack([spots.angle.cos(), spots.angle.sin()], 2) * (spots.sigma * reach)[..., None]
    frames, limits = torch.cat([corner + spots.xy - 0.5, edge], 2), torch.cat([corner, corner + extent - 1], 2)
    return kernel(cut_patches, runtime)(images.flatten(1, 2), frames, limits, size)

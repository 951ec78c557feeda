"""Colour edges of a batch of pictures, as tensor operations."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array
from objrec_gpu.methods.plastique.masks import pieces_with

_WEAK, _STRONG = 2.0, 6.0  # levels for each pixel: the thresholds of hysteresis


@dataclass(frozen=True)
class Edges:
    strength: Array  # (h, w) float32, in levels for each pixel
    thin: Array  # (h, w) uint8: 1 on Canny's edges


def find_edges(pictures: Sequence[Array], blur: float, runtime: Runtime) -> list[Edges]:
    with runtime.turn, torch.inference_mode():
        strength, cos, sin = gradient(stacked(pictures, runtime), blur)
        strengths, crests = strength.cpu().numpy(), _crests(strength, cos, sin).cpu().numpy()
    found = []
    for picture, strong, crest in zip(pictures, strengths, crests, strict=True):
        own = slice(picture.shape[0]), slice(picture.shape[1])
        found.append(Edges(strong[own].copy(), pieces_with(crest[own], strong[own] > _STRONG)))
    return found


def stacked(pictures: Sequence[Array], runtime: Runtime) -> Tensor:
    """From (h, w, C) uint8 to (B, C, H, W) float32. Repeating the last pixels makes no edge where a picture ends."""
    height, width = (max(picture.shape[axis] for picture in pictures) + 2 for axis in range(2))
    padded = [
        cv2.copyMakeBorder(one, 0, height - one.shape[0], 0, width - one.shape[1], cv2.BORDER_REPLICATE)
        for one in pictures
    ]
    return runtime.tensor(np.stack(padded)).permute(0, 3, 1, 2).contiguous().float()


def gradient(images: Tensor, blur: float) -> tuple[Tensor, Tensor, Tensor]:
    """Di Zenzo's gradient of (B, C, H, W) images, which no exchange or inversion of the channels changes.

    Returns (B, H, W) each: its strength, and the cosine and sine of twice its direction, times its square.
    """
    reach = round(2.5 * blur)
    weights = cv2.getGaussianKernel(2 * reach + 1, blur)[:, 0].tolist()
    smooth = pad(images, (reach + 1,) * 4, "replicate")
    # Sums of shifted pictures are several times faster on a CPU than a convolution of one channel.
    for axis in (2, 3):
        shifted = smooth.unfold(axis, len(weights), 1).unbind(-1)
        smooth = shifted[0] * weights[0]
        for weight, part in zip(weights[1:], shifted[1:], strict=True):
            smooth.add_(part, alpha=weight)
    x, y = smooth[..., 1:-1, 2:] - smooth[..., 1:-1, :-2], smooth[..., 2:, 1:-1] - smooth[..., :-2, 1:-1]
    xx, yy, xy = (product.sum(1) / (4 * images.shape[1]) for product in (x * x, y * y, x * y))
    return (xx + yy).sqrt(), xx - yy, 2 * xy


def _crests(strength: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Where an edge is stronger than on both sides of it."""
    height, width = strength.shape[1:]
    padded = pad(strength[:, None], (1, 1, 1, 1), "replicate")[:, 0]
    is_square, crests = cos.abs() >= sin.abs(), torch.zeros_like(strength, dtype=torch.bool)
    sectors = is_square & (cos >= 0), is_square & (cos < 0), ~is_square & (sin >= 0), ~is_square & (sin < 0)
    for (x, y), sector in zip(((1, 0), (0, 1), (1, 1), (1, -1)), sectors, strict=True):
        ahead, behind = (padded[:, 1 + s * y :, 1 + s * x :][:, :height, :width] for s in (1, -1))
        crests |= sector & (strength > ahead) & (strength >= behind)
    return crests & (strength > _WEAK)

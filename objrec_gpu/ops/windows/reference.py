"""Colour modes of windows, in plain torch.

A mode is one int32, R | G << 8 | B << 16 | support << 24, because torch is several times quicker on flat
integers than on a short last axis. Support, a number of pixels, is below 128 in a multimodal window.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from objrec_gpu.ops.mean_shift import mean_shift, peel

_WINDOWS_AT_ONCE = {"cpu": 1 << 11, "cuda": 1 << 18}  # fits the CPU's cache; fills a GPU


@dataclass(frozen=True)
class Windows:
    """W square windows over images of any sizes, which lie one after another in `pixels`."""

    pixels: Tensor  # (P, 4) uint8: RGB, then 0 for a pixel that does not count
    starts: Tensor  # (W,) int64: each window's top left pixel
    strides: Tensor  # (W,) int64: the width of each window's image
    side: int
    order: Tensor  # (side * side,) int64: a window's pixels, numbered row by row, as they become seeds

    def gather(self, part: slice) -> tuple[Tensor, Tensor]:
        """Return the (w, M, 3) colours of some windows and the (w, M) mask of those that count."""
        at = self.starts[part, None] + self.strides[part, None] * (self.order // self.side) + self.order % self.side
        pixels = self.pixels[at]
        return pixels[..., :3], pixels[..., 3] > 0


def window_modes(windows: Windows, radius: int, steps: int, seeds: int, min_support: int) -> tuple[Tensor, Tensor]:
    """Find each window's modes by `peel`, and keep those with `min_support` pixels if there are several.

    Returns:
        modes: (W, seeds) int32, in the order found, then zeros.
        counts: (W,) int32, 0 for a window that is not multimodal.
    """
    modes = windows.starts.new_zeros(len(windows.starts), seeds, dtype=torch.int32)
    step = _WINDOWS_AT_ONCE[modes.device.type]
    for start in range(0, len(modes), step):
        part = slice(start, start + step)
        centres, support, _ = peel(*windows.gather(part), radius, steps, seeds, min_support)
        modes[part] = _multimodal(centres, support, min_support)
    return modes, modes.count_nonzero(1).int()


def all_window_modes(windows: Windows, radius: int, min_support: int) -> tuple[Tensor, Tensor]:
    """Like `window_modes`, with every pixel a seed. There are as many columns as the most modes of a window."""
    centres, labels = mean_shift(*windows.gather(slice(None)), radius)
    support = (labels[..., None] == torch.arange(centres.shape[1], device=labels.device)).sum(1)
    modes = _multimodal(centres.round(), support, min_support)
    return modes, modes.count_nonzero(1).int()


def unpack(modes: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return red, green, blue and support."""
    return modes & 255, modes >> 8 & 255, modes >> 16 & 255, modes >> 24


def _multimodal(centres: Tensor, support: Tensor, min_support: int) -> Tensor:
    kept = support >= min_support
    kept &= kept.sum(1, keepdim=True) > 1
    red, green, blue = centres.int().unbind(2)
    modes = (red | green << 8 | blue << 16 | support.int() << 24) * kept
    return modes.gather(1, kept.byte().argsort(dim=1, descending=True, stable=True))

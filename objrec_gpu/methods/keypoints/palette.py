"""How much a picture's colours can tell it from others."""

from typing import NamedTuple

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.images.picture import is_grey, shrink

_SIDE, _OFF_LINE = 24, (4, 9)  # pixels; levels
_PAPER_LEVELS, _PAPER_SHARE = 32, (0.45, 0.6)


class Palette(NamedTuple):
    has_colour: bool
    two_tone: float  # 1 if the colours lie on one line in RGB, as in a tinted photo, and 0 if far from it
    is_print: float  # 1 if it is two-toned, and most of it is paper

    @classmethod
    def of(cls, pixels: Array) -> "Palette":
        # Reduced, because JPEG leaves fringes of other colours along every edge.
        colours = shrink(pixels, _SIDE / max(pixels.shape)).reshape(-1, 3).astype(np.float32)
        colours -= colours.mean(0)
        off_line = np.sqrt(np.linalg.eigvalsh(colours.T @ colours / len(colours))[:2].sum().clip(0))
        two_tone = float(np.interp(off_line, _OFF_LINE, (1, 0)))
        levels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[::2, ::2]
        paper = np.convolve(np.bincount(levels.ravel()), np.ones(_PAPER_LEVELS)).max() / levels.size
        return cls(not is_grey(pixels), two_tone, two_tone * float(np.interp(paper, _PAPER_SHARE, (0, 1))))

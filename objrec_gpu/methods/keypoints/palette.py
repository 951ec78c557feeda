"""How much a picture's colours can tell it from others."""

from typing import NamedTuple

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.images.picture import is_grey, shrink

_SIDE, _OFF_LINE = 24, (4, 9)  # pixels; levels
_PAPER_REACH, _PAPER_SHARE = 16, (0.45, 0.6)  # levels; of the picture
_WIDEST_STROKE, _BODY_SHARE = 0.08, (0.1, 0.3)  # of the longer side; of the ink


class Palette(NamedTuple):
    has_colour: bool
    two_tone: float  # 1 if the colours lie on one line in RGB, as in a tinted photo, and 0 if far from it
    is_print: float  # 1 if it is two-toned, and is strokes on paper

    @classmethod
    def of(cls, pixels: Array) -> "Palette":
        # Reduced, because JPEG leaves fringes of other colours along every edge.
        colours = shrink(pixels, _SIDE / max(pixels.shape)).reshape(-1, 3).astype(np.float32)
        colours -= colours.mean(0)
        off_line = np.sqrt(np.linalg.eigvalsh(colours.T @ colours / len(colours))[:2].sum().clip(0))
        two_tone = float(np.interp(off_line, _OFF_LINE, (1, 0)))
        return cls(not is_grey(pixels), two_tone, two_tone and two_tone * _is_strokes_on_paper(pixels))


def _is_strokes_on_paper(pixels: Array) -> float:
    """A dark object on a plain floor is mostly paper too, but what is not paper is then a broad body."""
    levels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    counts = np.convolve(np.bincount(levels.ravel(), minlength=256), np.ones(2 * _PAPER_REACH + 1), "same")
    ink = (np.abs(levels.astype(np.int16) - counts.argmax()) > 2 * _PAPER_REACH).view(np.uint8)
    body = cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones((1 + round(_WIDEST_STROKE * max(levels.shape)),) * 2))
    is_paper = np.interp(counts.max() / levels.size, _PAPER_SHARE, (0, 1))
    return float(is_paper * np.interp(body.sum() / max(1, ink.sum()), _BODY_SHARE, (1, 0)))

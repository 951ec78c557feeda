"""Recognising a line drawing among pictures, and finding its ink."""

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.methods.plastique.masks import diameter, disc, filled, grown, main_pieces, shrunk

_WIDEST_PEN, _PAPER = 0.028, 0.2  # of the picture's longer side: a stroke's width, and the reach for the paper's shade
_BODY = 0.02  # of the drawing's size, added on each side of a stroke: a line stands for a rod
_WIDE = 2.5  # times the usual gap, which is bridged around a face that is wider still
_FAINTEST = 30  # levels between ink and paper


def find_ink(pixels: Array, photo: Array, is_sketch: bool) -> Array | None:
    """The strokes of a drawing, dark on light or light on dark. None for a picture with more than lines on paper."""
    # The channel mean, unlike brightness, sees a yellow pen as well as a blue one.
    grey: Array = cv2.transform(pixels, np.full((1, 3), 1 / 3))
    levels = grey[photo > 0]
    if len(levels) and levels.mean() > np.median(levels[::4]):  # the ink is what pulls the mean from the paper
        grey = ~grey
    grey |= ~(photo * np.uint8(255))
    pen, reach = (np.ones((int(share * max(grey.shape)) | 1,) * 2, np.uint8) for share in (_WIDEST_PEN, _PAPER))
    # Closing follows the light across a scan or a photographed page.
    paper = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, reach)
    darkness = paper - grey
    threshold = max(_FAINTEST, int(darkness.max())) * 0.35
    ink = (darkness > threshold).view(np.uint8)
    if not is_sketch:
        broad = np.count_nonzero(cv2.morphologyEx(darkness, cv2.MORPH_OPEN, pen) > threshold / 3)
        if darkness.max() < _FAINTEST or broad > 0.15 * np.count_nonzero(ink):
            return None
        # A body wider than the reach passes for paper, and its thin parts or its sharpened edge for ink.
        steps = cv2.morphologyEx(paper, cv2.MORPH_GRADIENT, disc(3))
        if (steps[(ink & shrunk(photo, 4)) > 0] > 2 * threshold).any():
            return None
    return main_pieces(ink, len(pen) // 2, share=0.03)  # without specks


def enclosed(ink: Array, gap: float) -> Array:
    """Strokes with all that they enclose, or nearly do. `gap` is a share of their size."""
    size = diameter(ink)
    radius = round(_WIDE * gap * size / 2)
    # Only the faces count, or every hollow of that width would be filled too.
    faces = grown(filled(ink, 2 * radius) & ~grown(ink, radius), radius) & filled(ink, 2 * radius)
    return filled(grown(ink | faces, max(1, round(_BODY * size))), gap * size / 2)

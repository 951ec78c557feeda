"""Recognising a line drawing among pictures, and finding its ink."""

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.images.picture import Picture
from objrec_gpu.methods.plastique.config import FigureConfig
from objrec_gpu.methods.plastique.masks import diameter, disc, filled, grown, main_pieces, pieces_with, shrunk
from objrec_gpu.methods.plastique.views import View

_WIDEST_PEN, _PAPER = 0.028, 0.2  # of the picture's longer side: a blurred stroke, and the reach for the paper's shade
_FINEST_PEN = 4  # pixels before enlarging: how wide any stroke comes out of a small picture
_BODY = 0.02  # of the drawing's size, added on each side of a stroke: a line stands for a rod
_WIDE = 2.5  # times the usual gap, which is bridged around a face that is wider still
_MOST_PIECES = 24  # of a drawing. A page of text has more
_FAINTEST = 30  # levels between ink and paper


def is_drawing(picture: Picture) -> bool:
    view = View.of(picture, picture.region, FigureConfig.side)
    ink = ink_of(view, np.ones(view.pixels.shape[:2], np.uint8))
    return ink is not None and 0 < cv2.connectedComponents(np.sign(ink))[0] - 1 <= _MOST_PIECES


def ink_of(view: View, photo: Array) -> Array | None:
    # The alpha of a drawing marks its strokes, not its object.
    marked = view.pixels if view.cover is None else cv2.cvtColor(view.cover, cv2.COLOR_GRAY2RGB)
    return find_ink(marked, photo, view.strokes is not None and view.cover is None, view.zoom)


def find_ink(pixels: Array, photo: Array, is_sketch: bool, zoom: float) -> Array | None:
    """How strong the strokes of a drawing are, dark on light or light on dark, and 0 off them.

    None for a picture with more than lines on paper.
    """
    # The channel mean, unlike brightness, sees a yellow pen as well as a blue one.
    grey: Array = cv2.transform(pixels, np.full((1, 3), 1 / 3))
    levels = grey[photo > 0]
    if len(levels) and levels.mean() > np.median(levels[::4]):  # the ink is what pulls the mean from the paper
        grey = ~grey
    width = _WIDEST_PEN * max(grey.shape)
    pen = _square(min(max(width, _FINEST_PEN * zoom), 2 * width))
    ink = _dark_strokes(grey, photo, pen, is_sketch, is_guess=False)
    if ink is None:  # uneven light pulls the mean too
        ink = _dark_strokes(~grey, photo, pen, is_sketch, is_guess=True)
    return None if ink is None else ink * main_pieces(np.sign(ink), int(width) // 2, share=0.03)  # without specks


def _dark_strokes(grey: Array, photo: Array, pen: Array, is_sketch: bool, is_guess: bool) -> Array | None:
    grey = grey | ~(photo * np.uint8(255))
    paper = _paper(grey, pen)
    darkness = paper - grey
    darkness = cv2.subtract(darkness, np.quantile(darkness[::4, ::4], 0.3))  # closing follows the peaks of the grain
    threshold = max(_FAINTEST, int(darkness.max())) * 0.35
    ink: Array = (darkness > threshold).view(np.uint8)
    if is_sketch:
        return np.asarray(darkness * ink)
    broad = np.count_nonzero(cv2.morphologyEx(darkness, cv2.MORPH_OPEN, pen) > threshold / 3)
    if darkness.max() < _FAINTEST or broad > 0.15 * np.count_nonzero(ink):
        return None
    # A body wider than the reach passes for paper, and its thin parts, its print or its sharpened edge for ink.
    steps = cv2.morphologyEx(paper, cv2.MORPH_GRADIENT, disc(3))
    must_be_even = shrunk(photo, 4) & (1 if is_guess else ink)
    if (steps[must_be_even > 0] > 2 * threshold).any():
        return None
    # A stroke fades where the light or the pencil does.
    return np.asarray(darkness * pieces_with(darkness > threshold / 2, ink > 0))


def _paper(grey: Array, pen: Array) -> Array:
    """Closing follows the light across a scan or a photographed page. The padding lets it do so into a dark corner."""
    reach = _square(_PAPER * max(grey.shape))
    room = len(reach) // 2 + 1
    padded = cv2.copyMakeBorder(cv2.morphologyEx(grey, cv2.MORPH_CLOSE, pen), *(room,) * 4, cv2.BORDER_REPLICATE)
    return cv2.morphologyEx(padded, cv2.MORPH_CLOSE, reach)[room:-room, room:-room]


def _square(side: float) -> Array:
    return np.ones((int(side) | 1,) * 2, np.uint8)


def enclosed(ink: Array, gap: float) -> Array:
    """Strokes with all that they enclose, or nearly do. `gap` is a share of their size."""
    size = diameter(ink)
    radius = round(_WIDE * gap * size / 2)
    # Only the faces count, or every hollow of that width would be filled too.
    faces = grown(filled(ink, 2 * radius) & ~grown(ink, radius), radius) & filled(ink, 2 * radius)
    return filled(grown(ink | faces, max(1, round(_BODY * size))), gap * size / 2)

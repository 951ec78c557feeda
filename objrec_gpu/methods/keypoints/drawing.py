"""A picture of an image's keypoints."""

import cv2
import numpy as np

from objrec_gpu.core.results import Preview
from objrec_gpu.images.picture import encode_jpeg
from objrec_gpu.methods.keypoints.stored import PLACE_STEPS, SIZES, View

_SIDE, _SUBPIXELS = 280, 3  # pixels; bits
_MOST, _INK = 400, (255, 212, 0)


def draw_keypoints(view: View) -> Preview:
    """A circle for each, as large as its scale, on the dimmed copy that the index holds."""
    corner, extent = view.box[0], view.box[2] - view.box[0]
    zoom = _SIDE / float(extent.max())
    width, height = np.maximum(1, np.rint(extent * zoom)).astype(int).tolist()
    canvas = cv2.convertScaleAbs(cv2.resize(view.pixels(), (width, height)), alpha=0.6)
    shown, fine = slice(None, None, len(view.points.size) // _MOST + 1), zoom * (1 << _SUBPIXELS)
    centres = np.rint((view.points.xy[shown] / PLACE_STEPS - corner) * fine).astype(int).tolist()
    radii = np.rint(SIZES[view.points.size[shown]] * fine).astype(int).tolist()
    for centre, radius in zip(centres, radii, strict=True):
        cv2.circle(canvas, centre, radius, _INK, 1, cv2.LINE_AA, _SUBPIXELS)
    return Preview(encode_jpeg(canvas, 75).tobytes(), width, height)

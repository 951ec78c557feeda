"""Photograph a solid as a sensor would."""

import math
import zlib

import numpy as np

from .sensor import SUPERSAMPLING, capture
from .solid import Size, Solid, View
from .studio import LIGHTINGS


def render(solid: Solid, angle: float, size: Size = (288, 360), lighting: str = "A") -> View:
    """Return a solid on black; the same arguments give the same pixels.

    Args:
        solid: An object from `make_objects`.
        angle: Degrees about the vertical axis; a positive angle turns the front to the picture's right.
        size: Height and width in pixels.
        lighting: "A", one warm frontal lamp, or "B", two dimmer and cooler lamps 0.75 m apart.
    """
    if lighting not in LIGHTINGS:
        raise ValueError(f"Unknown lighting '{lighting}'. Choose one of: {', '.join(LIGHTINGS)}.")
    if min(size) < 1 or not math.isfinite(angle):
        raise ValueError(f"Cannot render size {size} at angle {angle}. Pass a positive size and a finite angle.")
    height, width = size
    sharp = solid.draw(angle, (height * SUPERSAMPLING, width * SUPERSAMPLING), lighting)
    # hash() of a string changes from one process to the next.
    rng = np.random.default_rng(zlib.crc32(f"{solid.name} {angle + 0.0:.3f} {lighting}".encode()))
    front = None if sharp.front is None else sharp.front / SUPERSAMPLING
    return View(capture(sharp.pixels, rng), sharp.outline / SUPERSAMPLING, front)

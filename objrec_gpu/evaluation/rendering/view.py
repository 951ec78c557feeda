"""Photograph a solid as a sensor would."""

import math
import zlib

import cv2
import numpy as np

from .solid import Size, Solid, View
from .studio import LIGHTINGS

_SUPERSAMPLING = 2
_NOISE_LEVELS = 1.5  # standard deviation, out of 255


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
    sharp = solid.draw(angle, (height * _SUPERSAMPLING, width * _SUPERSAMPLING), lighting)
    pixels = cv2.resize(sharp.pixels, (width, height), interpolation=cv2.INTER_AREA)
    # hash() of a string changes from one process to the next.
    rng = np.random.default_rng(zlib.crc32(f"{solid.name} {angle + 0.0:.3f} {lighting}".encode()))
    noisy = pixels + _NOISE_LEVELS * rng.standard_normal(pixels.shape, dtype=np.float32)
    front = None if sharp.front is None else sharp.front / _SUPERSAMPLING
    return View(noisy.round().clip(0, 255).astype(np.uint8), sharp.outline / _SUPERSAMPLING, front)

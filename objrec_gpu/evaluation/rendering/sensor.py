"""What a camera's sensor makes of a sharp picture."""

import cv2
import numpy as np

from .solid import Array

SUPERSAMPLING = 2
_NOISE_LEVELS = 1.5  # standard deviation, out of 255


def capture(sharp: Array, rng: np.random.Generator) -> Array:
    """Shrink an (H, W, 3) uint8 picture by `SUPERSAMPLING`, which antialiases it, and add noise."""
    pixels = cv2.resize(sharp, None, fx=1 / SUPERSAMPLING, fy=1 / SUPERSAMPLING, interpolation=cv2.INTER_AREA)
    noisy: Array = pixels + _NOISE_LEVELS * rng.standard_normal(pixels.shape, dtype=np.float32)
    return noisy.round().clip(0, 255).astype(np.uint8)

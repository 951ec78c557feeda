"""Pictures, and worse copies of them, for the fits that need no labels."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.engine.sources import image_files
from objrec_gpu.evaluation.rendering import make_objects, render
from objrec_gpu.images.decode import load
from objrec_gpu.images.picture import Picture, encode_jpeg


def originals(folders: Sequence[Path]) -> list[Picture]:
    """The photos in the folders, and rendered packages, for their lettering."""
    files = [file for folder in folders for file in image_files(str(folder))]
    rendered = [render(solid, 0).pixels for solid in make_objects(100, 100, seed=77)]
    return [load(source, 640) for source in (*files, *rendered)]


def turn(angle: float) -> Array:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def distort(pixels: Array, affine: Array, most_blur: float, random: np.random.Generator) -> Array:
    """Through a (2, 3) map, on clutter, in other light, by a poor camera."""
    size, uniform = pixels.shape[1::-1], random.uniform
    blotches = random.integers(0, 255, (*random.integers(2, 30, 2), 3), np.uint8)
    clutter = cv2.resize(blotches, size, interpolation=int(random.choice([cv2.INTER_NEAREST, cv2.INTER_CUBIC])))
    view = cv2.warpAffine(pixels, affine, size, clutter, borderMode=cv2.BORDER_TRANSPARENT) / np.float32(255)
    view *= np.exp(cv2.resize(random.normal(0, 0.2, (4, 4)), size, interpolation=cv2.INTER_CUBIC))[..., None]
    grey = view.mean(2, keepdims=True)
    view = (grey + (view - grey) * uniform(0.5, 1.2)).clip(0) ** uniform(0.7, 1.5)
    view = view * np.exp(random.normal(0, 0.15, 3)).astype(np.float32) * uniform(0.35, 1.1) + uniform(0, 0.08)
    view = cv2.GaussianBlur(view, (0, 0), uniform(0.3, most_blur), sigmaY=uniform(0.3, most_blur))
    view += random.standard_normal(grey.shape, np.float32) * uniform(0, 0.015)
    file = encode_jpeg((255 * view).clip(0, 255).astype(np.uint8), int(random.integers(40, 95)))
    return load(file.tobytes(), max(size)).pixels

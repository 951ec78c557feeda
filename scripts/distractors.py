"""Distractors that are as hard as photos: crops, warps and mosaics of the sets that are not queried."""

from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.engine.sources import image_files
from objrec_gpu.engine.workers import Workers
from objrec_gpu.evaluation.rendering import make_objects, render
from objrec_gpu.images.decode import load
from objrec_gpu.images.picture import encode_jpeg

_SOURCES = ("shelves/scenes", "shelves/models", "shop/models", "swain", "six", "products/images")
_RENDERED = 200  # packages, for their lettering, which is what covers and cartons are confused with
_HEIGHT, _WIDTH = 360, 480
PER_FOLDER = 10_000


def distractor_folders(data: Path, work: Path, count: int) -> list[Path]:
    """Folders that together hold `count` files. Those that are there already are kept."""
    folders = [work / "distractors" / f"{number:02}" for number in range(count // PER_FOLDER)]
    for number, folder in enumerate(folders):
        if not folder.exists():
            unfinished = folder.with_suffix(".unfinished")
            unfinished.mkdir(parents=True, exist_ok=True)
            seeds = range(number * PER_FOLDER, (number + 1) * PER_FOLDER)
            list(Workers(None, 1).map(partial(_save, _photos(data), unfinished), seeds))
            unfinished.rename(folder)
    return folders


@cache
def _photos(data: Path) -> list[list[Array]]:
    sets = [[load(path, 1000).pixels for path in image_files(str(data / name))] for name in _SOURCES]
    return [*sets, [render(solid, 0, (288, 360)).pixels for solid in make_objects(_RENDERED, _RENDERED, seed=5)]]


def _save(sets: list[list[Array]], folder: Path, seed: int) -> None:
    random, pixels = np.random.default_rng(seed), np.empty((_HEIGHT, _WIDTH, 3), np.uint8)
    for band in np.array_split(pixels, random.integers(1, 3)):
        for tile in np.array_split(band, random.integers(1, 3), 1):
            photos = sets[random.integers(len(sets))]
            tile[:] = _recoloured(_warped(photos[random.integers(len(photos))], tile.shape[1::-1], random), random)
    encode_jpeg(pixels, 85).tofile(folder / f"{seed:06}.jpg")


def _warped(photo: Array, size: tuple[int, ...], random: np.random.Generator) -> Array:
    """Turned, in perspective, and perhaps mirrored. Of a large photo, only a part."""
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * size / 2
    # Never much enlarged: a blur would be easy to tell from any query.
    reach = np.clip(max(photo.shape) / max(size), 1, 1.5) * random.uniform(0.7, 1.1)
    turn = cv2.getRotationMatrix2D((0, 0), random.uniform(-40, 40), reach)[:, :2] * (random.choice([1, -1]), 1)
    spare = np.maximum(photo.shape[1::-1] - np.multiply(size, reach), 0.2 * max(photo.shape))
    centre = np.divide(photo.shape[1::-1], 2) + random.uniform(-0.5, 0.5, 2) * spare
    seen = (corners * random.uniform(0.8, 1.2, (4, 2))) @ turn.T + centre
    matrix = cv2.getPerspectiveTransform(seen.astype(np.float32), (corners - corners[0]).astype(np.float32))
    return cv2.warpPerspective(photo, matrix, size, borderMode=cv2.BORDER_REFLECT)


def _recoloured(pixels: Array, random: np.random.Generator) -> Array:
    """In other light. Half keep their hues, so that natural colours stay common."""
    order = np.eye(3)[random.permutation(3) if random.random() < 0.5 else slice(None)]
    return cv2.transform(pixels, order * np.exp(random.normal(0, 0.08, 3)) * random.uniform(0.7, 1.1))

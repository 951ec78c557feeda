"""New photos of any size and format: a stored object, lying on a wall of other photos."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from objrec_gpu.core.features import Array
from objrec_gpu.engine.sources import image_files
from objrec_gpu.images.decode import load

_TILE = 500  # pixels. A large photo has more tiles, and so as much detail as a real one


class Kind(NamedTuple):
    width: int
    height: int
    suffix: str

    def __str__(self) -> str:
        return f"{self.width}x{self.height} {self.suffix}"


def make_photos(objects: Sequence[str], wall: Path, kind: Kind, count: int, folder: Path) -> list[str]:
    """Photo i shows the object i, modulo their number. A folder that is there already is kept."""
    if not folder.exists():
        unfinished, tiles = folder.with_suffix(".unfinished"), image_files(str(wall))
        unfinished.mkdir(parents=True, exist_ok=True)
        for number in range(count):
            random = np.random.default_rng(number)
            pixels = _wall(tiles, kind, random)
            _lay(load(objects[number % len(objects)], kind.height).pixels, pixels, random)
            grain = random.integers(-4, 5, (*pixels.shape[:2], 1), np.int16)
            photo = Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8))
            photo.save(unfinished / f"{number:04}.{kind.suffix}", quality=90, compress_level=3)
        unfinished.rename(folder)
    return image_files(str(folder))


def _wall(tiles: Sequence[str], kind: Kind, random: np.random.Generator) -> Array:
    pixels = np.empty((kind.height, kind.width, 3), np.uint8)
    for band in np.array_split(pixels, max(1, kind.height // _TILE)):
        for tile in np.array_split(band, max(1, kind.width // _TILE), 1):
            tile[:] = cv2.resize(load(random.choice(tiles), max(tile.shape)).pixels, tile.shape[1::-1])
    return pixels


def _lay(thing: Array, wall: Array, random: np.random.Generator) -> None:
    """Turned and in perspective, over about three quarters of the height."""
    size = np.array(thing.shape[1::-1])
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size
    turn = cv2.getRotationMatrix2D((0, 0), random.uniform(-20, 20), 0.75 * len(wall) / size.max())[:, :2]
    seen = ((corners - size / 2) * random.uniform(0.85, 1.15, (4, 2))) @ turn.T + np.divide(wall.shape[1::-1], 2)
    matrix = cv2.getPerspectiveTransform(corners.astype(np.float32), seen.astype(np.float32))
    cv2.warpPerspective(thing, matrix, wall.shape[1::-1], wall, borderMode=cv2.BORDER_TRANSPARENT)

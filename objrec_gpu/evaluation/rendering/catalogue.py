"""A seeded catalogue of groceries."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from PIL import Image, ImageOps

from .artwork import Brand, front_face, invent_brand, side_face
from .box import Box
from .lathe import Lathe, arc_lengths
from .solid import Array, Solid
from .studio import MAX_HEIGHT, MAX_RADIUS

_Printer = Callable[[int, int], Array]  # width and height in texels to an (H, W, 3) uint8 face

_TEXELS_PER_METRE = 2600  # about 1.4 texels a pixel in a picture 576 high
_VARIANT_EVERY = 5

# Radius and y, each from 0 to 1; the label's first and last point; the range of diameter over height.
_SHAPES = {
    "can": ([(0, 0), (1, 0.005), (1, 0.03), (0.96, 0.04), (0.96, 0.96), (1, 0.97), (1, 1)], (3, 4), (0.55, 0.8)),
    "bottle": (
        [
            *[(0, 0), (0.38, 0.004), (0.38, 0.08), (0.32, 0.085), (0.36, 0.17)],  # cap and neck
            *[(0.6, 0.25), (0.9, 0.32), (1, 0.39), (1, 0.95), (0.9, 1)],
        ],
        (7, 8),
        (0.36, 0.48),
    ),
    "tub": ([(0, 0), (1, 0.01), (1, 0.11), (0.95, 0.12), (0.76, 0.97), (0.72, 1)], (3, 4), (1.0, 1.35)),
    "jar": (
        [(0, 0), (0.8, 0.005), (0.8, 0.12), (0.74, 0.125), (0.93, 0.18), (1, 0.25), (1, 0.93), (0.9, 1)],
        (5, 6),
        (0.62, 0.85),
    ),
    "ball": ([(np.sin(turn), (1 - np.cos(turn)) / 2) for turn in np.linspace(0, np.pi, 41)], (9, 31), (1.0, 1.0)),
}


def make_objects(count: int, boxes: int | None = None, seed: int = 0, pictures: Sequence[Array] = ()) -> list[Solid]:
    """Invent packaged goods. Every fifth is a variant of the one before: the same colours in other amounts.

    Args:
        count: How many objects. It has no effect on how any one of them looks.
        boxes: How many of the first are boxes, by default all. The rest are cans, bottles, tubs, jars and balls.
        seed: Selects the catalogue; non-negative.
        pictures: (H, W, 3) uint8 RGB. Object i shows picture i on its front and details of it elsewhere. Objects
            beyond the last picture get invented packaging, since a picture used twice would have two right answers.
    """
    boxes = count if boxes is None else boxes
    if not 0 <= boxes <= count:
        raise ValueError(f"Cannot make {boxes} boxes among {count} objects. Keep 0 <= boxes <= count.")
    for index, picture in enumerate(pictures):
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            raise ValueError(f"Picture {index} is {picture.shape} {picture.dtype}. Convert it to (H, W, 3) uint8 RGB.")
    return [_make_object(i, i < boxes, seed, pictures[i] if i < len(pictures) else None) for i in range(count)]


def _make_object(index: int, is_box: bool, seed: int, picture: Array | None) -> Solid:
    rng = np.random.default_rng([seed, index, 1])
    is_variant = index % _VARIANT_EVERY == _VARIANT_EVERY - 1
    brand = invent_brand(np.random.default_rng([seed, index - is_variant, 0]))
    if is_variant:
        brand = Brand(brand.word, (brand.palette[1], brand.palette[0], *brand.palette[2:]))
    front: _Printer = partial(front_face, brand, rng=rng)
    side: _Printer = partial(side_face, brand, rng=rng)
    aspect = rng.uniform(0.58, 0.9) if rng.random() < 0.75 else rng.uniform(1.1, 1.5)
    if picture is not None:
        front, side = partial(_fit, picture), partial(_detail, picture, rng)
        aspect = min(max(picture.shape[1] / picture.shape[0], 0.5), 2.0)
    if is_box:
        return _make_box(f"box-{index + 1:02d}", aspect, front, side, rng)
    kind = list(_SHAPES)[index % len(_SHAPES) - index // len(_SHAPES) % len(_SHAPES)]  # variants take every shape
    return _make_lathe(f"{kind}-{index + 1:02d}", kind, brand, front, side, rng)


def _fit(picture: Array, width: int, height: int) -> Array:
    return np.array(ImageOps.fit(Image.fromarray(picture), (width, height)))


def _detail(picture: Array, rng: np.random.Generator, width: int, height: int) -> Array:
    top, left = (int(rng.integers(side // 2 + 1)) for side in picture.shape[:2])
    return _fit(
        picture[top : top + (picture.shape[0] + 1) // 2, left : left + (picture.shape[1] + 1) // 2], width, height
    )


def _make_box(name: str, aspect: float, front: _Printer, side: _Printer, rng: np.random.Generator) -> Box:
    extent = np.array([aspect, 1, min(aspect, 1) * rng.uniform(0.3, 0.6)])
    extent *= rng.uniform(0.85, 1) * min(MAX_HEIGHT, 2 * MAX_RADIUS / np.hypot(extent[0], extent[2]))
    width, height, depth = (round(length * _TEXELS_PER_METRE) for length in extent)
    textures = {
        "front": front(width, height),
        "right": side(depth, height),
        "back": side(width, height),
        "left": side(depth, height),
        "top": side(width, depth),
    }
    return Box(name, tuple(extent), textures)


def _make_lathe(name: str, kind: str, brand: Brand, front: _Printer, side: _Printer, rng: np.random.Generator) -> Lathe:
    points, label, slenderness = _SHAPES[kind]
    ratio = rng.uniform(*slenderness)
    height = rng.uniform(0.88, 1) * MAX_HEIGHT / max(1, ratio + 0.1)
    profile = tuple((radius * ratio * height / 2, (y - 0.5) * height) for radius, y in points)
    rows = (arc_lengths(profile) * _TEXELS_PER_METRE).round().astype(int).tolist()
    top, bottom = rows[label[0]], rows[label[1]]
    # The front spans a third of the way round: what one view shows without much foreshortening.
    sixth = round(np.pi * ratio * height * _TEXELS_PER_METRE / 6)
    panels = [side(sixth, bottom - top) for _ in range(4)]
    texture = np.full((rows[-1], 6 * sixth, 3), (185, 186, 190) if kind == "can" else brand.palette[1], np.uint8)
    if kind != "can":
        texture[: rows[3]] = brand.palette[2]  # the lid
    texture[top:bottom] = np.hstack([*panels[:2], front(2 * sixth, bottom - top), *panels[2:]])
    return Lathe(name, profile, texture)

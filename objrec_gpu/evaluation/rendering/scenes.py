"""Several solids in one picture, on clutter."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from .solid import Array, Size, Solid
from .view import render

_MOST_TURN, _MOST_LEAN = 35, 25  # degrees: about the solid's own axis, and in the picture


class Scene(NamedTuple):
    pixels: Array  # (H, W, 3) uint8
    outlines: list[Array]  # (N, 2), for each solid


def compose(solids: Sequence[Solid], random: np.random.Generator, size: Size = (600, 800)) -> Scene:
    """Give each solid a cell of a grid, with a view, a size and a lighting of its own. One may be named twice."""
    height, width = size
    columns = math.ceil(math.sqrt(len(solids) * width / height))
    rows = math.ceil(len(solids) / columns)
    pixels, outlines, cell = _clutter(size, random), [], np.array([width / columns, height / rows])
    for solid, place in zip(solids, random.permutation(rows * columns).tolist(), strict=False):
        view = render(solid, random.uniform(-_MOST_TURN, _MOST_TURN), lighting=str(random.choice(["A", "B"])))
        middle = (view.outline.min(0) + view.outline.max(0)) / 2
        turn: Array = cv2.getRotationMatrix2D((0, 0), random.uniform(-_MOST_LEAN, _MOST_LEAN), 1)[:, :2]
        extent = np.ptp(view.outline @ turn.T, axis=0)
        turn *= (scale := min(1.3, (cell / extent).min()) * random.uniform(0.7, 1))
        centre = (np.array(divmod(place, columns)[::-1]) + 0.5) * cell
        centre += (cell - scale * extent) * random.uniform(-0.5, 0.5, 2)
        affine = np.c_[turn, centre - turn @ middle]
        outlines.append(view.outline @ turn.T + affine[:, 2])
        mask = np.zeros(size, np.uint8)
        cv2.fillPoly(mask, [np.rint(outlines[-1] - 0.5).astype(np.int32)], (1,))
        cv2.copyTo(cv2.warpAffine(view.pixels, affine, (width, height)), mask, pixels)
    return Scene(cv2.GaussianBlur(pixels, (0, 0), 0.6), outlines)


def _clutter(size: Size, random: np.random.Generator) -> Array:
    pixels = cv2.resize(random.integers(50, 200, (5, 6, 3), np.uint8), size[::-1], interpolation=cv2.INTER_CUBIC)
    for _ in range(size[0] * size[1] // 4000):
        corners = random.uniform(0, size[::-1]) + random.normal(0, 18, (int(random.integers(3, 6)), 2))
        colour = (random.uniform(30, 200) + random.normal(0, 22, 3)).tolist()
        cv2.fillPoly(pixels, [corners.astype(np.int32)], colour, cv2.LINE_AA)
    return pixels

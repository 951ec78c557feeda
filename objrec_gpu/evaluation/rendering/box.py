"""A carton, drawn with one homography a face."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from kornia.geometry import get_perspective_transform

from . import studio
from .solid import Array, Size, View

# Corner i lies right, low and far where bits 0, 1 and 2 of i are set.
_CORNERS = np.array([[i & 1, i >> 1 & 1, i >> 2] for i in range(8)]) - 0.5
# Each face clockwise from its top-left, seen from outside. The bottom never shows.
_FACES = {"front": [0, 1, 3, 2], "right": [1, 5, 7, 3], "back": [5, 4, 6, 7], "left": [4, 0, 2, 6], "top": [4, 5, 1, 0]}
_SHADING_STEPS = (np.arange(12)[:, None] + 0.5) / 12


@dataclass(frozen=True, eq=False)
class Box:
    name: str
    extent: tuple[float, float, float]  # width, height, depth
    textures: dict[str, Array]  # (H, W, 3) uint8 RGB for front, right, back, left and top
    is_box = True

    def draw(self, angle: float, size: Size, lighting: str) -> View:
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        corners = (_CORNERS * self.extent) @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
        projected = studio.project(corners, size)
        pixels = np.zeros((*size, 3), np.uint8)
        front = None
        for face, indices in _FACES.items():
            origin, top_right, _, bottom_left = corners[indices]
            across, down = top_right - origin, bottom_left - origin
            normal = np.cross(down, across)
            if normal @ (studio.CAMERA_POSITION - origin) <= 0:
                continue
            quad = projected[indices]
            # Shrinking to the size in the picture first keeps fine print from aliasing in the warp.
            width, height = np.ceil(np.linalg.norm(quad[[1, 3]] - quad[0], axis=1)).astype(int).tolist()
            texture = cv2.resize(self.textures[face], (width, height), interpolation=cv2.INTER_AREA)
            points = origin + _SHADING_STEPS[None] * across + _SHADING_STEPS[:, None] * down
            _paste(pixels, studio.shade(texture, points, normal / np.linalg.norm(normal), lighting), quad)
            if face == "front":
                front = quad
        hull = cv2.convexHull(projected.astype(np.float32), returnPoints=False)
        return View(pixels, projected[hull.ravel().astype(int)], front)


def _paste(pixels: Array, texture: Array, quad: Array) -> None:
    """Warp a texture onto the (4, 2) corners of its face, in place."""
    rows, columns = studio.window(quad)
    target = pixels[rows, columns]
    height, width = texture.shape[:2]
    source = np.array([[0, 0], [width, 0], [width, height], [0, height]])
    # OpenCV puts whole coordinates at pixel centres, half a pixel from ours.
    pair = torch.from_numpy(np.stack([quad - (columns.start, rows.start), source]) - 0.5)
    to_texture = get_perspective_transform(pair[:1], pair[1:])[0].numpy()
    shape, inverse = target.shape[1::-1], cv2.WARP_INVERSE_MAP
    warped = cv2.warpPerspective(
        texture, to_texture, shape, flags=inverse | cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    opaque = np.ones((height, width), np.uint8)
    inside = cv2.warpPerspective(opaque, to_texture, shape, flags=inverse | cv2.INTER_NEAREST)
    cv2.copyTo(warped, inside, target)

"""The fixed rig around the turntable.

Lengths are metres. x points right, y down and z away from the camera; the origin is the object's centre.
"""

import math

import cv2
import numpy as np
import torch
from kornia.geometry import project_points

from .solid import Array, Size

# A solid inside this upright cylinder stays in frame at every angle.
MAX_RADIUS, MAX_HEIGHT = 0.14, 0.24

_FOCAL_LENGTH = 3.4  # in units of the picture's shorter side
_COS, _SIN = math.cos(math.radians(10)), math.sin(math.radians(10))  # the camera looks slightly down, so lids show
_CAMERA_AXES = np.array([[1, 0, 0], [0, _COS, -_SIN], [0, _SIN, _COS]])
CAMERA_POSITION = -1.1 * _CAMERA_AXES[2]

# Lamp positions, then each lamp's linear RGB irradiance at one metre.
LIGHTINGS = {
    "A": ([(0.0, -0.25, -1.0)], (0.86, 0.73, 0.55)),
    "B": ([(-0.375, -0.35, -0.9), (0.375, -0.35, -0.9)], (0.28, 0.30, 0.33)),
}
_DIFFUSED_SHARE = 0.08  # light that reaches a surface whichever way it faces
_GAMMA = 2.2


def _intrinsics(size: Size) -> Array:
    focal = _FOCAL_LENGTH * min(size)
    return np.array([[focal, 0, size[1] / 2], [0, focal, size[0] / 2], [0, 0, 1]])


def project(points: Array, size: Size) -> Array:
    """Map (..., 3) points to (..., 2) picture coordinates."""
    in_camera = torch.from_numpy((points.reshape(-1, 3) - CAMERA_POSITION) @ _CAMERA_AXES.T)
    return project_points(in_camera, torch.from_numpy(_intrinsics(size))[None]).numpy().reshape(*points.shape[:-1], 2)


def rays(rows: slice, columns: slice, size: Size) -> Array:
    """Return the (h, w, 3) directions from the camera through the centres of a window's pixels."""
    x, y = np.meshgrid(np.arange(columns.start, columns.stop) + 0.5, np.arange(rows.start, rows.stop) + 0.5)
    directions: Array = np.dstack([x, y, np.ones_like(x)]) @ (np.linalg.inv(_intrinsics(size)).T @ _CAMERA_AXES)
    return directions


def window(points: Array) -> tuple[slice, slice]:
    """Return the rows and columns that cover (N, 2) picture coordinates."""
    left, top = np.floor(points.min(axis=0)).astype(int)
    right, bottom = np.floor(points.max(axis=0)).astype(int) + 1
    return slice(top, bottom), slice(left, right)


def shade(texture: Array, points: Array, normals: Array, lighting: str) -> Array:
    """Light an (H, W, 3) uint8 texture by Lambert's law, sampled on a coarse (h, w, 3) grid of its points."""
    lamps, colour = LIGHTINGS[lighting]
    to_lamps = np.array(lamps)[:, None, None] - points
    distances = np.linalg.norm(to_lamps, axis=-1)
    cosines = ((to_lamps * normals).sum(axis=-1) / distances).clip(min=0)
    irradiance = ((cosines + _DIFFUSED_SHARE) / distances**2).sum(axis=0)[..., None] * np.array(colour)
    # Textures are gamma-encoded, so the light must be too. A gain is stored in 1/200 steps to stay in uint8.
    gain = (200 * irradiance ** (1 / _GAMMA)).round().astype(np.uint8)
    return cv2.multiply(texture, cv2.resize(gain, texture.shape[1::-1]), scale=1 / 200)

"""Photograph an assembled object as a person with a hand-held camera would."""

import zlib
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ..sensor import SUPERSAMPLING, capture
from ..solid import Array
from .finishes import invent_finish
from .kinds import KINDS
from .meshes import unit
from .raster import rasterise

_SIDE = 480
_MAX_AZIMUTH, _MAX_ROLL = 45, 6  # degrees
_DISTANCE = (3.5, 6)  # in radii of the object
_FILL = (0.6, 0.9)  # the object's longer extent, as a share of the picture's side
_MARGIN = 0.03


@dataclass(frozen=True, eq=False)
class Snapshot:
    pixels: Array  # (H, W, 3) uint8 RGB
    mask: Array  # (H, W) bool, where the object covers at least half of a pixel


def photograph(kind: str, seed: int) -> Snapshot:
    """Return one of `KINDS` at 480x480. The seed, which is non-negative, decides everything else."""
    if kind not in KINDS:
        raise ValueError(f"Unknown kind '{kind}'. Choose one of: {', '.join(KINDS)}.")
    rng = np.random.default_rng([seed, zlib.crc32(kind.encode())])
    groups = KINDS[kind].build(rng)
    corners = np.concatenate([mesh for group in groups for mesh in group])
    group_of = np.repeat(np.arange(len(groups)), [sum(map(len, group)) for group in groups])
    points = corners[..., :3]
    points -= (points.min(axis=(0, 1)) + points.max(axis=(0, 1))) / 2
    points /= np.linalg.norm(points, axis=-1).max()

    axes, distance = _camera_axes(rng, KINDS[kind].elevation), rng.uniform(*_DISTANCE)
    side = _SIDE * SUPERSAMPLING
    owner, found = rasterise(_frame(points @ axes.T, distance, side, rng), corners, side)
    covered = owner >= 0
    surface, seen = found[covered], group_of[owner[covered]]

    on_dark = rng.random() < 0.5
    colours = np.empty((len(surface), 3), np.float32)
    finish = invent_finish(rng, on_dark)
    for group in range(len(groups)):
        colours[seen == group] = finish.colours(surface[seen == group, :3])
        if rng.random() < 0.6:
            finish = invent_finish(rng, on_dark)
    sharp = _backdrop(rng, on_dark, side)
    sharp[covered] = 255 * _shade(colours, unit(surface[:, 3:]), axes, rng).clip(0, 1)
    coverage = cv2.resize(covered.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    return Snapshot(capture(sharp, rng), coverage >= 0.5)


def _camera_axes(rng: Generator, elevations: tuple[float, float]) -> Array:
    """Return the camera's right, up and backward directions as rows."""
    azimuth = rng.uniform(-_MAX_AZIMUTH, _MAX_AZIMUTH) + 180 * rng.integers(2)
    angles = np.radians([rng.uniform(*elevations), azimuth, rng.uniform(-_MAX_ROLL, _MAX_ROLL)])
    tilt, pan, roll = (cv2.Rodrigues(turn)[0] for turn in np.diag(angles))
    return np.asarray(roll @ tilt @ pan)


def _frame(points: Array, distance: float, side: int, rng: Generator) -> Array:
    """Project (T, 3, 3) points to x, y and 1 / depth, zoomed and shifted so that all are in the picture."""
    nearness = 1 / (distance - points[..., 2:])
    xy = points[..., :2] * (1, -1) * nearness
    xy -= xy.min(axis=(0, 1))
    xy *= rng.uniform(*_FILL) / xy.max()
    slack = 1 - 2 * _MARGIN - xy.max(axis=(0, 1))
    return np.concatenate([side * (xy + _MARGIN + slack * rng.triangular(0, 0.5, 1, 2)), nearness], axis=-1)


def _shade(colours: Array, normals: Array, axes: Array, rng: Generator) -> Array:
    """Light (N, 3) colours by one distant lamp above the camera: Lambert's law and a Blinn-Phong highlight."""
    lamp = unit((rng.uniform(-0.9, 0.9), rng.uniform(0.3, 0.9), 1)) @ axes
    diffuse, glint = (normals @ np.array([lamp, unit(lamp + axes[2])], np.float32).T).clip(min=0).T
    ambient, gloss, sharpness = rng.uniform((0.35, 0.05, 15), (0.5, 0.35, 60)).tolist()
    return np.asarray(colours * (ambient + (1 - ambient) * diffuse[:, None]) + gloss * glint[:, None] ** sharpness)


def _backdrop(rng: Generator, dark: bool, side: int) -> Array:
    """Return a faintly tinted, unevenly lit sheet as (side, side, 3) uint8."""
    tone = (rng.uniform(15, 45) if dark else rng.uniform(210, 238)) + rng.uniform(-5, 5, 3)
    ramp = np.linspace(-1, 1, 64)
    gradient = np.add.outer(rng.uniform(-6, 6) * ramp, rng.uniform(-6, 6) * ramp)
    return cv2.resize((tone + gradient[..., None]).round().clip(0, 255).astype(np.uint8), (side, side))

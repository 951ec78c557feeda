"""Simple solids as closed triangle meshes.

A mesh is a (T, 3, 6) array: each corner of each triangle has a position, then an outward unit normal.
"""

import numpy as np
from numpy.typing import ArrayLike

from ..solid import Array

_CREASE = np.cos(np.radians(40))  # faces that meet at a greater angle keep their edge


def unit(vectors: ArrayLike) -> Array:
    """Scale (..., 3) vectors to length 1. A zero vector stays zero."""
    vectors = np.asarray(vectors)
    scaled: Array = vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors)).clip(min=1e-12)[..., None]
    return scaled


def turned(origin: ArrayLike, axis: ArrayLike, profile: ArrayLike) -> Array:
    """Revolve (K, 2) pairs of distance along an axis and radius. A profile that doubles back makes a hollow."""
    along, radii = np.asarray(profile, float).T
    direction = unit(axis)
    return _loft(np.asarray(origin) + np.outer(along, direction), direction[None], radii[:, None], sides=48)


def ellipsoid(centre: ArrayLike, radius: float, stretch: float = 1) -> Array:
    """Return a ball, stretched along x."""
    turn = np.linspace(0.05, np.pi - 0.05, 12)
    return turned(centre, (1, 0, 0), radius * np.column_stack([stretch * np.cos(turn), np.sin(turn)]))


def tube(path: ArrayLike, radii: ArrayLike, sides: int = 16) -> Array:
    """Sweep a section along (K, 3) points. Four sides make a box or a wedge.

    `radii` broadcasts to (K, 2): the section's reach across the path, and its reach in depth.
    """
    centres = np.asarray(path, float)
    return _loft(centres, unit(np.gradient(centres, axis=0)), radii, sides)


def aerofoil(root: ArrayLike, tip: ArrayLike, chords: tuple[float, float]) -> Array:
    """Return a thin wedge whose sections lie along x, however far back its tip is swept."""
    centres = np.array([root, tip], float)
    span = unit((centres[1] - centres[0]) * (0, 1, 1))
    return _loft(centres, span[None], np.outer(chords, (0.06, 0.5)), sides=24, deep=(1, 0, 0))


def bend(*controls: ArrayLike) -> Array:
    """Return (K, 3) points on the Bézier curve of some control points."""
    share = np.linspace(0, 1, 24)[:, None]
    points = np.array(controls, float)[:, None]
    while len(points) > 1:
        points = points[:-1] * (1 - share) + points[1:] * share
    return np.asarray(points[0])


def _loft(centres: Array, tangents: Array, radii: ArrayLike, sides: int, deep: ArrayLike = (1e-3, 0, 1)) -> Array:
    """Skin a row of sections and cap its ends. `deep` leans a little by default, so that a tangent may be z itself."""
    across = unit(np.cross(tangents, np.asarray(deep)))
    frames = np.stack([across, np.cross(tangents, across)], axis=1) * np.asarray(radii)[..., None]
    turn = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    rings = centres[:, None] + np.column_stack([np.cos(turn), np.sin(turn)]) / np.cos(np.pi / sides) @ frames
    rings = np.concatenate([centres[:1, None].repeat(sides, 1), rings, centres[-1:, None].repeat(sides, 1)])
    beside = np.roll(rings, -1, axis=1)
    quads = np.stack([rings[:-1], beside[:-1], beside[1:], rings[1:]], axis=2)
    areas = np.cross(quads[:, :, 2] - quads[:, :, 0], quads[:, :, 3] - quads[:, :, 1])
    # The sign of the enclosed volume tells which side is out.
    faces = unit(areas) * np.sign((areas * quads.mean(axis=2)).sum())
    corners = np.concatenate([quads, _corner_normals(faces)], axis=-1)
    return corners[:, :, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 6)


def _corner_normals(faces: Array) -> Array:
    """Smooth the (K, A, 3) normals of a grid of quads into (K, A, 4, 3) at their corners, except over creases."""
    padded = np.pad(faces, ((1, 1), (0, 0), (0, 0)))
    corners = []
    for rows, step in ((padded[:-2], 1), (padded[:-2], -1), (padded[2:], -1), (padded[2:], 1)):
        around = np.stack([faces, rows, np.roll(faces, step, axis=1), np.roll(rows, step, axis=1)])
        corners.append((around * ((around * faces).sum(axis=-1, keepdims=True) > _CREASE)).sum(axis=0))
    return unit(np.stack(corners, axis=2))

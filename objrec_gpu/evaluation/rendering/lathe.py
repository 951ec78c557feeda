"""A surface of revolution, drawn by casting rays at a stack of cone sections."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from . import studio
from .solid import Array, Size, View

Profile = tuple[tuple[float, float], ...]  # radius and y from top to bottom; y rises strictly

_SHADING_ROWS, _SHADING_COLUMNS = 128, 48


@dataclass(frozen=True, eq=False)
class Lathe:
    name: str
    profile: Profile
    texture: Array  # (H, W, 3) uint8 RGB; rows follow the profile's length, and the middle column is the front
    is_box = False

    def draw(self, angle: float, size: Size, lighting: str) -> View:
        # Turning leaves the shape as it was, so only the texture moves.
        height, width = self.texture.shape[:2]
        turned = np.roll(self.texture, round(angle / 360 * width), axis=1)
        lit = studio.shade(turned, *_shading_grid(self.profile), lighting)
        lookup, outline = _trace(self.profile, size)
        # Shrinking to the size in the picture first keeps fine print from aliasing in the lookup.
        scale = min(1.0, np.pi * np.ptp(outline[:, 0]) / width)
        shape = max(1, round(width * scale)), max(1, round(height * scale))
        lit = cv2.resize(lit, shape, interpolation=cv2.INTER_AREA)
        x, y = lookup[0] * shape[0] - 0.5, lookup[1] * shape[1] - 0.5
        return View(cv2.remap(lit, x, y, cv2.INTER_LINEAR), outline.copy(), None)


def arc_lengths(profile: Profile) -> Array:
    """Return the distance along the profile to each of its points."""
    return np.concatenate([[0], np.linalg.norm(np.diff(profile, axis=0), axis=1).cumsum()])


def _revolve(radius: Array, y: Array, azimuth: Array) -> Array:
    """Sweep K profile points through A azimuths, 0 facing the camera, into (K, A, 3) points."""
    return np.dstack([np.outer(radius, np.sin(azimuth)), np.outer(y, azimuth**0), np.outer(radius, -np.cos(azimuth))])


def _shading_grid(profile: Profile) -> tuple[Array, Array]:
    """Return points and unit normals spread evenly over the texture."""
    lengths = arc_lengths(profile)
    along = (np.arange(_SHADING_ROWS) + 0.5) / _SHADING_ROWS * lengths[-1]
    radius, y = (np.interp(along, lengths, column) for column in np.array(profile).T)
    azimuth = ((np.arange(_SHADING_COLUMNS) + 0.5) / _SHADING_COLUMNS - 0.5) * 2 * np.pi
    normals = _revolve(np.gradient(y), -np.gradient(radius), azimuth)
    return _revolve(radius, y, azimuth), normals / np.linalg.norm(normals, axis=-1, keepdims=True)


@lru_cache(maxsize=32)
def _trace(profile: Profile, size: Size) -> tuple[Array, Array]:
    """Return each pixel's place on the texture, (2, H, W) in [0, 1] or -9 for a miss, and the silhouette."""
    radii, levels = np.array(profile).T
    rings = studio.project(_revolve(radii, levels, np.linspace(-np.pi, np.pi, 128, endpoint=False)), size)
    lengths = arc_lengths(profile)
    lookup, nearest = np.full((2, *size), -9, np.float32), np.full(size, np.inf)
    _, eye_y, eye_z = studio.CAMERA_POSITION
    for i in range(len(profile) - 1):
        rows, columns = studio.window(rings[i : i + 2].reshape(-1, 2))
        dx, dy, dz = studio.rays(rows, columns, size).transpose(2, 0, 1)
        # The ray eye + t d meets the cone where x^2 + z^2 = radius(y)^2, that is a t^2 + 2 b t + c = 0.
        slope = (radii[i + 1] - radii[i]) / (levels[i + 1] - levels[i])
        eye_radius = radii[i] + slope * (eye_y - levels[i])
        a, b, c = dx**2 + dz**2 - (slope * dy) ** 2, eye_z * dz - eye_radius * slope * dy, eye_z**2 - eye_radius**2
        with np.errstate(invalid="ignore", divide="ignore"):  # a miss gives NaN, which fails every comparison
            t = (-b - np.sqrt(b * b - a * c)) / a  # the root where the ray enters
        y = eye_y + t * dy
        hit = (y >= levels[i]) & (y <= levels[i + 1]) & (t < nearest[rows, columns])
        t = nearest[rows, columns][hit] = t[hit]
        lookup[0, rows, columns][hit] = np.arctan2(t * dx[hit], -eye_z - t * dz[hit]) / (2 * np.pi) + 0.5
        lookup[1, rows, columns][hit] = np.interp(y[hit], levels, lengths / lengths[-1])
    return lookup, _silhouette(rings, size[1] / 2)


def _silhouette(rings: Array, axis_x: float) -> Array:
    """Outline (K, A, 2) projected rings: the union of the hulls of neighbours, all symmetric about the axis."""
    y = np.unique(rings[..., 1].astype(np.float32))
    right = np.full(len(y), axis_x)
    for pair in np.concatenate([rings[:-1], rings[1:]], axis=1).astype(np.float32):
        hull = cv2.convexHull(pair)[:, 0]
        edge = hull[hull[:, 0] >= axis_x - 1e-3]
        edge = edge[edge[:, 1].argsort()]
        right = np.maximum(right, np.interp(y, edge[:, 1], edge[:, 0], left=0, right=0))
    half = cv2.approxPolyDP(np.column_stack([right, y]).astype(np.float32), 0.03, closed=False)[:, 0].astype(float)
    return np.concatenate([half, (half * (-1, 1) + (2 * axis_x, 0))[-2:0:-1]])

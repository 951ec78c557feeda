"""How well two pictures agree once one is laid over the other.

Keypoints find the design that all variants of a package share. The pixels between them tell the variants apart, and
confirm a match that rests on two or three keypoints.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.core.results import Colour
from objrec_gpu.methods.keypoints.palette import Palette
from objrec_gpu.methods.keypoints.stored import View
from objrec_gpu.methods.polygons import mapped
from objrec_gpu.ops.jit import compiled

_CELL, _SHIFT = 8, 3  # pixels. Each cell may move this far by itself, since few objects are flat
_SIDES = (48, 96)  # the common part is compared at the area of such a square: first to align it better, then to judge
_NOISE = 0.015**2  # the energy of a flat cell, in the logarithm of brightness
_CHROMA_NOISE = 0.001
_MOST_CAST, _CLASH = 0.3, 0.25  # in opponent logarithms, in which a saturated colour is about 1 from grey


class Agreement(NamedTuple):
    detail: float = 0.0  # the correlation of the cells that have any
    rigid: float = 0.0  # the correlation of the whole, with no cell moved
    alike: float = 0.0  # the number of cells that agree well
    colour: float = 0.0  # the correlation of chroma; 0 if either is grey
    clash: float = 0.0  # the share of the area whose colour differs by more than a change of light explains


class Pixels:
    """A view's copy, decoded, at each size that is asked for."""

    def __init__(self, view: View) -> None:
        pixels = view.pixels()
        self.view, self._sizes = view, [pixels]
        self.scale = pixels.shape[1] / float(view.box[2, 0] - view.box[0, 0])  # pixels to one of the canvas
        self.palette = Palette.of(pixels)

    def forget(self) -> None:
        """Free the memory. The copy is decoded again if it is needed."""
        self._sizes = []

    def colours_at(self, places: Array) -> list[Colour]:
        pixels = self.view.pixels()
        x, y = ((places - self.view.box[0]) * self.scale).astype(int).clip(0, np.subtract(pixels.shape[1::-1], 1)).T
        return [*map(tuple, pixels[y, x].tolist())]

    def warp(self, to_canvas: Array, step: float, size: tuple[int, int]) -> Array:
        """Sample the picture where `to_canvas` takes the pixels of a new one, `step` pixels of the canvas apart."""
        self._sizes = self._sizes or [self.view.pixels()]
        level = max(0, math.floor(2 * math.log2(step * self.scale)))
        while len(self._sizes) <= level and min(self._sizes[-1].shape[:2]) > 4:
            source, factor = (self._sizes[-2], 0.5) if len(self._sizes) > 1 else (self._sizes[0], 0.7)
            self._sizes.append(cv2.resize(source, None, fx=factor, fy=factor))
        source, (corner, far_corner) = self._sizes[min(level, len(self._sizes) - 1)], self.view.box[::2]
        scale = source.shape[1::-1] / (far_corner - corner)
        # OpenCV puts a pixel's centre at a whole number, and we put its corner there.
        matrix = _scaling(scale, -corner * scale - 0.5) @ to_canvas @ _scaling((1, 1), (0.5, 0.5))
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(source, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def common_part(stored: View, asked: View, to_query: Array) -> Array | None:
    """The convex part of the stored canvas that both outlines cover."""
    # The map may have its horizon in the larger picture, so the smaller outline is the one that is mapped.
    there = mapped(stored.outline, to_query)
    if cv2.isContourConvex(mapped(stored.box, to_query)) and cv2.contourArea(there) < cv2.contourArea(asked.outline):
        area, part = cv2.intersectConvexConvex(there, asked.outline)
        part = None if part is None else mapped(part.reshape(-1, 2), np.linalg.inv(to_query))
    else:
        area, part = cv2.intersectConvexConvex(stored.outline, mapped(asked.outline, np.linalg.inv(to_query)))
    return None if area < 64 or part is None or cv2.contourArea(part) < 64 else part.reshape(-1, 2)


def compare(stored: Pixels, asked: Pixels, to_query: Array, part: Array) -> tuple[Agreement, Array]:
    """Judge the common part. Returns also the map, which the pixels have corrected."""
    corner, extent, area = part.min(0), np.ptp(part, axis=0), cv2.contourArea(part)
    zoom = math.sqrt(cv2.contourArea(mapped(part, to_query)) / area)
    finest = 1 / min(stored.scale, asked.scale * zoom)
    for side in _SIDES:
        step = max(math.sqrt(area) / side, finest * _SIDES[-1] / side * 0.8, float(extent.max()) / (4 * side))
        across, down = (np.maximum(1, np.rint(extent / step / _CELL)).astype(int) * _CELL + 2 * _SHIFT).tolist()
        to_stored = _scaling((step, step), corner + (extent - step * np.array([across, down])) / 2)
        mask = np.zeros((down, across), np.uint8)
        cv2.fillConvexPoly(mask, np.rint((part - to_stored[:2, 2]) / step - 0.5).astype(np.int32), (1,))
        ours = _planes(stored.warp(to_stored, step, (across, down)))
        theirs = _planes(asked.warp(to_query @ to_stored, step * zoom, (across, down)))
        mask = cv2.erode(mask, None, iterations=1).astype(np.float32)  # type: ignore[call-overload]
        fine, other = _detail(ours, mask) * mask, _detail(theirs, mask)
        shifts, sums = _align_cells(fine, other, mask)
        if side != _SIDES[-1]:
            to_query = to_query @ to_stored @ _correction(shifts, sums) @ np.linalg.inv(to_stored)
    return _judge(sums, *_patch_colours(ours, theirs, mask, shifts)), to_query


def _scaling(scale: Array | tuple[float, float], offset: Array | tuple[float, float]) -> Array:
    return np.array([[scale[0], 0, offset[0]], [0, scale[1], offset[1]], [0, 0, 1]], np.float64)


def _planes(pixels: Array) -> Array:
    """The logarithms of brightness and of two opponent colours, from which the light's colour is a constant."""
    dark = 0.12 * max(30.0, max(cv2.mean(pixels)))
    logarithms = cv2.LUT(pixels, np.log(np.arange(256, dtype=np.float32) + np.float32(dark)))
    return cv2.transform(logarithms, np.array([[0.3, 0.55, 0.15], [0.7, -0.7, 0], [0.3, 0.3, -0.6]]))


def _detail(planes: Array, mask: Array) -> Array:
    """Brightness less that of the neighbourhood, which leaves out whatever lies beyond the mask."""
    brightness, inside = cv2.GaussianBlur(cv2.extractChannel(planes, 0), (3, 3), 0.8), mask + np.float32(0.01)
    return np.asarray(brightness - cv2.blur(brightness * inside, (9, 9)) / cv2.blur(inside, (9, 9)))


@compiled
def _align_cells(ours: Array, theirs: Array, mask: Array) -> tuple[Array, Array]:
    """Move each cell to where it and its neighbours correlate best.

    Returns:
        shifts: (rows, columns, 2), x and y.
        sums: (rows, columns, 5): the cell's pixels, our energy, their energy, the product, and that with no shift.
    """
    rows, columns, reach = (ours.shape[0] - 2 * _SHIFT) // _CELL, (ours.shape[1] - 2 * _SHIFT) // _CELL, 2 * _SHIFT + 1
    width, floor = columns * _CELL, np.float32(_NOISE * _CELL**2)
    products = np.zeros((rows, columns, reach * reach), np.float32)
    energies = np.zeros_like(products)
    fits = np.zeros((rows + 2, columns + 2, reach * reach), np.float32)
    sums, shifts = np.zeros((rows, columns, 5), np.float32), np.zeros((rows, columns, 2), np.int64)
    product, energy = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for row in range(rows):
        top = row * _CELL
        for y in range(top + _SHIFT, top + _SHIFT + _CELL):
            for x in range(width):
                sums[row, x // _CELL, 0] += mask[y, x + _SHIFT]
                sums[row, x // _CELL, 1] += ours[y, x + _SHIFT] ** 2
        for shift in range(reach * reach):
            down, across = shift // reach, np.uint64(shift % reach)
            # Whole rows at a time, which the compiler turns into vectors.
            for x in range(width):
                one = other = np.float32(0)
                for y in range(_CELL):
                    value = theirs[top + down + y, np.uint64(x) + across]
                    one += ours[top + _SHIFT + y, x + _SHIFT] * value
                    other += mask[top + _SHIFT + y, x + _SHIFT] * value * value
                product[x], energy[x] = one, other
            for column in range(columns):
                one = other = np.float32(0)
                for x in range(_CELL):
                    one, other = one + product[column * _CELL + x], other + energy[column * _CELL + x]
                products[row, column, shift], energies[row, column, shift] = one, other
                fits[row + 1, column + 1, shift] = one / np.sqrt((sums[row, column, 1] + floor) * (other + floor))
    for row in range(rows):
        for column in range(columns):
            best, chosen = -np.inf, 0
            for shift in range(reach * reach):
                distance = (shift // reach - _SHIFT) ** 2 + (shift % reach - _SHIFT) ** 2
                fit = fits[row + 1, column + 1, shift] - 0.03 * distance
                for near in range(9):
                    fit += fits[row + near // 3, column + near % 3, shift]
                if fit > best:
                    best, chosen = fit, shift
            shifts[row, column, 0], shifts[row, column, 1] = chosen % reach - _SHIFT, chosen // reach - _SHIFT
            sums[row, column, 2], sums[row, column, 3] = energies[row, column, chosen], products[row, column, chosen]
            sums[row, column, 4] = products[row, column, reach * reach // 2]
    return shifts, sums


@compiled
def _patch_colours(ours: Array, theirs: Array, mask: Array, shifts: Array) -> tuple[Array, Array]:
    """The (n, 2) mean chroma of each quarter of a cell that is whole, in both pictures."""
    (rows, columns), half, count = shifts.shape[:2], _CELL // 2, 0
    one, other = np.zeros((4 * rows * columns, 2), np.float32), np.zeros((4 * rows * columns, 2), np.float32)
    for row in range(2 * rows):
        for column in range(2 * columns):
            top, left = _SHIFT + row * half, _SHIFT + column * half
            right, bottom = left + half - 1, top + half - 1
            if mask[top, left] and mask[top, right] and mask[bottom, left] and mask[bottom, right]:
                across, down = shifts[row // 2, column // 2, 0], shifts[row // 2, column // 2, 1]
                for axis in range(2):
                    our_sum = their_sum = np.float32(0)
                    for y in range(top, top + half):
                        for x in range(left, left + half):
                            our_sum += ours[y, x, 1 + axis]
                            their_sum += theirs[y + down, x + across, 1 + axis]
                    one[count, axis], other[count, axis] = our_sum / half**2, their_sum / half**2
                count += 1
    return one[:count], other[:count]


def _correlations(sums: Array) -> Array:
    _, ours, theirs, product, _ = sums.reshape(-1, 5).T
    return np.asarray(product / np.sqrt((ours + _NOISE * _CELL**2) * (theirs + _NOISE * _CELL**2)))


def _correction(shifts: Array, sums: Array) -> Array:
    """The affine map that does what the shifts of the well correlated cells do."""
    rows, columns = np.indices(shifts.shape[:2]).reshape(2, -1)
    centre, weights = np.array(shifts.shape[1::-1]) / 2, _correlations(sums).clip(0) ** 3
    design = np.stack([columns + 0.5 - centre[0], rows + 0.5 - centre[1], np.ones(len(rows))], 1)
    weighted = design.T * weights
    change = np.linalg.solve(weighted @ design + np.diag([1, 1, 0.2]), weighted @ shifts.reshape(-1, 2)).T
    correction = np.eye(3)
    correction[:2, :2] += change[:, :2] / _CELL
    correction[:2, 2] = change[:, 2] - change[:, :2] @ (centre + _SHIFT / _CELL)
    return correction


def _judge(sums: Array, ours: Array, theirs: Array) -> Agreement:
    if len(ours) < 4:
        return Agreement()
    pixels, our_energy, their_energy, _, unshifted = sums.reshape(-1, 5).T
    # A cell counts if either picture has detail there.
    fits, energy = _correlations(sums), np.sqrt(our_energy * their_energy) + (our_energy + their_energy) / 4
    weights = pixels / _CELL**2 * energy / (energy + 6 * _NOISE * _CELL**2) + 1e-6
    change = theirs - ours
    light = change.mean(0)
    strays = np.hypot(*(change - light * min(1, _MOST_CAST / (math.hypot(*light) + 1e-9))).T)
    ours, theirs = ((chroma - chroma.mean(0)).ravel() for chroma in (ours, theirs))
    floor = _CHROMA_NOISE * len(ours)
    return Agreement(
        detail=float(weights @ fits / weights.sum()),
        rigid=float(unshifted.sum() / math.sqrt(our_energy.sum() * their_energy.sum() + 1e-9)),
        alike=float(weights @ ((fits - 0.5) / 0.4).clip(0, 1)),
        colour=float(ours @ theirs / math.sqrt((ours @ ours + floor) * (theirs @ theirs + floor))),
        clash=float(((strays - _CLASH) / _CLASH).clip(0, 1).mean()),
    )

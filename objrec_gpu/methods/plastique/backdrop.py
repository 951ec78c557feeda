"""Telling the object from its backdrop, by flooding the picture from its border until edges stop the flood."""

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.methods.plastique.masks import chosen, disc, filled, grown, main_pieces, rim, shrunk
from objrec_gpu.ops.jit import compiled

_DRY = 1e4
_DEPTHS = 2, 5, 10, 20, 40  # levels of contrast crossed, at which the shore is tried as the outline
_SMALLEST_HOLE = 0.003  # of the object's area
_PRINTED = 4  # the shore of the islands in a hole, over the root of its area


def inside_frames(pixels: Array) -> Array:
    """The mask of the photograph itself, without a mount, a letterbox, or the corners left by turning it."""
    photo: Array = np.ones(pixels.shape[:2], np.uint8)
    for _ in range(2):  # a mount may have a line around it
        colours = pixels[rim(photo)]
        if not len(colours):
            break
        mount = colours[_commonness(colours, 3).argmax()].astype(float)
        faint, clear = (photo & (cv2.inRange(pixels, mount - slack, mount + slack) == 0) for slack in (5, 12))
        if not clear.any():
            break
        outer, inner = _hull(faint), cv2.minAreaRect(_hull(clear))
        rectangle = cv2.fillConvexPoly(np.zeros_like(photo), np.rint(cv2.boxPoints(inner)).astype(np.int32), (1,))
        area, edge = np.count_nonzero(rectangle), clear[rim(shrunk(rectangle, 2))]
        around = np.prod(cv2.minAreaRect(outer)[1])
        spans = max(np.divide(cv2.boundingRect(outer)[:1:-1], photo.shape)) > 0.85
        is_rectangle = cv2.contourArea(outer) > 0.95 * around and area > 0.8 * around and 2 * edge.sum() > len(edge)
        if not (spans and is_rectangle and area < 0.995 * np.count_nonzero(photo)):
            break
        photo = shrunk(rectangle, 3)
    return photo


def flood(pixels: Array, strength: Array, photo: Array) -> Array:
    """The object with its holes filled, or an empty mask. Of several shores, the best is large and lies on edges."""
    ground = shrunk(photo, 2)
    border = rim(ground)
    if not border.any():
        return ground
    noise = _quantile(strength[border], 0.6)
    # A rare colour on the border is the object itself, which touches it there.
    common = _commonness(pixels[border], 20)
    depths = np.full(ground.shape, _DRY, np.float32)
    depths[border] = _DRY * (common < 0.25 * _quantile(common, 0.5))
    _spread(depths, np.where(ground, np.maximum(strength - (0.7 + 0.8 * noise), 0), np.float32(_DRY)))
    depths[depths >= _DRY] = 0
    support, best, merit = cv2.dilate(strength, disc(1)), np.zeros_like(ground), 0.0
    for depth in _DEPTHS:
        land = (depths > depth).view(np.uint8)
        if shores := cv2.findContours(land, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
            shore: Array = max(shores, key=cv2.contourArea)
            along = support[shore[:, 0, 1], shore[:, 0, 0]]
            own = float(np.mean(along / (along + 3 + 2 * noise))) ** 2 * cv2.contourArea(shore) ** 0.5
            if own > merit:
                best, merit = land, own
    return filled(main_pieces(best, 3), gap=6)


def holes(pixels: Array, solid: Array, photo: Array) -> Array:
    """The places within the object that look as the backdrop would there."""
    outside: Array = shrunk(photo, 2) & ~grown(solid, 2)
    if not outside.any():
        return outside
    seen, weight = (
        cv2.GaussianBlur(cv2.resize(image, (32, 32), interpolation=cv2.INTER_AREA), (0, 0), 4)
        for image in (cv2.copyTo(pixels, outside).astype(np.float32), outside.astype(np.float32))
    )
    expected = cv2.resize(cv2.convertScaleAbs(seen / (weight[..., None] + 1e-20)), solid.shape[::-1])
    red, green, blue = cv2.split(cv2.absdiff(cv2.blur(pixels, (3, 3)), expected))
    unlike = cv2.max(cv2.max(red, green), blue)
    contrast, noise = (_quantile(unlike[::2, ::2][part[::2, ::2] > 0], 0.75) for part in (solid, outside))
    # A hole is grown generously, but at least half of it must be very like the backdrop: a white mug is no hole.
    very_like = max(0.1 * contrast, min(0.3 * contrast, 3 + 1.5 * noise))
    like = grown(shrunk(solid & (unlike < max(very_like, min(0.35 * contrast, 50))), 1), 1)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(like, connectivity=4)
    areas, sure = boxes[:, cv2.CC_STAT_AREA], np.bincount(labels[(like > 0) & (unlike < very_like)], minlength=count)
    is_hole = (2 * sure > areas) & (areas > _SMALLEST_HOLE * np.count_nonzero(solid))
    found = chosen(labels, is_hole)
    # Nothing floats in a hole, so one with islands is a printed surface.
    islands = filled(found) & ~found
    is_hole &= np.bincount(labels[(grown(islands, 1) & found) > 0], minlength=count) < _PRINTED * np.sqrt(areas)
    return chosen(labels, is_hole)


def _hull(mask: Array) -> Array:
    return cv2.convexHull(np.concatenate(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]))


def _quantile(values: Array, share: float) -> float:
    """0 of no values, which `np.quantile` refuses."""
    place = int(share * len(values))
    return float(np.partition(values, place)[place]) if len(values) else 0.0


@compiled
def _commonness(colours: Array, slack: int) -> Array:
    """For each of (N, 3) colours, how many of a sample of them are within `slack` in every channel."""
    counts, sample = np.zeros(len(colours), np.int32), colours[::7].T.astype(np.int16).copy()
    for i, (red, green, blue) in enumerate(colours.astype(np.int16)):
        for j in range(sample.shape[1]):
            counts[i] += max(abs(sample[0, j] - red), abs(sample[1, j] - green), abs(sample[2, j] - blue)) < slack
    return counts


@compiled
def _spread(depths: Array, costs: Array) -> None:
    """Lower each depth to the cost of the cheapest way there, by sweeping down and up twice."""
    height, width = depths.shape
    for step in (1, -1, 1, -1):
        for y in range(1, height - 1) if step > 0 else range(height - 2, 0, -1):
            for x in range(1, width - 1) if step > 0 else range(width - 2, 0, -1):
                depths[y, x] = min(depths[y, x], min(depths[y - step, x], depths[y, x - step]) + costs[y, x])

"""The places at which a query and one stored image show the same thing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.core.results import Correspondence, Instance, Polygon, Preview
from objrec_gpu.images.picture import encode_jpeg
from objrec_gpu.methods.keypoints.geometry import as_xy, consensus, homography
from objrec_gpu.methods.keypoints.matching import Matches, Probes, match
from objrec_gpu.methods.keypoints.photometry import Agreement, Pixels, common_part, compare
from objrec_gpu.methods.keypoints.stored import View
from objrec_gpu.methods.polygons import corners_of, mapped

_LEAST_WEIGHT, _SEEDS, _TRIES = 0.01, 64, 4
_MATCHES = 400  # that are tried at once, or a third of the keypoints of a large picture
_BEST_FEW = 20  # matches, whose weight tells how much alike the pictures are in no particular order
_PATCH = 0.1  # of the common part. Where only so much of two photos agrees, that patch is the object
_EXPLAINED, _DRAWN_SIDE = 24, 200


@dataclass(frozen=True)
class Sighting:
    stored: Pixels
    asked: Pixels
    to_query: Array  # (3, 3), between the canvases
    part: Array  # of the stored canvas, which both outlines cover
    inliers: tuple[Array, Array, Array]  # places on the stored canvas and on the query's, and their agreement
    measures: dict[str, float]

    @cached_property
    def query_is_object(self) -> bool:
        """And the stored image is a scene, in which it may be found more than once."""
        return 2 * self.measures["of_image"] < self.measures["of_query"]

    @cached_property
    def corners(self) -> tuple[Array, Array]:
        """Of the object, on the stored canvas and on the query's. They may lie outside the scene."""
        own = (self.asked if self.query_is_object else self.stored).view
        points = self.inliers[self.query_is_object]
        is_patch = not own.is_cut_out and self.measures["spread"] < _PATCH and self.measures["detail"] < 0.45
        box = corners_of(np.concatenate([points.min(0) - 8, points.max(0) + 8])) if is_patch else own.box
        if self.query_is_object:
            return mapped(box, np.linalg.inv(self.to_query)), box
        return box, mapped(box, self.to_query)

    def instance(self) -> Instance:
        """The corners, cut to what both pictures show. The two polygons correspond point by point."""
        in_image, in_query = self.corners
        scene, polygon = (self.stored, in_image) if self.query_is_object else (self.asked, in_query)
        frame = scene.view.frame
        if (polygon < frame[0]).any() or (polygon > frame[2]).any():
            area, cut = cv2.intersectConvexConvex(polygon, frame)
            if area > 0:
                cut = cut.reshape(-1, 2)
                in_image = cut if self.query_is_object else mapped(cut, np.linalg.inv(self.to_query))
                in_query = mapped(cut, self.to_query) if self.query_is_object else cut
        return Instance(in_full_size(in_query, self.asked.view), in_full_size(in_image, self.stored.view))

    def correspondences(self) -> list[Correspondence]:
        stored, asked, agreement = self.inliers
        best = np.argsort(-agreement, kind="stable")[:_EXPLAINED]
        sides = (self.asked, asked[best]), (self.stored, stored[best])
        in_query, in_image = (in_full_size(places, pixels.view) for pixels, places in sides)
        ours, theirs = (pixels.colours_at(places) for pixels, places in sides)
        shares = (agreement[best] / agreement.sum()).tolist()
        return [Correspondence(in_query[i], in_image[i], [ours[i]], [theirs[i]], shares[i]) for i in range(len(best))]

    def aligned(self) -> tuple[Preview, Preview]:
        """The two pictures as they were compared."""
        corner, extent = self.part.min(0), np.ptp(self.part, axis=0)
        step = float(extent.max()) / _DRAWN_SIDE
        width, height = (max(1, round(side)) for side in extent / step)
        to_stored = np.array([[step, 0, corner[0]], [0, step, corner[1]], [0, 0, 1]])
        zoom = math.sqrt(cv2.contourArea(mapped(self.part, self.to_query)) / cv2.contourArea(self.part))
        asked = self.asked.warp(self.to_query @ to_stored, step * zoom, (width, height))
        stored = self.stored.warp(to_stored, step, (width, height))
        ours, theirs = (Preview(encode_jpeg(one, 85).tobytes(), width, height) for one in (asked, stored))
        return ours, theirs


def in_full_size(points: Array, view: View) -> Polygon:
    return [(x, y) for x, y in mapped(points, view.to_image).tolist()]


def unseen() -> dict[str, float]:
    """The measures of two pictures that cannot be aligned."""
    names = ("support", "in_any_order", "spread", "of_query", "of_image")
    return dict.fromkeys(names, 0.0) | Agreement()._asdict()


def sightings(query: Probes, asked: Pixels, stored: Pixels, look: Array | None = None) -> Iterator[Sighting]:
    """The best sighting, then the best of what lies outside it, and so on for as long as the caller asks.

    Args:
        look: if the probes are of another look at the query, the map from its canvas to the query's.
    """
    matches, from_look = match(query, stored.view.points, 0, _LEAST_WEIGHT), np.eye(3) if look is None else look
    room = max(_MATCHES, len(query.scales) // 3, len(stored.view.points.word) // 3)
    query_box = mapped(asked.view.box, np.linalg.inv(from_look))
    while (found := consensus(tried := matches.only(slice(room)), _SEEDS * room // _MATCHES, _TRIES)).support > 0:
        to_query = from_look @ homography(found, tried, stored.view.box, query_box)
        if (part := common_part(stored.view, asked.view, to_query)) is None:
            return
        agreement, to_query = compare(stored, asked, to_query, part)
        agree = found.agreement > 0
        inliers = as_xy(tried.stored[agree]), mapped(as_xy(tried.asked[agree]), from_look), found.agreement[agree]
        measures = {
            "support": found.support,
            "in_any_order": float(tried.weights[:_BEST_FEW].sum()),
            "spread": min(1, cv2.contourArea(cv2.convexHull(inliers[0])) / cv2.contourArea(part)),
            "of_query": min(1, cv2.contourArea(mapped(part, to_query)) / cv2.contourArea(asked.view.outline)),
            "of_image": cv2.contourArea(part) / cv2.contourArea(stored.view.outline),
        }
        sighting = Sighting(stored, asked, to_query, part, inliers, measures | agreement._asdict())
        yield sighting
        matches = _outside(matches, sighting, from_look, np.flatnonzero(agree))


def _outside(matches: Matches, sighting: Sighting, from_look: Array, used: Array) -> Matches:
    in_scene = as_xy(matches.stored) if sighting.query_is_object else mapped(as_xy(matches.asked), from_look)
    corners = sighting.corners[not sighting.query_is_object]
    edges, offsets = np.roll(corners, -1, 0) - corners, in_scene[:, None] - corners
    is_outside = (edges[:, 0] * offsets[..., 1] < edges[:, 1] * offsets[..., 0]).any(1)
    is_outside[used] = False
    return matches.only(is_outside)

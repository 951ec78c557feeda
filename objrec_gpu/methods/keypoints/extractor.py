"""From pictures to their keypoints, their outline, and a small copy of their pixels."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array, Features, Table, offsets_from
from objrec_gpu.images.picture import NOTHING, Crop, Picture, encode_jpeg, shrink
from objrec_gpu.methods.keypoints.atlas import Spots, draw_atlas
from objrec_gpu.methods.keypoints.config import PointsConfig
from objrec_gpu.methods.keypoints.description import root_sift, shipped_descriptor, tint
from objrec_gpu.methods.keypoints.detection import strongest_blobs, turned
from objrec_gpu.methods.keypoints.stored import pack
from objrec_gpu.methods.locate import foreground
from objrec_gpu.methods.polygons import corners_of
from objrec_gpu.ops.blobs.reference import scale_space
from objrec_gpu.ops.dispatch import kernel

_USUAL_AREA = 640 * 480  # larger pictures get more keypoints, in proportion
_MOST_ZOOM, _LONGEST_ZOOMED = 3, 640
_DIMMEST_WHITE = 40  # a darker picture is not stretched further, since that would only find its noise
_PIXELS_AT_ONCE = {"cpu": 0, "cuda": 32 << 20}  # of atlases. On a GPU each takes about 150 bytes
_SMALLEST_COPY = 176  # pixels along the longer side, unless the picture has fewer
_OUTLINE_SIDE = 256
_NEUTRAL, _FILLED = 40, 0.6  # between a backdrop's channels; of a picture's area


@dataclass(frozen=True)
class Canvas:
    """A picture at the size at which keypoints are sought."""

    atlas: Array
    grey: Array  # (H, W) uint8, of the atlas
    octaves: Array
    size: tuple[int, int]  # width and height
    white: float  # the level of its brightest parts
    count: int  # of keypoints to keep

    @classmethod
    def of(cls, crop: Crop, config: PointsConfig) -> Self:
        pixels = crop.pixels
        mask: Array | None = None if crop.mask is None else crop.mask * np.uint8(255)
        height, width = pixels.shape[:2]
        zoom = min(_MOST_ZOOM, config.small / math.sqrt(height * width), _LONGEST_ZOOMED / max(height, width))
        if zoom > 1:
            height, width = round(height * zoom), round(width * zoom)
            pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC)
            mask = None if mask is None else cv2.resize(mask, (width, height))
        atlas, octaves = draw_atlas(pixels, mask)
        grey, (left, top, across, down) = cv2.cvtColor(atlas, cv2.COLOR_RGBA2GRAY), octaves[1]
        levels = np.bincount(grey[top : top + down : 2, left : left + across : 2].ravel()).cumsum()
        white = max(_DIMMEST_WHITE, int(np.searchsorted(levels, 0.99 * levels[-1])))
        count = round(config.count * max(1, height * width / _USUAL_AREA))
        return cls(atlas, grey, octaves, (width, height), white, count)


def find_and_measure(canvases: Sequence[Canvas], second: float, runtime: Runtime) -> tuple[Spots, Tensor]:
    """For canvases with atlases of one shape: their keypoints, and what the descriptor is made from."""
    atlases, grey, whites, counts = (
        runtime.tensor(np.array([getattr(canvas, name) for canvas in canvases]))
        for name in ("atlas", "grey", "white", "count")
    )
    octaves, whites = runtime.tensor(canvases[0].octaves), whites.float()
    # The root gives the blobs in a shadow a chance against those in the light.
    levels = kernel(scale_space, runtime)(grey.float().div_(whites[:, None, None]).add_(0.15).sqrt_())
    spots = strongest_blobs(levels, atlases[..., 3] > 100, octaves, counts, runtime)
    spots = turned(spots, levels, octaves, second, runtime)
    parts = root_sift(spots, levels, octaves, runtime), tint(spots, atlases, octaves, whites, runtime)
    return spots, torch.cat(parts, 2)


class KeypointExtractor:
    """Yields `points`, `outlines`, `copies`, and `views`, which says where the canvas and the copy lie."""

    def __init__(self, config: PointsConfig, runtime: Runtime) -> None:
        self._config, self._runtime, self.side = config, runtime, config.side

    def extract(self, pictures: Sequence[Picture]) -> Features:
        points: dict[int, Table] = {}
        views, digests, outlines, copies = [], [], [], []
        waiting: dict[bytes, dict[int, Canvas]] = defaultdict(dict)
        for number, picture in enumerate(pictures or [NOTHING]):
            crop = picture.crop(self.side)
            canvas = Canvas.of(crop, self._config)
            outline, is_cut_out = _outline(crop)
            box, copy = self._copy(crop, outline)
            corner, far_corner = np.reshape(picture.region, (2, 2))
            zoom = np.divide(canvas.size, crop.pixels.shape[1::-1])
            views.append(
                [*corner, *(far_corner - corner) / canvas.size, *canvas.size, *(box * zoom).ravel(), is_cut_out]
            )
            outlines.append((outline * zoom).astype(np.float32))
            copies.append(copy)
            digests.append(np.frombuffer(hashlib.sha256(canvas.atlas.data).digest(), np.int64, 1))
            waiting[canvas.octaves.tobytes()][number] = canvas
            pixels = sum(one.grey.size for group in waiting.values() for one in group.values())
            if pixels >= _PIXELS_AT_ONCE[self._runtime.device.type] or number + 1 >= len(pictures):
                for group in waiting.values():
                    points.update(zip(group, self._describe(list(group.values())), strict=True))
                waiting.clear()
        canvases, sizes, boxes, flags = np.hsplit(np.array(views, np.float32), [4, 6, 10])
        tables = {
            "points": Table.concatenate([points[number] for number in range(len(points))]),
            "views": Table.one_row_each(
                canvas=canvases, size=sizes, box=boxes, is_cut_out=flags[:, 0] > 0, digest=np.concatenate(digests)
            ),
            "outlines": Table({"xy": np.concatenate(outlines)}, offsets_from([*map(len, outlines)])),
            "copies": Table({"jpeg": np.concatenate(copies)}, offsets_from([*map(len, copies)])),
        }
        return tables if pictures else {name: table.take(np.arange(0)) for name, table in tables.items()}

    def _describe(self, canvases: Sequence[Canvas]) -> Iterator[Table]:
        with self._runtime.turn, torch.inference_mode():
            spots, measures = find_and_measure(canvases, self._config.second_angle, self._runtime)
            network, zoom = shipped_descriptor(self._runtime.device), 2**spots.octave
            packed = pack(spots.xy * zoom[..., None], spots.sigma * zoom, spots.angle, network(measures), network.words)
            columns = {name: column.cpu().numpy() for name, column in packed.items()}
            counts = spots.is_real.sum(1).tolist()
        for image, count in enumerate(counts):
            order = np.argsort(columns["word"][image, :count], kind="stable")
            yield Table({name: column[image, order] for name, column in columns.items()}, np.array([0, count]))

    def _copy(self, crop: Crop, outline: Array) -> tuple[Array, Array]:
        """The outline's box, and a JPEG file of it."""
        (left, top), (right, bottom) = box = np.array([np.floor(outline.min(0)), np.ceil(outline.max(0) - 1e-6)], int)
        part = crop.pixels[top:bottom, left:right]
        scale = max(self._config.copy_scale, _SMALLEST_COPY / max(part.shape[:2]))
        return box, encode_jpeg(shrink(part, scale), self._config.copy_quality)


def _outline(crop: Crop) -> tuple[Array, bool]:
    """The convex outline of the object, and whether a mask or a backdrop gave it. If not, it is the crop's."""
    height, width = crop.pixels.shape[:2]
    scale = _OUTLINE_SIDE / max(height, width)
    mask = _cut_out(shrink(crop.pixels, scale)) if crop.mask is None else shrink(crop.mask.view(np.uint8), scale)
    if mask is None or not mask.any():
        return corners_of(np.array([0, 0, width, height])), False
    borders, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    centres = cv2.approxPolyDP(cv2.convexHull(np.concatenate(borders)), 1, closed=True).reshape(-1, 1, 2)
    corners = cv2.convexHull((centres + corners_of(np.array([0, 0, 1, 1]))).astype(np.float32).reshape(-1, 2))
    return corners.reshape(-1, 2) * (width / mask.shape[1], height / mask.shape[0]), True


def _cut_out(pixels: Array) -> Array | None:
    """A plain colour around print that nearly fills the picture is the package's own, and no backdrop."""
    if (mask := foreground(pixels, may_touch=True)) is None:
        return None
    red, green, blue, _ = cv2.mean(pixels, (mask == 0).view(np.uint8))
    is_coloured = max(red, green, blue) - min(red, green, blue) > _NEUTRAL
    return None if is_coloured and math.prod(cv2.boundingRect(mask)[2:]) > _FILLED * mask.size else mask

"""From pixels to the nodes of a graph. Edges are not stored: any two nodes give their own attributes."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array, Features, Table
from objrec_gpu.images.picture import NOTHING, Crop, Picture
from objrec_gpu.methods.arg.appearance import describe, sample_rings
from objrec_gpu.methods.arg.config import GraphConfig
from objrec_gpu.methods.arg.regions import Moments
from objrec_gpu.methods.arg.segmentation import SAMPLES, segment
from objrec_gpu.methods.locate import foreground

APPEARANCE_UNITS, TINT_UNITS, OUTLINE_UNITS = 200, 120, 40  # what 1 is stored as, in one byte

_THINNEST, _LONGEST = 0.7, 10  # a region's least standard deviation in pixels, and its greatest elongation


class NodeExtractor:
    """Yields `nodes`, best first and in full-size pixels, and `extents`: the box of what is not backdrop."""

    def __init__(self, config: GraphConfig, runtime: Runtime) -> None:
        self._config, self._runtime, self.side = config, runtime, config.side

    def extract(self, pictures: Sequence[Picture]) -> Features:
        nodes, extents = zip(*map(self._extract_one, pictures or [NOTHING]), strict=True)
        boxes = np.array(extents[: len(pictures)], np.float32).reshape(-1, 4)
        return {
            "nodes": Table.concatenate(nodes).take(np.arange(len(pictures))),
            "extents": Table.one_row_each(box=boxes),
        }

    def _extract_one(self, picture: Picture) -> tuple[Table, Array]:
        crop = picture.crop(self.side)
        pixels = np.array(crop.pixels) if crop.mask is None else np.where(crop.mask[..., None], crop.pixels, 255)
        if self._config.grey:
            pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        regions = segment(pixels, self._config, self._config.max_regions * 5 // 4)  # some will prove useless
        with self._runtime.turn, torch.inference_mode():
            moments = Moments.of(*map(self._runtime.tensor, regions))
            columns = {
                name: column.cpu().numpy() for name, column in self._describe(moments, Crop(pixels, crop.mask)).items()
            }
        corner, far_corner = np.array(picture.region, np.float32).reshape(2, 2)
        scale = (far_corner - corner) / np.array(pixels.shape[1::-1], np.float32)
        columns["centre"] = columns["centre"] * scale + corner
        columns["axes"] = columns["axes"] * scale[:, None]
        columns["area"] = columns["area"] * scale.prod()
        return Table(columns, np.array([0, len(columns["area"])])), _extent(pixels) * scale + corner

    def _describe(self, moments: Moments, crop: Crop) -> dict[str, Tensor]:
        moments = moments[self._useful(moments, crop).nonzero()[: self._config.max_regions, 0]]
        image, axes = self._runtime.tensor(crop.pixels).float(), moments.axes()
        rings = sample_rings(image.permute(2, 0, 1).contiguous(), moments.centres, axes, self._config.context)
        direction, appearance, tint = describe(rings)
        cos, sin = direction.cos(), direction.sin()
        axes = axes @ torch.stack([cos, -sin, sin, cos], 1).view(-1, 2, 2)
        invariants, outlines = moments.shape(axes)
        colours = moments.weights[:, None] @ _at(image, moments.points)
        return {
            "centre": moments.centres,
            "axes": axes,
            "area": moments.areas,
            "colour": colours[:, 0].round().byte(),
            "shape": invariants.half(),
            "outline": (outlines * OUTLINE_UNITS).round().clamp_max(255).byte(),
            "appearance": (appearance * APPEARANCE_UNITS).round().clamp(-127, 127).char(),
            "tint": (tint * TINT_UNITS).round().char(),
        }

    def _useful(self, moments: Moments, crop: Crop) -> Tensor:
        """Not a sliver, whose frame is noise; not background; and not cut by the border, which changes its shape."""
        minor, major = moments.variances()
        height, width = crop.pixels.shape[:2]
        x, y = moments.points.unbind(2)
        pixels_on_border = moments.mean((x <= 1) | (y <= 1) | (x >= width - 1) | (y >= height - 1)) * moments.areas
        useful = (minor >= _THINNEST**2) & (minor * _LONGEST**2 > major) & (pixels_on_border < moments.areas.sqrt())
        if crop.mask is not None:
            useful &= moments.mean(_at(self._runtime.tensor(crop.mask[..., None]), moments.points)[..., 0]) > 0.5
        return useful


def _at(image: Tensor, points: Tensor) -> Tensor:
    """Read (h, w, C) at (N, SAMPLES, 2) points."""
    height, width, channels = image.shape
    places = points[..., 1].long().clamp_max(height - 1) * width + points[..., 0].long().clamp_max(width - 1)
    return image.view(-1, channels).index_select(0, places.flatten()).view(-1, SAMPLES, channels)


def _extent(pixels: Array) -> Array:
    """The (2, 2) corners of the object on a plain backdrop, or else of the whole picture."""
    mask = foreground(pixels)
    x, y, width, height = (0, 0, *pixels.shape[1::-1]) if mask is None else cv2.boundingRect(mask)
    return np.array([[x, y], [x + width, y + height]])

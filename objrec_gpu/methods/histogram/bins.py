"""From pixels to a histogram of hue, saturation and value."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from objrec_gpu.core.features import Array, Features, Table
from objrec_gpu.images.picture import Crop, Picture
from objrec_gpu.methods.histogram.config import BinsConfig

WHOLE = 30_000  # what the bins of an image add up to, but for rounding
GRID = 20  # the bins of this many pixels across and down are kept, to locate the object by
_GREY = 10  # below this saturation, of 255, hue is noise


class BinsExtractor:
    """Yields one row for each image: `shares`, the `samples` on a grid, and the `region` that the grid covers."""

    def __init__(self, config: BinsConfig) -> None:
        self._config, self.side = config, config.side
        self._shape = config.hues, config.saturations, config.values
        self.count = math.prod(self._shape)  # also the bin of pixels that do not count

    def extract(self, pictures: Sequence[Picture]) -> Features:
        shares, samples = np.zeros((len(pictures), self.count), np.int16), np.zeros((len(pictures), GRID**2), np.uint16)
        for number, picture in enumerate(pictures):
            bins = self._bins(picture.crop(self.side))
            counts = np.bincount(bins.ravel(), minlength=self.count + 1)[:-1]
            shares[number] = np.rint(counts * (WHOLE / max(1, counts.sum())))
            samples[number] = cv2.resize(bins, (GRID, GRID), interpolation=cv2.INTER_NEAREST_EXACT).ravel()
        regions = np.array([picture.region for picture in pictures], np.float32).reshape(-1, 4)
        return {"histograms": Table.one_row_each(shares=shares, samples=samples, region=regions)}

    def colours(self, numbers: Array) -> Array:
        """(N, 3): the colour in the middle of each bin."""
        middles = (np.stack(np.unravel_index(np.append(numbers, 0), self._shape), 1) + 0.5) * 256 / self._shape
        return cv2.cvtColor(middles.astype(np.uint8)[None], cv2.COLOR_HSV2RGB_FULL)[0, :-1]  # OpenCV needs a pixel

    def _bins(self, crop: Crop) -> Array:
        config = self._config
        hue, saturation, value = cv2.split(cv2.cvtColor(crop.pixels, cv2.COLOR_RGB2HSV_FULL))
        bins = np.zeros(hue.shape, np.uint16)
        for channel, levels in zip((hue * (saturation >= _GREY), saturation, value), self._shape, strict=True):
            bins = bins * np.uint16(levels) + (channel * np.uint16(levels) >> 8)
        too_light = cv2.inRange(crop.pixels, np.full(3, config.lightest + 1), np.full(3, 256)) > 0
        counts = (value >= config.darkest) & ~too_light
        return np.where(counts if crop.mask is None else counts & crop.mask, bins, np.uint16(self.count))

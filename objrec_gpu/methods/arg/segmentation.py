"""From pixels to the regions that become a graph's nodes, each as a sample of its pixels."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.methods.arg.config import GraphConfig
from objrec_gpu.methods.arg.growing import grown_regions
from objrec_gpu.methods.arg.stable import stable_regions

SAMPLES = 256  # of a region's pixels, evenly spread; a smaller region gives all
_BLUR = 0.6  # pixels; without it, noise frays the regions


class Regions(NamedTuple):
    """N regions, best first."""

    points: Array  # (N, SAMPLES, 2) float32: x and y of the centres of sampled pixels
    counts: Array  # (N,) how many of the samples are used
    areas: Array  # (N,) in pixels of the image
    pitches: Array  # (N,) the side of a sampled pixel, in pixels of the image


class _Layer(NamedTuple):
    """One segmentation of the image, perhaps at a lower resolution."""

    pixels: Array
    runs: Array  # (N, 2): start and stop in `pixels`
    merits: Array
    width: int
    pitch: int


def segment(pixels: Array, config: GraphConfig, wanted: int) -> Regions:
    """Return up to `wanted` regions. With stable regions they overlap and nest."""
    layers = list((_stable_layers if config.segmentation == "stable" else _grown_layers)(pixels, config))
    merits = np.concatenate([layer.merits for layer in layers])
    best = np.argsort(-merits, kind="stable")[:wanted]
    points = np.empty((len(best), SAMPLES, 2), np.float32)
    sizes, pitches, first = np.empty(len(best), np.int64), np.empty(len(best), np.float32), 0
    for layer in layers:
        own = np.flatnonzero((first <= best) & (best < first + len(layer.runs)))
        start, stop = layer.runs[best[own] - first].T[..., None]
        steps = (np.arange(SAMPLES) + 0.5) * np.maximum(1, (stop - start) / SAMPLES)
        rows, columns = np.divmod(layer.pixels[np.minimum(start + steps.astype(int), stop - 1)], layer.width)
        points[own] = (np.stack([columns, rows], -1) + np.float32(0.5)) * layer.pitch
        sizes[own], pitches[own], first = (stop - start)[:, 0], layer.pitch, first + len(layer.runs)
    return Regions(points, sizes.clip(max=SAMPLES), (sizes * pitches**2).astype(np.float32), pitches)


def _stable_layers(pixels: Array, config: GraphConfig) -> Iterator[_Layer]:
    """Dark and light regions of the brightness, and at half the resolution of two colour differences."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    channels = [(cv2.GaussianBlur(grey, (0, 0), _BLUR), 1)]
    if not config.grey and min(grey.shape) >= 2:
        half = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        channels += [(channel, 2) for channel in cv2.split(cv2.cvtColor(half, cv2.COLOR_RGB2YCrCb))[1:]]
    for channel, pitch in channels:
        for levels in (channel, cv2.bitwise_not(channel)):
            order, regions = stable_regions(levels, config.min_area, config.growth, config.min_margin)
            areas = (regions[:, 1] - regions[:, 0]) * pitch**2
            merits = regions[:, 2] * areas**0.25  # a larger region is more likely to be found again
            yield _Layer(order, regions[:, :2], merits, levels.shape[1], pitch)


def _grown_layers(pixels: Array, config: GraphConfig) -> Iterator[_Layer]:
    if config.segmentation == "mean_shift":
        pixels = cv2.pyrMeanShiftFiltering(pixels, 4, config.merge_distance, maxLevel=0)
    order, runs = grown_regions(cv2.medianBlur(pixels, 3), config.link_distance, config.merge_distance)
    runs = runs[runs[:, 1] - runs[:, 0] >= config.min_area]
    yield _Layer(order, runs, runs[:, 1] - runs[:, 0], pixels.shape[1], 1)

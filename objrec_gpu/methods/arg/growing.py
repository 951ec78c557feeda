"""Colour region growing, the segmentation of the ARG papers."""

import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.ops.jit import compiled


def grown_regions(colours: Array, link_distance: int, merge_distance: int) -> tuple[Array, Array]:
    """Join 4-neighbours of like colour in (h, w, 3) uint8; then merge adjacent regions of like mean, closest first.

    Returns:
        pixels: every pixel's row-major number, in an order in which each region is one run.
        regions: (N, 2), each region's start and stop in `pixels`.
    """
    numbers = np.arange(colours.shape[0] * colours.shape[1]).reshape(colours.shape[:2])
    edges = np.concatenate([np.stack([a[:-1], a[1:]], -1).reshape(-1, 2) for a in (numbers, numbers.T)])
    labels = _grow(colours.reshape(-1, 3).astype(np.float64), edges, link_distance, merge_distance)
    pixels = np.argsort(labels, kind="stable")
    cuts = np.flatnonzero(np.diff(labels[pixels], prepend=-1, append=-1))
    return pixels, np.column_stack([cuts[:-1], cuts[1:]])


@compiled
def _grow(colours: Array, edges: Array, link_distance: int, merge_distance: int) -> Array:
    parents, means, areas = np.arange(len(colours)), colours.copy(), np.ones(len(colours))
    for one, other in edges:
        if _squared_gap(colours, one, other) < link_distance**2:
            _merge(parents, means, areas, _root(parents, one), _root(parents, other))
    merged = True
    while merged:  # means move as regions merge, so the borders are sorted again until none gives way
        gaps, borders, merged = np.empty(len(edges)), 0, False
        for edge in range(len(edges)):
            one, other = _root(parents, edges[edge, 0]), _root(parents, edges[edge, 1])
            if one != other:
                edges[borders, 0], edges[borders, 1], gaps[borders] = one, other, _squared_gap(means, one, other)
                borders += 1
        edges, close = edges[:borders], np.flatnonzero(gaps[:borders] < merge_distance**2)
        for edge in close[np.argsort(gaps[close], kind="mergesort")]:
            one, other = _root(parents, edges[edge, 0]), _root(parents, edges[edge, 1])
            if one != other and _squared_gap(means, one, other) < merge_distance**2:
                _merge(parents, means, areas, one, other)
                merged = True
    for pixel in range(len(parents)):
        parents[pixel] = _root(parents, pixel)
    return parents


@compiled
def _root(parents: Array, pixel: int) -> int:
    while parents[pixel] != pixel:
        parents[pixel] = parents[parents[pixel]]
        pixel = parents[pixel]
    return pixel


@compiled
def _merge(parents: Array, means: Array, areas: Array, one: int, other: int) -> None:
    if one != other:
        one, other = (one, other) if areas[one] >= areas[other] else (other, one)
        parents[other] = one
        areas[one] += areas[other]
        for channel in range(3):
            means[one, channel] += (means[other, channel] - means[one, channel]) * areas[other] / areas[one]


@compiled
def _squared_gap(colours: Array, one: int, other: int) -> float:
    total = 0.0
    for channel in range(3):
        total += (colours[one, channel] - colours[other, channel]) ** 2
    return total

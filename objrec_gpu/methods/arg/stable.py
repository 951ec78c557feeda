"""Regions that are stable across thresholds (Matas, Chum, Urban and Pajdla, BMVC 2002).

OpenCV's MSER does not say how stable a region is, and without that the best few hundred cannot be chosen.
"""

import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.ops.jit import compiled

_LEVEL, _START, _STOP, _PARENT = range(4)  # the columns of a tree's nodes
_VISITED = 256


def stable_regions(levels: Array, min_area: int, growth: float, min_margin: int) -> tuple[Array, Array]:
    """Find the dark regions of an (h, w) uint8 image.

    A region's margin is how far the threshold can rise before its area grows by the factor `growth`. Of nested
    regions within that factor, only the one with the widest margin is kept.

    Returns:
        pixels: every pixel's row-major number, in an order in which each region is one run.
        regions: (N, 3), each region's start and stop in `pixels`, and its margin.
    """
    framed = np.pad(levels.astype(np.int16), 1, constant_values=_VISITED)
    pixels, nodes = _flood(framed.ravel(), framed.shape[1])
    margins = _margins(nodes, min_area, growth)
    kept = np.flatnonzero(margins >= min_margin)
    return pixels, np.column_stack([nodes[kept, _START], nodes[kept, _STOP], margins[kept]])


@compiled
def _flood(levels: Array, width: int) -> tuple[Array, Array]:
    """Build the tree of components in one pass, by always flooding the lowest shore (Nistér and Stewénius, 2008)."""
    tops = np.zeros(_VISITED + 2, np.int32)  # the shore is a stack for each level, all in one array
    for level in levels:
        tops[level + 1] += 1
    tops = np.cumsum(tops).astype(np.int32)
    bottoms, shore = tops.copy(), np.empty(len(levels), np.int32)
    pixels, nodes = np.empty(tops[_VISITED], np.int32), np.empty((tops[_VISITED] + 1, 4), np.int32)
    rising = np.zeros(_VISITED + 2, np.int32)  # the components that are still open, lowest last
    nodes[0, _LEVEL] = _VISITED  # above all, and never closed
    pixel, level, flooded, count, depth, descended = width + 1, np.int64(levels[width + 1]), 0, 1, 0, True
    levels[pixel] = _VISITED
    while True:
        if descended:
            depth += 1
            rising[depth], nodes[count, _LEVEL], nodes[count, _START] = count, level, flooded
            count, descended = count + 1, False
        for neighbour in (pixel + 1, pixel - 1, pixel + width, pixel - width):
            height = levels[np.uint64(neighbour)]
            if height != _VISITED:
                levels[np.uint64(neighbour)] = _VISITED
                descended = height < level
                waits, at = (pixel, level) if descended else (neighbour, np.int64(height))
                shore[np.uint64(tops[np.uint64(at)])] = waits
                tops[np.uint64(at)] += 1
                if descended:
                    pixel, level = neighbour, height
                    break
        if descended:
            continue
        row = np.uint32(pixel) // np.uint32(width)
        pixels[flooded] = pixel - width + 1 - 2 * np.int64(row)  # its number without the frame
        flooded += 1
        while level < _VISITED and tops[level] == bottoms[level]:
            level += 1
        while level > nodes[rising[depth], _LEVEL]:
            closed = rising[depth]
            if level < nodes[rising[depth - 1], _LEVEL]:
                rising[depth], nodes[count, _LEVEL], nodes[count, _START] = count, level, nodes[closed, _START]
                count += 1
            else:
                depth -= 1
            nodes[closed, _STOP], nodes[closed, _PARENT] = flooded, rising[depth]
        if level == _VISITED:
            nodes[0, _START], nodes[0, _STOP], nodes[0, _PARENT] = 0, flooded, 0
            return pixels, nodes[:count]
        tops[level] -= 1
        pixel = shore[tops[level]]


@compiled
def _margins(nodes: Array, min_area: int, growth: float) -> Array:
    """Each node's margin; 0 if it is too small, covers most of the image, or loses to a node much like it."""
    areas = nodes[:, _STOP] - nodes[:, _START]
    margins, beaten = np.zeros(len(nodes), np.int32), np.zeros(len(nodes), np.bool_)
    for node in range(len(nodes)):
        if min_area <= areas[node] and growth * areas[node] < areas[0]:
            above = nodes[node, _PARENT]
            while areas[above] <= growth * areas[node]:
                above = nodes[above, _PARENT]
            margins[node] = nodes[above, _LEVEL] - nodes[node, _LEVEL]
    for node in range(len(nodes)):
        above = nodes[node, _PARENT]
        while margins[node] and areas[above] <= growth * areas[node]:
            beaten[above if margins[above] <= margins[node] else node] = True
            above = nodes[above, _PARENT]
    return margins * ~beaten

"""The published outline: the closed cycle of lines and arcs with the greatest area for its perimeter."""

import cv2
import numpy as np
import shapely

from objrec_gpu.core.features import Array
from objrec_gpu.methods.plastique.config import FigureConfig
from objrec_gpu.methods.plastique.curves import Curves
from objrec_gpu.methods.plastique.masks import diameter
from objrec_gpu.methods.plastique.rings import xy_of
from objrec_gpu.ops.jit import compiled

_SHORTEST = 8  # pixels of a contour
_MOST = 1000  # curves; those of noise would take minutes to join
_BRIDGES = 4  # from the end of a curve, to its nearest neighbours
_SMALLEST = 0.3  # of the edges' extent: a smaller cycle is a detail, and the outline did not close


def best_cycle(thin: Array, strokes: list[Array] | None, config: FigureConfig) -> tuple[Array, Curves]:
    """Return the inside of the cycle, or an empty mask, and the curves of the strokes or else of the edges."""
    size, inside = diameter(thin), np.zeros_like(thin)
    chains = [run for one in strokes for run in _visible(_dense(one), thin)] if strokes else _link(np.pad(thin, 1))
    curves = Curves.fit(chains, False, max(1.0, config.tolerance * size))
    longest = np.sort(np.argsort(-abs(curves.ends - curves.starts), kind="stable")[:_MOST])
    curves = Curves(*(column[longest] for column in curves))
    lines = np.asarray(shapely.linestrings(xy_of(curves.points())))
    network = shapely.union_all([*lines, *_bridges(curves, lines, config.gap * size)], grid_size=0.01)
    faces = shapely.get_parts(shapely.polygonize(shapely.get_parts(network)))
    if len(faces):
        cycles = shapely.get_exterior_ring(shapely.get_parts(shapely.union_all(_compact(faces))))
        best = max(cycles, key=lambda cycle: shapely.Polygon(cycle).area / cycle.length)
        if 2 * shapely.minimum_bounding_radius(best) > _SMALLEST * size:
            cv2.fillPoly(inside, [np.rint(shapely.get_coordinates(best)).astype(np.int32)], (1,))
    return inside, curves


def _dense(stroke: Array) -> Array:
    along = np.concatenate([[0], np.abs(np.diff(stroke)).cumsum()])
    return np.asarray(np.interp(np.linspace(0, along[-1], min(int(along[-1]), 10_000) + 2), along, stroke))


def _visible(points: Array, view: Array) -> list[Array]:
    """The runs of a stroke that lie in the view, which a box may have cut from the sketch."""
    inside = np.flatnonzero(((xy_of(points) >= -1) & (xy_of(points) <= view.shape[::-1])).all(1))
    return [points[run] for run in np.split(inside, np.flatnonzero(np.diff(inside) > 1) + 1) if len(run) > 1]


@compiled
def _link(edges: Array) -> list[Array]:
    """Follow 8-connected edge pixels both ways from each that is left. `edges` has an empty frame, and is used up."""
    chains, path = [], np.empty(2 * edges.size, np.complex128)
    for first_y, first_x in np.argwhere(edges):
        if not edges[first_y, first_x]:
            continue
        ends = [0, 0]
        for side, direction in enumerate((-1, 1)):
            y, x, place, goes_on = first_y, first_x, edges.size, True
            while goes_on:
                edges[y, x], path[place], ends[side], goes_on = 0, complex(x - 1, y - 1), place, False
                for down, right in ((0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, -1), (-1, 1)):
                    if edges[y + down, x + right]:
                        y, x, place, goes_on = y + down, x + right, place + direction, True
                        break
        if ends[1] - ends[0] >= _SHORTEST:
            chains.append(path[ends[0] : ends[1] + 1].copy())
    return chains


def _bridges(curves: Curves, lines: Array, gap: float) -> Array:
    """From each loose end to the nearest point of the curves around it, and a little beyond, so that they cross."""
    ends, meeting = np.unique(np.concatenate([curves.starts, curves.ends]), return_counts=True)
    loose = np.asarray(shapely.points(xy_of(ends[meeting == 1])))
    end, line = shapely.STRtree(lines).query(loose, "dwithin", gap)
    bridges = np.asarray(shapely.shortest_line(loose[end], lines[line]))
    order = np.lexsort([shapely.length(bridges), end])
    nearest = order[np.arange(len(order)) - np.searchsorted(end[order], end[order]) <= _BRIDGES]
    xy = shapely.get_coordinates(bridges[nearest]).reshape(-1, 2, 2)
    return np.asarray(shapely.linestrings(xy + 0.01 * (xy - xy[:, ::-1])))


def _compact(faces: Array) -> Array:
    """Give up outer faces for as long as that raises the ratio of area to perimeter of those that touch."""
    one, other = shapely.STRtree(faces).query(faces, "touches")
    shared = shapely.length(shapely.intersection(shapely.boundary(faces[one]), shapely.boundary(faces[other])))
    areas, perimeters = shapely.area(faces), shapely.length(faces)
    whole = max(shapely.get_parts(shapely.union_all(faces)), key=shapely.area)
    kept = shapely.contains(whole, shapely.point_on_surface(faces))
    while kept.sum() > 1:
        inner = np.bincount(one, shared * kept[other], len(faces))
        area, perimeter = areas[kept].sum(), (perimeters - inner)[kept].sum()
        ratios = kept * (area - areas) / np.maximum(perimeter + 2 * inner - perimeters, 1)
        if ratios.max() <= area / perimeter:
            break
        kept[ratios.argmax()] = False
    return np.asarray(faces[kept])

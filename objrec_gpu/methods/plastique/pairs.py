"""The published parts: each lies between two lines or arcs that face each other."""

import networkx
import numpy as np
import shapely

from objrec_gpu.core.features import Array
from objrec_gpu.methods.plastique.config import PartConfig
from objrec_gpu.methods.plastique.curves import Curves
from objrec_gpu.methods.plastique.rings import area, xy_of

_MIN_OVERLAP, _MIN_INSIDE, _MAX_TAKEN = 0.3, 0.9, 0.2
_DETOUR = 1.6  # how much longer than the gap a way along curves may be, where it closes a part
_IN_LINE = 0.2  # radians
_PARTNERS = 12  # tried for each curve


def pair_parts(rings: list[Array], outline: Curves, inner: Curves | None, config: PartConfig) -> list[Array]:
    """Return the rings of the parts, given the figure's rings, their curves, and any other curves in the picture."""
    figure = shapely.build_area(shapely.node(shapely.multilinestrings([shapely.LinearRing(xy_of(r)) for r in rings])))
    curves = outline
    if inner is not None:
        within = shapely.contains(figure.buffer(-2), shapely.linestrings(xy_of(inner.points())))
        curves = Curves(*(np.concatenate([own, more[within]]) for own, more in zip(outline, inner, strict=True)))
    points = curves.points()
    ways: networkx.Graph[complex] = networkx.Graph()
    lines = shapely.linestrings(xy_of(points))
    lengths, middles = np.asarray(shapely.length(lines)), shapely.points(xy_of(points[:, points.shape[1] // 2]))
    for start, end, along, length in zip(curves.starts, curves.ends, points, lengths, strict=True):
        ways.add_edge(start, end, weight=length, points=along)
    for start, end in _continuations(outline):
        ways.add_edge(start, end, weight=abs(end - start), points=np.array([start, end]))

    parts: list[Array] = []
    taken: shapely.geometry.base.BaseGeometry = shapely.Polygon()
    free, roomy = lengths > 0, figure.buffer(1.5)
    for curve in np.argsort(-lengths, kind="stable"):
        if not free[curve] or len(parts) == config.max_parts:
            continue
        free[curve] = False
        scores = _scores(curves, points, lengths, curve) * free
        for partner in np.argsort(-scores, kind="stable")[
            : min(_PARTNERS, np.count_nonzero(scores >= config.min_score))
        ]:
            ring = _closed(points[curve], points[partner], ways)
            part = shapely.Polygon(xy_of(ring))
            if (
                part.is_valid
                and part.area > config.min_area * figure.area
                and (part & roomy).area >= _MIN_INSIDE * part.area
                and (part & taken).area <= _MAX_TAKEN * part.area
            ):
                parts.append(ring if area(ring) > 0 else ring[::-1].copy())
                taken |= part
                free &= ~shapely.dwithin(part, middles, 1)
                break
    return parts


def _continuations(outline: Curves) -> list[tuple[complex, complex]]:
    """The gaps between curves that run on in one line, as the lower edge of a T's bar does across its stem."""
    chords, gaps = outline.ends - outline.starts, outline.starts - outline.ends[:, None]
    turns = np.maximum(*(abs(np.angle(gaps * one.conjugate())) for one in (chords, chords[:, None])))
    return [(outline.ends[i], outline.starts[j]) for i, j in np.argwhere((turns < _IN_LINE) & (gaps != 0))]


def _scores(curves: Curves, points: Array, lengths: Array, curve: int) -> Array:
    """Of each curve as the partner of one: parallel, near, of one type, of one length, and overlapping."""
    chords = curves.ends - curves.starts + 1e-9
    directions = chords / np.abs(chords)
    cosines = (directions * directions[curve].conjugate()).real
    axes = directions[curve] + np.where(cosines < 0, -directions, directions)
    mine, theirs = ((ends * axes[:, None].conjugate()).real for ends in (points[curve, [0, -1]], points[:, [0, -1]]))
    shared = np.minimum(mine.max(1), theirs.max(1)) - np.maximum(mine.min(1), theirs.min(1))
    overlap = shared / np.maximum(np.minimum(np.ptp(mine, 1), np.ptp(theirs, 1)), 1e-9)
    gaps = np.abs(points[:, :, None] - points[curve]).min(2).mean(1)
    longer, shorter = np.maximum(lengths, lengths[curve]), np.minimum(lengths, lengths[curve])
    same_type = np.where((curves.bulges == 0) == (curves.bulges[curve] == 0), 1, 0.5)
    total = 0.25 * abs(cosines) + 0.2 * np.exp(-gaps / longer) + 0.1 * same_type + 0.15 * shorter / longer
    return np.asarray((total + 0.3 * overlap) * (overlap >= _MIN_OVERLAP))


def _closed(one: Array, other: Array, ways: "networkx.Graph[complex]") -> Array:
    """Join two curves at their nearer ends: along other curves where that is no great detour, or else straight."""
    if abs(one[-1] - other[0]) + abs(other[-1] - one[0]) > abs(one[-1] - other[-1]) + abs(other[0] - one[0]):
        other = other[::-1]
    ring = []
    for side, start, end in ((one, one[-1], other[0]), (other, other[-1], one[0])):
        ring.append(side)
        path = networkx.single_source_dijkstra_path(ways, start, _DETOUR * abs(end - start)).get(end, [])
        for here, there in networkx.utils.pairwise(path):
            along = ways.edges[here, there]["points"]
            ring.append(along if along[0] == here else along[::-1])
    return np.concatenate(ring)

"""From pictures to the stored tables, which also hold enough to draw every stage."""

from collections.abc import Sequence

import cv2
import numpy as np

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array, Features, Table, offsets_from, take
from objrec_gpu.images.picture import NOTHING, Picture
from objrec_gpu.methods.plastique import rings
from objrec_gpu.methods.plastique.config import ShapeConfig
from objrec_gpu.methods.plastique.curves import Curves
from objrec_gpu.methods.plastique.cuts import cut_parts
from objrec_gpu.methods.plastique.figures import Figure, find_figures
from objrec_gpu.methods.plastique.graph import Graph
from objrec_gpu.methods.plastique.keys import SIZE_SHIFT, subgraph_keys
from objrec_gpu.methods.plastique.maps import contour_maps
from objrec_gpu.methods.plastique.masks import diameter
from objrec_gpu.methods.plastique.rings import xy_of

Rows = dict[str, dict[str, Array]]  # of one image, by table and column

_AT_ONCE = {"cpu": 2, "cuda": 64}  # pictures; more would leave a CPU's cache
_SMALLEST = 12  # pixels across; less has no shape


class ShapeExtractor:
    def __init__(self, config: ShapeConfig, runtime: Runtime) -> None:
        self._config, self._runtime = config, runtime
        self.side = config.figure.side * (2 if config.figure.rescale else 1)

    def extract(self, pictures: Sequence[Picture]) -> Features:
        if not pictures:
            return take(self.extract([NOTHING]), np.arange(0))
        images: list[Rows] = []
        step = _AT_ONCE[self._runtime.device.type]
        for start in range(0, len(pictures), step):
            figures = find_figures(pictures[start : start + step], self._config.figure, self._runtime)
            images += map(self._rows, figures, contour_maps(figures, self._runtime))
        return {name: _table([image[name] for image in images]) for name in images[0]}

    def _rows(self, figure: Figure, maps: Array) -> Rows:
        outline, graph = self._graph(figure, figure.mask)
        # Holes come and go with the view and the light, and a sketch has none: the object votes without them too.
        has_holes = self._config.soft and not np.array_equal(figure.mask, figure.solid)
        graphs = [graph, self._graph(figure, figure.solid)[1]] if has_holes else [graph]
        (keys, weights), view = subgraph_keys(graphs, self._config), figure.view
        curves = [outline, *([figure.curves] if figure.curves else [])]
        starts, ends, bulges = map(np.concatenate, zip(*curves, strict=True))
        linked = np.argwhere(np.triu(graph.connections.any(2)))
        edges = cv2.imencode(".png", figure.edges.thin, [cv2.IMWRITE_PNG_BILEVEL, 1])[1]
        return {
            "postings": {"key": keys, "weight": weights},
            "shapes": {
                "totals": np.bincount(keys >> SIZE_SHIFT, weights, 4).astype(np.int32)[None],
                "maps": maps[None],
                "is_drawing": np.array([figure.is_drawing]),
                "view": np.array([[view.origin.real, view.origin.imag, view.scale]], np.float32),
            },
            "parts": {
                "boundary": _half(xy_of(graph.boundaries[:, :-1:3])),
                "corners": _half(xy_of(np.take_along_axis(graph.boundaries, graph.corners, 1))),
                "bulges": _half(graph.bulges),
                "share": _half(graph.shares),
                "elongation": _half(graph.elongations),
                "rule": graph.rules.astype(np.uint8),
                "primitives": _half(graph.primitives),
            },
            "links": {"parts": linked.astype(np.uint8), "connections": _half(graph.connections[*linked.T])},
            "curves": {
                "ends": _half(xy_of(np.stack([starts, ends], 1))),
                "bulge": _half(bulges),
                "on_outline": np.arange(len(bulges)) < len(outline.bulges),
            },
            "edges": {"png": edges},
        }

    def _graph(self, figure: Figure, mask: Array) -> tuple[Curves, Graph]:
        mask = cv2.medianBlur(np.pad(mask, 1), 3)[1:-1, 1:-1].copy()  # or a line along the border would count double
        size = diameter(mask)
        boundaries = rings.trace(mask) if size >= _SMALLEST else []
        outline = Curves.fit(boundaries, True, self._config.figure.tolerance * size)
        return outline, Graph.of(self._parts(figure, mask, boundaries, outline, size), size, self._config)

    def _parts(self, figure: Figure, mask: Array, boundaries: list[Array], outline: Curves, size: float) -> list[Array]:
        config = self._config.parts
        if not boundaries:
            return []
        if config.segmentation == "pairs":
            from objrec_gpu.methods.plastique.pairs import pair_parts  # shapely and networkx are slow to load

            found = pair_parts(boundaries, outline, figure.curves, config)
        else:
            found = cut_parts(mask, boundaries, size, config)
        # A ring runs through the centres of pixels, which would leave a thin part without any area.
        areas = np.array([rings.area(ring) + rings.perimeter(ring) / 2 for ring in found])
        largest = np.argsort(-areas, kind="stable")[: config.max_parts]
        return [found[i] for i in largest if areas[i] >= config.min_area * areas.sum()] or boundaries[:1]


def _half(values: Array) -> Array:
    return values.astype(np.float16)


def _table(images: Sequence[dict[str, Array]]) -> Table:
    columns = {name: np.concatenate([rows[name] for rows in images]) for name in images[0]}
    return Table(columns, offsets_from([len(next(iter(rows.values()))) for rows in images]))

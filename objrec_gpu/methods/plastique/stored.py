"""One image's rows of the stored tables, as geometry and as a graph."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from objrec_gpu.core.features import Array, Features
from objrec_gpu.core.results import Polygon
from objrec_gpu.methods.plastique.curves import Curves
from objrec_gpu.methods.plastique.graph import CONNECTIONS
from objrec_gpu.methods.plastique.rings import points_of, xy_of
from objrec_gpu.methods.plastique.rules import PRIMITIVES

if TYPE_CHECKING:
    import networkx


@dataclass(frozen=True)
class Shape:
    """Points are in the pixels of the view in which the figure was found, unless a method says otherwise."""

    features: Features
    image: int

    def column(self, table: str, name: str) -> Array:
        return self.features[table].of_image(self.image, name)

    def points(self, table: str, name: str) -> Array:
        xy = self.column(table, name)
        return points_of(xy).reshape(xy.shape[:-1])

    def curves(self) -> Curves:
        starts, ends = self.points("curves", "ends").T
        return Curves(starts, ends, self.column("curves", "bulge").astype(float))

    def outline(self) -> Array:
        """(N, points) along the curves of the outline and its holes."""
        return np.asarray(self.curves().points()[self.column("curves", "on_outline")])

    def templates(self) -> Curves:
        """Four curves for each part."""
        corners, bulges = self.points("parts", "corners"), self.column("parts", "bulges").astype(float)
        return Curves(corners.ravel(), np.roll(corners, -1, 1).ravel(), bulges.ravel())

    def centres(self) -> Array:
        """The middle of each part's axis, which is on the part also if that is bent."""
        return np.asarray(self.templates().points(3)[::2, 1].reshape(-1, 2).mean(1))

    def hull(self) -> Polygon:
        """Around the object, in full-size pixels."""
        corners = self.outline().reshape(-1, 1) + np.array([1, 1j, -1, -1j]) * (0.5 + 0.5j)  # of the outermost pixels
        hull = cv2.approxPolyDP(cv2.convexHull(xy_of(corners.ravel()).astype(np.float32)), 0.7, True)
        return [(x, y) for x, y in self._full_size(points_of(hull)).tolist()]

    def to_networkx(self) -> "networkx.DiGraph[int]":
        """Parts with the fuzzy value of each primitive, and links, larger part first, with that of each connection."""
        import networkx

        graph: networkx.DiGraph[int] = networkx.DiGraph()
        columns = (self.column("parts", name).tolist() for name in ("share", "elongation", "rule", "primitives"))
        rows = zip(self._full_size(self.centres()).tolist(), *columns, strict=True)
        for part, ((x, y), share, elongation, rule, values) in enumerate(rows):
            likeliest, fuzzy = PRIMITIVES[np.argmax(values)], _named(PRIMITIVES, values)
            graph.add_node(part, x=x, y=y, share=share, elongation=elongation, rule=rule, primitive=likeliest, **fuzzy)
        links = (self.column("links", name).tolist() for name in ("parts", "connections"))
        for (one, other), values in zip(*links, strict=True):
            graph.add_edge(one, other, connection=CONNECTIONS[np.argmax(values)], **_named(CONNECTIONS, values))
        return graph

    def _full_size(self, points: Array) -> Array:
        x, y, scale = self.column("shapes", "view")[0].tolist()
        return xy_of((points + 0.5 + 0.5j) * scale + complex(x, y))


def _named(names: tuple[str, ...], values: list[float]) -> dict[str, float]:
    return {name: round(value, 3) for name, value in zip(names, values, strict=True) if value}

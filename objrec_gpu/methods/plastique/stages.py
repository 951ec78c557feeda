"""A picture of each stage, from the edges to the graph."""

import colorsys
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.core.results import Preview, Stage
from objrec_gpu.methods.plastique.curves import Curves
from objrec_gpu.methods.plastique.graph import CONNECTIONS
from objrec_gpu.methods.plastique.rings import xy_of
from objrec_gpu.methods.plastique.rules import PRIMITIVES
from objrec_gpu.methods.plastique.stored import Shape

_SIDE, _SUBPIXELS = 256, 3  # pixels; bits
_INK, _FAINT, _LINE, _ARC = (40, 40, 40), (232, 232, 232), (208, 98, 31), (30, 110, 235)  # blue, green, red
_NAMED = 5  # parts, the largest, whose primitive is written out
_HUES = [tuple(255 * c for c in colorsys.hsv_to_rgb(i * 0.382 % 1, 0.45, 0.95)) for i in range(24)]

Colour = Sequence[float]


class _Canvas:
    def __init__(self, size: tuple[int, ...]) -> None:
        self._zoom = _SIDE / max(size)
        self.pixels: Array = np.full((*(max(1, round(side * self._zoom)) for side in size), 3), 255, np.uint8)
        self._written = np.zeros(self.pixels.shape[:2], bool)

    def stroke(self, lines: Iterable[Array], colour: Colour, width: int = 1) -> None:
        cv2.polylines(self.pixels, [*map(self._fixed, lines)], False, colour, width, cv2.LINE_AA, _SUBPIXELS)

    def fill(self, polygons: Iterable[Array], colours: Iterable[Colour]) -> None:
        for polygon, colour in zip(polygons, colours, strict=False):
            cv2.fillPoly(self.pixels, [self._fixed(polygon)], colour, cv2.LINE_AA, _SUBPIXELS)

    def dots(self, points: Array, colours: Iterable[Colour], radius: int) -> None:
        for centre, colour in zip(self._fixed(points).tolist(), colours, strict=False):
            cv2.circle(self.pixels, centre, radius << _SUBPIXELS, colour, cv2.FILLED, cv2.LINE_AA, _SUBPIXELS)

    def curves(self, curves: Curves, flattest: float = 0) -> None:
        """Lines are blue and arcs orange."""
        points, is_arc = curves.points(), abs(curves.bulges) > flattest
        self.stroke(points[~is_arc], _LINE, 2)
        self.stroke(points[is_arc], _ARC, 2)
        self.dots(curves.starts, [_INK] * len(points), 2)

    def write(self, text: str, at: complex) -> None:
        """Unless it would run into an earlier text."""
        (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
        x = max(0, min(round(at.real * self._zoom - width / 2), self.pixels.shape[1] - width))
        y = max(height, round(at.imag * self._zoom + height / 3))
        place = self._written[y - height : y + 1, x : x + width]
        if not place.any():
            place[:] = True
            cv2.putText(self.pixels, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, _INK, 1, cv2.LINE_AA)

    def preview(self) -> Preview:
        jpeg = cv2.imencode(".jpg", self.pixels, [cv2.IMWRITE_JPEG_QUALITY, 70, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1]
        return Preview(jpeg.tobytes(), *self.pixels.shape[1::-1])

    def _fixed(self, points: Array) -> Array:
        return np.asarray(np.rint(xy_of(points) * self._zoom * (1 << _SUBPIXELS)), np.int32)


def draw_stages(shape: Shape, min_bulge: float) -> list[Stage]:
    if not len(shape.column("parts", "share")):
        return []
    thin = cv2.imdecode(shape.column("edges", "png"), cv2.IMREAD_COLOR)
    assert thin is not None
    names = "edges", "lines and arcs", "outline", "parts", "templates", "primitives", "graph"
    stages = {name: _Canvas(thin.shape[:2]) for name in names}
    edges, curves, outline, parts, templates, primitives, graph = stages.values()
    boundaries, centres = shape.points("parts", "boundary"), shape.centres()
    likeliest = shape.column("parts", "primitives").argmax(1).tolist()

    edges.pixels = cv2.resize(cv2.bitwise_not(thin), edges.pixels.shape[1::-1], interpolation=cv2.INTER_AREA)
    curves.curves(shape.curves())
    outline.stroke(shape.outline(), _INK, 2)
    parts.stroke(shape.outline(), _FAINT, 2)
    parts.fill(boundaries, _HUES)
    for canvas in (templates, graph):
        canvas.fill(boundaries, [_FAINT] * len(boundaries))
    templates.curves(shape.templates(), min_bulge)
    primitives.fill(shape.templates().points().reshape(len(boundaries), -1), [_HUES[kind] for kind in likeliest])
    for kind, centre in zip(likeliest[:_NAMED], centres.tolist(), strict=False):
        primitives.write(PRIMITIVES[kind], centre)
    links, kinds = centres[shape.column("links", "parts")], shape.column("links", "connections").argmax(1)
    graph.stroke(links, (150, 150, 150), 2)
    graph.dots(centres, [_HUES[kind] for kind in likeliest], 8)
    for kind, middle in zip(kinds[: _NAMED - 1].tolist(), links.mean(1).tolist(), strict=False):
        graph.write(CONNECTIONS[kind], middle)
    return [Stage(name, canvas.preview(), is_main=canvas is parts) for name, canvas in stages.items()]

"""Graphs for people: as pictures, and for networkx."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from objrec_gpu.core.results import Preview, css_colour
from objrec_gpu.methods.arg.attributes import Geometry, binary_attributes
from objrec_gpu.methods.arg.config import Config, Sigmas
from objrec_gpu.methods.arg.graphs import Graphs, Query

if TYPE_CHECKING:
    import networkx

_SIDE = 240
_SUBPIXELS = 3  # bits


def draw_regions(graphs: Graphs, image: int) -> Preview:
    """Paint each region in its mean colour, the small ones over the large."""
    corner, far_corner = graphs.extents[image].reshape(2, 2)
    scale = _SIDE / (far_corner - corner).max()
    width, height = np.ceil((far_corner - corner) * scale).astype(int).tolist()
    canvas = np.full((height, width, 3), 128, np.uint8)
    outlines = np.rint((graphs.outlines(image) - corner) * scale * (1 << _SUBPIXELS)).astype(np.int32)
    for region in np.argsort(-graphs.nodes.of_image(image, "area")):
        colour = graphs.nodes.of_image(image, "colour")[region, ::-1]
        cv2.fillPoly(canvas, [outlines[region]], colour.tolist(), cv2.LINE_AA, _SUBPIXELS)
        cv2.polylines(canvas, [outlines[region]], True, (colour * 0.75).tolist(), 1, cv2.LINE_AA, _SUBPIXELS)
    return Preview(cv2.imencode(".jpg", canvas, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes(), width, height)


def to_networkx(query: Query, config: Config) -> "networkx.DiGraph[int]":
    """Regions with their unary attributes, each joined to its nearest neighbours with the binary ones."""
    import networkx

    graph: networkx.DiGraph[int] = networkx.DiGraph()
    columns = (
        query.graphs.nodes.of_image(query.image, name).tolist() for name in ("centre", "area", "colour", "shape")
    )
    for node, ((x, y), area, colour, shape) in enumerate(zip(*columns, strict=True)):
        invariants = dict(zip(("compactness", "third_moment", "fourth_moment"), shape, strict=True))
        graph.add_node(node, x=x, y=y, area=area, colour=css_colour(colour), **invariants)

    distances = query.neighbour_distances(config.separation)
    distances, nearest = distances.topk(min(query.count, config.neighbours), 1, largest=False)
    starts, ranks = distances.isfinite().nonzero(as_tuple=True)
    ends, unscaled = nearest[starts, ranks], Sigmas(**dict.fromkeys(vars(config.sigmas), 1.0))
    one, other = (Geometry(*query.geometry[nodes].T) for nodes in (starts, ends))
    attributes = {
        name: values.tolist() for name, values in binary_attributes(one, other, unscaled, config.graph.grey).items()
    }
    for edge, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        graph.add_edge(start, end, **{name: values[edge] for name, values in attributes.items()})
    return graph

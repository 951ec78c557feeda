"""The graphs of a batch of images, ready for matching."""

import math
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array, Features, Table
from objrec_gpu.methods.arg.attributes import Geometry, geometry, unary_attributes
from objrec_gpu.methods.arg.config import Config
from objrec_gpu.methods.arg.nodes import OUTLINE_UNITS

ABSENT = -1e4  # a log likelihood that no region can have
_NODES_AT_ONCE = 1 << 15


@dataclass(frozen=True, eq=False)
class Graphs:
    """G graphs, padded to n nodes."""

    nodes: Table  # as stored, without the columns that only `unary` needed
    extents: Array  # (G, 4)
    unary: Tensor  # (G, n, D) float16
    biases: Tensor  # (G, n): -|unary|² / 2, or ABSENT for padding
    geometry: Tensor  # (G, n, 11)

    @classmethod
    def of(cls, features: Features, config: Config, runtime: Runtime) -> "Graphs":
        nodes = features["nodes"]
        width = max(int(nodes.counts.max(initial=1)), config.labels)
        present = runtime.tensor(np.arange(width) < nodes.counts[:, None])
        # In parts, because single precision for a whole segment would take several times the result's memory.
        parts = [
            nodes.take(images)
            for images in np.array_split(np.arange(len(nodes)), nodes.offsets[-1] // _NODES_AT_ONCE + 1)
        ]
        rows = [unary_attributes(part, config.sigmas, runtime).half() for part in parts]
        unary = rows[0].new_zeros(*present.shape, rows[0].shape[1])
        unary[present] = torch.cat(rows)
        biases = torch.full(present.shape, ABSENT, device=runtime.device)
        biases[present] = torch.cat([part.float().square().sum(1) / -2 for part in rows])
        padded = biases.new_tensor([0, 0, 1, 0, 0, 1, 1, 1, 0, 0, 0]).repeat(*present.shape, 1)
        padded[present] = geometry(nodes, runtime)
        kept = {name: nodes[name] for name in ("centre", "axes", "area", "colour", "shape", "outline")}
        return cls(Table(kept, nodes.offsets), features["extents"]["box"], unary, biases, padded)

    def outlines(self, image: int) -> Array:
        """The (N, points, 2) polygons of one image's regions, in its pixels. Hollows are not shown."""
        radii, axes, centres = (self.nodes.of_image(image, name) for name in ("outline", "axes", "centre"))
        angles = np.linspace(0, 2 * math.pi, radii.shape[1], endpoint=False)
        points = np.maximum(radii / OUTLINE_UNITS, 0.5)[..., None] * np.stack([np.cos(angles), np.sin(angles)], 1)
        return np.asarray(points @ axes.transpose(0, 2, 1) + centres[:, None])


@dataclass(frozen=True, eq=False)
class Query:
    """One of some graphs, with what has been found out about it."""

    graphs: Graphs
    image: int
    nodes: Table  # its own, as stored
    matchings: "WeakKeyDictionary[Graphs, dict[int, Any]]" = field(default_factory=WeakKeyDictionary)

    @property
    def count(self) -> int:
        return int(self.graphs.nodes.offsets[self.image + 1] - self.graphs.nodes.offsets[self.image])

    @property
    def chance(self) -> float:
        """The logarithm of the number of regions. The more there are, the more match by chance."""
        return math.log(self.count)

    @property
    def geometry(self) -> Tensor:
        return self.graphs.geometry[self.image, : self.count]

    def unary_fits(
        self, models: Graphs, images: Tensor | slice, asked: int | None = None, stored: int | None = None
    ) -> Tensor:
        """Minus half the squared distance of unary attributes: (regions of the query, images, their regions).

        `asked` and `stored` restrict either side to its best regions.
        """
        mine = slice(min(self.count, asked or self.count))
        theirs, biases = models.unary[images, :stored], models.biases[images, :stored]
        fits = torch.addmm(
            biases.reshape(1, -1), self.graphs.unary[self.image, mine].float(), theirs.float().flatten(0, 1).T
        )
        return fits.add_(self.graphs.biases[self.image, mine, None]).view(-1, *biases.shape)

    def neighbour_distances(self, separation: float) -> Tensor:
        """(N, N) squared distances between centres; infinite where two regions are too near to be neighbours.

        Regions found at two thresholds of one blob would otherwise vouch for each other.
        """
        regions = Geometry(*self.geometry.T)
        squared = (regions.x - regions.x[:, None]).square() + (regions.y - regions.y[:, None]).square()
        return squared.masked_fill_(
            squared <= separation**2 * torch.minimum(regions.size, regions.size[:, None]), math.inf
        )

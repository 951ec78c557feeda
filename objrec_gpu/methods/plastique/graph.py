"""The fuzzy graph of an object: its parts with their primitives, and how they are joined."""

from dataclasses import dataclass

import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.methods.plastique.config import ShapeConfig
from objrec_gpu.methods.plastique.rules import hypotheses
from objrec_gpu.methods.plastique.templates import POINTS, Template, endness
from objrec_gpu.ops.jit import compiled

CONNECTIONS = ("end-end", "end-side", "side-end", "side-side")
_WEAKEST = 0.3  # fuzzy value of a connection


@dataclass(frozen=True)
class Graph:
    """N parts, largest first."""

    boundaries: Array  # (N, POINTS + 1)
    corners: Array  # (N, 4) as in `Template`
    bulges: Array  # (N, 4)
    shares: Array  # (N,) of the area of all
    elongations: Array  # (N,)
    rules: Array  # (N,) the number of the rule that fires most
    primitives: Array  # (N, 18) fuzzy values
    connections: Array  # (N, N, 4) fuzzy values; all 0 for parts that do not touch

    @classmethod
    def of(cls, parts: list[Array], size: float, config: ShapeConfig) -> "Graph":
        templates = [Template.of(ring, config.figure.tolerance * size, config.template) for ring in parts]
        boundaries = np.array([one.boundary for one in templates], complex).reshape(-1, POINTS + 1)
        corners = np.array([one.corners for one in templates], int).reshape(-1, 4)
        bulges = np.array([one.bulges for one in templates]).reshape(-1, 4)
        areas, elongations, tapers = np.array([(t.area, t.elongation, t.taper) for t in templates]).reshape(-1, 3).T
        rules, primitives = hypotheses(bulges, tapers, corners[:, 1] == corners[:, 2], config.template, config.soft)
        connections = _connect(boundaries, corners, config.parts.contact * size)
        return cls(boundaries, corners, bulges, areas / areas.sum(), elongations, rules, primitives, connections)


@compiled
def _connect(boundaries: Array, corners: Array, contact: float) -> Array:
    """A part is joined at its end as far as the places where it touches the other lie towards the ends of its axis."""
    count = len(boundaries)
    at_end, touches = np.zeros((count, count)), np.zeros((count, count), np.bool_)
    for i in range(count):
        places = endness(boundaries[i], corners[i])
        for j in range(count):
            squared = np.full(POINTS, 1e9)
            for theirs in boundaries[j]:
                for point in range(POINTS):
                    way = boundaries[i, point] - theirs
                    squared[point] = min(squared[point], way.real**2 + way.imag**2)
            nearest = np.sqrt(squared.min())
            touches[i, j] = i != j and nearest < contact
            at_end[i, j] = min(1.0, max(0.0, (places[squared < (nearest + 2) ** 2].mean() - 0.2) / 0.2))
    values = np.zeros((count, count, 4))
    for i, j in np.argwhere(touches):
        mine, other = at_end[i, j], at_end[j, i]
        both = np.array([min(mine, other), min(mine, 1 - other), min(1 - mine, other), min(1 - mine, 1 - other)])
        both /= both.max()
        values[i, j] = both * (both >= _WEAKEST)
    return values

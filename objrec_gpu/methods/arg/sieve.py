"""Regions, as the sieve for local features reads them."""

import math
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array, Table
from objrec_gpu.methods.arg.attributes import unary_attributes
from objrec_gpu.methods.arg.config import Sigmas
from objrec_gpu.methods.codebook import nearest, shipped_codebook
from objrec_gpu.methods.point_sieve import Points, PointSieve

_CODEBOOK = Path(__file__).with_name("codebook.npz")


def looks(nodes: Table) -> Tensor:
    """(N, D): what the descriptor is projected from. The default sigmas serve every setting."""
    return unary_attributes(nodes, Sigmas(), Runtime.choose("cpu"))


def project(looks: Tensor, mean: Tensor, projection: Tensor) -> Tensor:
    return functional.normalize((looks - mean) @ projection)


def _points(nodes: Table) -> Points:
    a, b, c, d = nodes["axes"].reshape(-1, 4).T
    return Points(nodes["centre"], np.sqrt(np.abs(a * d - b * c)), np.arctan2(c - b, a + d) / (2 * math.pi))


def _describe(nodes: Table) -> tuple[Tensor, Array]:
    descriptors = project(looks(nodes), *_projection())
    return descriptors, nearest(descriptors, shipped_codebook(_CODEBOOK).coarse)


@cache
def _projection() -> tuple[Tensor, Tensor]:
    with np.load(_CODEBOOK) as arrays:
        return torch.from_numpy(arrays["mean"]).float(), torch.from_numpy(arrays["projection"]).float()


SIEVE = PointSieve("arg", "nodes", _CODEBOOK, _points, _describe)

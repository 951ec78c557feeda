"""Keypoints, as the sieve for local features reads them."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from objrec_gpu.core.features import Array, Table
from objrec_gpu.methods.codebook import NEAR_CELLS
from objrec_gpu.methods.keypoints.codes import decode
from objrec_gpu.methods.keypoints.stored import PLACE_STEPS, SIZES, Packed
from objrec_gpu.methods.point_sieve import Points, PointSieve, Probe


def _points(table: Table) -> Points:
    return Points(table["xy"] / PLACE_STEPS, SIZES[table["size"]], table["angle"] / 256)


def _describe(table: Table) -> tuple[Tensor, Array]:
    return functional.normalize(torch.from_numpy(decode(table["code"]))), table["word"]


SIEVE = PointSieve("keypoints", "points", Path(__file__).with_name("codebook.npz"), _points, _describe)


def probe(points: Packed, cells: int = NEAR_CELLS) -> Probe:
    columns = points._asdict()
    return SIEVE.probe(Table(offsets=columns.pop("offsets"), columns=columns), cells)

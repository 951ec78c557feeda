"""Histogram intersection, and localisation by backprojection."""

from dataclasses import dataclass

import numpy as np
import torch

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array, Table
from objrec_gpu.core.results import Correspondence, Evidence, Instance, Point, Polygon, Stage
from objrec_gpu.methods.confidence import Calibration
from objrec_gpu.methods.contract import FeatureSets, Lead, Verdict
from objrec_gpu.methods.histogram.bins import GRID, WHOLE, BinsExtractor
from objrec_gpu.methods.histogram.config import Config
from objrec_gpu.methods.histogram.sieve import HistogramSieve
from objrec_gpu.methods.locate import locate, places_of, to_pixels
from objrec_gpu.methods.mosaic import draw_mosaic, tiles_for

_CALIBRATION = Calibration(0.675, 0, 9.8)
_EXPLAINED = 10  # bins in the evidence for a hit
_CELLS = (np.stack(np.divmod(np.arange(GRID**2), GRID)[::-1], 1) + 0.5) / GRID  # x and y, from 0 to 1


@dataclass(frozen=True)
class Histograms:
    table: Table
    shares: torch.Tensor  # (G, bins) int16


class Histogram:
    """A score is the share of their pixels that two images have in common, by colour alone."""

    needs_colour, sieves = True, (HistogramSieve(),)

    def __init__(self, config: Config, runtime: Runtime) -> None:
        self._runtime, self._bins = runtime, BinsExtractor(config.bins)
        self.extractors = {"histogram": self._bins}

    def prepare(self, features: FeatureSets) -> Histograms:
        table = features["histogram"]["histograms"]
        return Histograms(table, self._runtime.tensor(table["shares"]))

    def queries(self, features: FeatureSets) -> list[Histograms | str]:
        batch = self.prepare(features)
        return [
            Histograms(batch.table.take(np.array([image])), batch.shares[image : image + 1])
            if shares.any()
            else "every pixel is black, white or transparent"
            for image, shares in enumerate(batch.table["shares"])
        ]

    def leads(self, query: Histograms) -> list[Lead]:
        return [Lead(self.sieves[0], {"histograms": query.table})]

    def match_floor(self, query: Histograms) -> float:
        return _CALIBRATION.even_score()

    def candidates(self, query: Histograms, gallery: Histograms, images: Array) -> tuple[Array, Array]:
        return images, _intersect(query.shares, gallery.shares)[images]  # no bound is cheaper

    def score(self, query: Histograms, gallery: Histograms, images: Array, floor: float) -> Array:
        return _intersect(query.shares, gallery.shares[self._runtime.tensor(images)])

    def verify(self, query: Histograms, gallery: Histograms, images: Array, scores: Array) -> list[Verdict]:
        verdicts = []
        for image, sure in zip(images.tolist(), _CALIBRATION.confidence(scores).tolist(), strict=True):
            common = np.minimum(query.table["shares"][0], gallery.table["shares"][image])
            in_query, in_image = _backproject(common, query.table, 0), _backproject(common, gallery.table, image)
            verdicts.append(Verdict(sure, [Instance(in_query, in_image)] if in_query and in_image else []))
        return verdicts

    def explain(self, query: Histograms, gallery: Histograms, image: int) -> Evidence:
        common = np.minimum(query.table["shares"][0], gallery.table["shares"][image])
        matches = []
        for number in np.argsort(-common, kind="stable")[:_EXPLAINED].tolist():
            in_query, in_image = _a_sample(number, query.table, 0), _a_sample(number, gallery.table, image)
            if in_query and in_image:
                colours = [*map(tuple, self._bins.colours(np.array([number])).tolist())]
                matches.append(Correspondence(in_query, in_image, colours, colours, common[number] / common.sum()))
        return Evidence(f"{np.count_nonzero(common)} colours in common", matches)

    def stages(self, features: FeatureSets) -> list[Stage]:
        table = features["histogram"]["histograms"]
        counted = np.flatnonzero(table["samples"][0] < self._bins.count)
        colours = self._bins.colours(table["samples"][0, counted])
        tiles = tiles_for(table["region"][0], GRID)
        return [Stage("colours", draw_mosaic(table["region"][0], _places(table, 0)[counted], colours[:, None], tiles))]


def _intersect(query: torch.Tensor, stored: torch.Tensor) -> Array:
    return (torch.minimum(query, stored).sum(1).double() / WHOLE).clamp_max(1).cpu().numpy()


def _places(table: Table, image: int) -> Array:
    return places_of(_CELLS, table["region"][image])


def _backproject(common: Array, table: Table, image: int) -> Polygon | None:
    """Each sample votes with the part of its colour that the other image accounts for."""
    votes = np.append(common / table["shares"][image].clip(1), 0)[table["samples"][image]]
    voters = np.flatnonzero(votes)
    return locate(_places(table, image)[voters, None], votes[voters], table["region"][image]) if len(voters) else None


def _a_sample(number: int, table: Table, image: int) -> Point | None:
    cells = np.flatnonzero(table["samples"][image] == number)
    if not len(cells):
        return None
    return tuple(to_pixels(_places(table, image)[cells[len(cells) // 2]], table["region"][image]).tolist())

"""Ranking by the vote of subgraphs, the likeness of contours, and the company that an image keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array, Features
from objrec_gpu.core.results import Evidence, Instance, Stage
from objrec_gpu.methods.confidence import Calibration
from objrec_gpu.methods.contract import FeatureSets, Lead, Reranked, Sieve, Verdict
from objrec_gpu.methods.plastique.config import Config
from objrec_gpu.methods.plastique.diffusion import diffuse
from objrec_gpu.methods.plastique.extractor import ShapeExtractor
from objrec_gpu.methods.plastique.keys import detail_classes
from objrec_gpu.methods.plastique.maps import at_every_turn, likeness
from objrec_gpu.methods.plastique.neighbourhood import Neighbourhood
from objrec_gpu.methods.plastique.sieves import ContourSieve, VoteSieve
from objrec_gpu.methods.plastique.stages import draw_stages
from objrec_gpu.methods.plastique.stored import Shape
from objrec_gpu.methods.plastique.voting import Ballot, Postings

if TYPE_CHECKING:
    import networkx


@dataclass(frozen=True)
class Gallery:
    features: Features
    postings: Postings
    maps: Tensor


@dataclass(frozen=True)
class Query:
    shape: Shape
    ballot: Ballot
    maps: Tensor  # a batch of one

    @property
    def is_drawing(self) -> bool:
        return bool(self.shape.column("shapes", "is_drawing")[0])

    @property
    def chance(self) -> float:
        """A drawing scores less than a photograph does, against right and wrong images alike."""
        return -float(self.is_drawing)


class Plastique:
    def __init__(self, config: Config, runtime: Runtime) -> None:
        self._config, self._runtime, self._calibration = config, runtime, Calibration(*config.calibration)
        self.extractors = {"plastique": ShapeExtractor(config.shape, runtime)}
        self.needs_colour, self.rerank_depth = False, config.neighbourhood
        self.sieves: tuple[Sieve] = (ContourSieve() if config.contours >= 0.5 else VoteSieve(),)

    def prepare(self, features: FeatureSets) -> Gallery:
        tables = features["plastique"]
        return Gallery(tables, Postings.of(tables["postings"]), self._runtime.tensor(tables["shapes"]["maps"]))

    def queries(self, features: FeatureSets) -> list[Query | str]:
        tables, classes = features["plastique"], detail_classes(self._config.criteria)
        own, maps = tables["postings"], self._runtime.tensor(tables["shapes"]["maps"])
        return [
            Query(
                Shape(tables, image),
                Ballot.of(own.of_image(image, "key"), own.of_image(image, "weight"), classes),
                maps[image : image + 1],
            )
            if count
            else "no shape: it shows neither an object with an outline nor strokes"
            for image, count in enumerate(own.counts.tolist())
        ]

    def leads(self, query: Query) -> list[Lead]:
        (sieve,) = self.sieves
        return [Lead(sieve, query.ballot if isinstance(sieve, VoteSieve) else at_every_turn(query.maps), 0.5)]

    def match_floor(self, query: Query) -> float:
        return self._calibration.even_score(query.chance)

    def candidates(self, query: Query, gallery: Gallery, images: Array) -> tuple[Array, Array]:
        images = images[gallery.features["postings"].counts[images] > 0]
        return images, self.score(query, gallery, images, 0) + 1e-5  # sums differ in their last bits with the batch

    def score(self, query: Query, gallery: Gallery, images: Array, floor: float) -> Array:
        share = self._config.contours
        votes = self._votes(query, gallery, images) if share < 1 else 0
        return np.asarray((1 - share) * votes + share * (self._contours(query, gallery, images) if share else 0))

    def traits(self, query: Query, gallery: Gallery, images: Array) -> list[Array]:
        return list(gallery.features["shapes"]["maps"][images])

    @torch.inference_mode()
    def rerank(self, query: Query, scores: Array, traits: Sequence[Array], images: int) -> list[Reranked]:
        maps = self._runtime.tensor(np.array(traits))
        around, closer = Neighbourhood(maps), scores
        if not query.is_drawing:  # whitening would magnify all that tells a drawing from photographs
            plain = likeness(query.maps, maps)[0].cpu().numpy()
            closer = scores + self._config.contours * (around.likeness_of(query.maps) - plain)
        return [*map(Reranked, diffuse(scores, around.between(), self._config.neighbours, closer).tolist())]

    @torch.inference_mode()
    def between(self, maps: Array) -> Array:
        """The likeness of each image's contours to each one's."""
        return Neighbourhood(self._runtime.tensor(maps)).between()

    def verify(self, query: Query, gallery: Gallery, images: Array, scores: Array) -> list[Verdict]:
        # From the two pictures alone: `scores` have been raised by their neighbours.
        confidences = self._calibration.confidence(self.score(query, gallery, images, 0), query.chance)
        asked = query.shape.hull()
        return [
            Verdict(confidence, [Instance(asked, Shape(gallery.features, image).hull())])
            for image, confidence in zip(images.tolist(), confidences.tolist(), strict=True)
        ]

    def explain(self, query: Query, gallery: Gallery, image: int) -> Evidence:
        images, stored = np.array([image]), Shape(gallery.features, image)
        parts, vote = len(stored.centres()), self._votes(query, gallery, images)[0]
        summary = f"its {parts} parts agree" if parts > 1 else "its one part agrees"
        summary += f" by {vote:.0%}"
        if self._config.contours:
            summary += f", and its contours by {self._contours(query, gallery, images)[0]:.0%}"
        return Evidence(summary, [])

    def stages(self, features: FeatureSets) -> list[Stage]:
        return draw_stages(Shape(features["plastique"], 0), self._config.shape.template.min_bulge)

    def graph(self, features: FeatureSets) -> "networkx.DiGraph[int]":
        return Shape(features["plastique"], 0).to_networkx()

    def _votes(self, query: Query, gallery: Gallery, images: Array) -> Array:
        return np.asarray(query.ballot.similarities(gallery.postings, gallery.features["shapes"]["totals"])[images])

    @torch.inference_mode()
    def _contours(self, query: Query, gallery: Gallery, images: Array) -> Array:
        if 2 * len(images) > len(gallery.maps):  # comparing all is then quicker than copying most
            return np.asarray(likeness(query.maps, gallery.maps)[0].cpu(), np.float64)[images]
        return np.asarray(likeness(query.maps, gallery.maps[self._runtime.tensor(images)])[0].cpu(), np.float64)

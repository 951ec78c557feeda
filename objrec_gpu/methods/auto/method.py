"""Cheap cues rank every image, and dear ones examine the best. `keypoints` is this with no other cue."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array, Features
from objrec_gpu.core.results import Evidence, Instance, Stage
from objrec_gpu.methods.auto.cues import Cues, Measures
from objrec_gpu.methods.auto.examination import FEW_WORDS, MANY_WORDS, Case, Examination, Suspect, Tilt, tilted
from objrec_gpu.methods.auto.fusion import Fusion
from objrec_gpu.methods.auto.rivals import settle
from objrec_gpu.methods.codebook import NEAR_CELLS
from objrec_gpu.methods.contract import Extractor, FeatureSets, Finding, Lead, Method, Reranked, Verdict
from objrec_gpu.methods.keypoints.config import Config
from objrec_gpu.methods.keypoints.drawing import draw_keypoints
from objrec_gpu.methods.keypoints.extractor import KeypointExtractor
from objrec_gpu.methods.keypoints.geometry import votes
from objrec_gpu.methods.keypoints.looks import Looks
from objrec_gpu.methods.keypoints.matching import Probes, probes
from objrec_gpu.methods.keypoints.photometry import Pixels
from objrec_gpu.methods.keypoints.sieve import SIEVE, probe
from objrec_gpu.methods.keypoints.sightings import in_full_size
from objrec_gpu.methods.keypoints.stored import Packed, View

_FEWEST_POINTS = 4
_LOCATED = 1.5  # support. With less, a match rests on the other cues, and its alignment is a guess
_CROWD, _CLEAR_LEAD = 63, 8.0  # a rank in the sieve; a factor over its score that chance reaches once in a hundred
_FURTHER_SHARE = 1 / 16  # of the candidates, for each further view
_EFFORT = 6_000_000  # cells for a point of such a view, times images: a smaller index is searched more deeply


@dataclass(frozen=True, eq=False)
class Gallery:
    features: Features
    points: Packed
    cues: dict[str, Any]


@dataclass(frozen=True)
class Query:
    view: View
    few: Probes
    many: Probes
    cues: dict[str, Any]
    tilts: list[Tilt] = field(default_factory=list)
    chances: WeakKeyDictionary[Gallery, Array] = field(default_factory=WeakKeyDictionary)


class Cascade:
    """An image that was examined scores 1 + ln(1 + odds). One that was not scores less than 1."""

    needs_colour = False

    def __init__(self, config: Config, cues: Mapping[str, Method[Any, Any]], runtime: Runtime) -> None:
        self._config, self._cues, self.fusion = config, Cues(cues), Fusion.shipped(cues)
        self.rerank_depth, self.sieves = config.depth, [SIEVE, *self._cues.sieves]
        self.extractors: dict[str, Extractor] = {"keypoints": KeypointExtractor(config.points, runtime)}
        self.extractors |= {name: one for method in cues.values() for name, one in method.extractors.items()}
        self._looks = Looks(runtime)

    def prepare(self, features: FeatureSets) -> Gallery:
        own = features["keypoints"]
        return Gallery(own, Packed.of(own["points"]), self._cues.prepare(features))

    def queries(self, features: FeatureSets) -> list[Query | str]:
        own = features["keypoints"]
        cues = self._cues.queries(features, len(own["points"]))
        return [self._query(View.of(own, image), asked) for image, asked in enumerate(cues)]

    def _query(self, view: View, cues: dict[str, Any]) -> Query | str:
        count = len(view.points.word)
        if count < _FEWEST_POINTS and not self._cues.methods:
            return f"too little texture: it has {count} keypoints. For a plain object, use method=auto"
        if count < _FEWEST_POINTS and (not cues or view.is_blank):
            return "the picture is blank or too small"
        few, many = probes(view.points, FEW_WORDS, MANY_WORDS)
        return Query(view, few, many, cues)

    def leads(self, query: Query) -> list[Lead]:
        return [Lead(SIEVE, probe(query.view.points)), *self._cues.leads(query.cues)]

    def glance(self, query: Query) -> list[Lead]:
        return [Lead(SIEVE, probe(query.view.points, NEAR_CELLS // 4)), *self._cues.leads(query.cues)]

    def is_clear(self, scores: Array) -> bool:
        return len(scores) > _CROWD and bool(scores[0] > _CLEAR_LEAD * scores[_CROWD])

    def further_leads(self, query: Query, images: int) -> list[Lead]:
        """An oblique object shares too little with the query as it is. It is scored by the view that found it."""
        cells = min(_EFFORT // images, 2 * NEAR_CELLS)
        if not self._config.second_look or not len(query.few.scales) or cells < NEAR_CELLS // 2:
            return []
        views = [tilt.few for tilt in tilted(Pixels(query.view), self._looks, query.tilts)]
        views += [query.few] if cells > NEAR_CELLS else []
        return [Lead(SIEVE, probe(view.points, cells), _FURTHER_SHARE, replace(query, few=view)) for view in views]

    def match_floor(self, query: Query) -> float:
        return _score(0)

    def candidates(self, query: Query, gallery: Gallery, images: Array) -> tuple[Array, Array]:
        chances = query.chances[gallery] = np.zeros(len(gallery.points.offsets) - 1)
        chances[images] = self.fusion.chances(self.quick_measures(query, gallery, images))
        return images, chances[images]

    def quick_measures(self, query: Query, gallery: Gallery, images: Array) -> Measures:
        measures = self._cues.measure(query.cues, gallery.cues, images, is_quick=True)
        is_identical = gallery.features["views"]["digest"][images] == query.view.digest
        return measures | {"votes": votes(query.few, gallery.points, images), "is_identical": is_identical}

    def score(self, query: Query, gallery: Gallery, images: Array, floor: float) -> Array:
        if gallery in query.chances:
            return np.asarray(query.chances[gallery][images])
        return self.fusion.chances(self.quick_measures(query, gallery, images))

    def traits(self, query: Query, gallery: Gallery, images: Array) -> list[Suspect]:
        measures = self._cues.measure(query.cues, gallery.cues, images, is_quick=False)
        return [
            Suspect(View.of(gallery.features, image), {name: float(values[i]) for name, values in measures.items()})
            for i, image in enumerate(images.tolist())
        ]

    def examine(self, query: Query, suspects: Sequence[Suspect], images: int) -> list[Case]:
        return Examination(query.view, query.many, self.fusion, images).run(
            suspects, self._config, self._looks, query.tilts
        )

    def rerank(self, query: Query, scores: Array, traits: Sequence[Suspect], images: int) -> list[Reranked]:
        cases = self.examine(query, traits, images)
        settle(cases, self.fusion)
        findings = [_finding(query.view, case, self.fusion) for case in cases]
        examined = [Reranked(_score(case.best.merit), found) for case, found in zip(cases, findings, strict=True)]
        return examined + [Reranked(score) for score in scores[len(cases) :].tolist()]

    def verify(self, query: Query, gallery: Gallery, images: Array, scores: Array) -> list[Verdict]:
        return [Verdict(0.0, []) for _ in images]

    def explain(self, query: Query, gallery: Gallery, image: int) -> Evidence:
        return Evidence("ruled out by the quick cues", [])

    def stages(self, features: FeatureSets) -> list[Stage]:
        of_cues = [stage for method in self._cues.methods.values() for stage in method.stages(features)]
        return [Stage("keypoints", draw_keypoints(View.of(features["keypoints"], 0))), *of_cues]


def _score(odds: float) -> float:
    return 1 + float(np.logaddexp(0, odds))


def _finding(asked: View, case: Case, fusion: Fusion) -> Finding:
    best, stored = case.best, case.stored.view

    def is_located() -> bool:
        return best.measures["support"] >= _LOCATED or fusion.pixels_agree(best.measures)

    def verdict() -> Verdict:
        claims = sorted((claim for claim in case.claims if claim.odds >= 0), key=lambda claim: -claim.odds) or [best]
        instances = [claim.sighting.instance() for claim in claims if claim.sighting] if is_located() else []
        if best.odds >= 0 and not instances:
            instances = [Instance(in_full_size(asked.box, asked), in_full_size(stored.box, stored))]
        return Verdict((1 + math.tanh(best.odds / 2)) / 2, instances, best.cues)

    def evidence() -> Evidence:
        summary = ", ".join(f"{name} {odds:+.1f}" for name, odds in best.cues.items())
        if best.sighting is None or not is_located():
            return Evidence(summary, [])
        return Evidence(summary, best.sighting.correspondences(), best.sighting.aligned())

    return Finding(best.odds >= 0, verdict, evidence)

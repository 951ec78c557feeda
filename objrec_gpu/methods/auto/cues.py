"""The methods that join the keypoints, each reduced to a few numbers for a pair of pictures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.methods.contract import FeatureSets, Lead, Method, Sieve, Sifts
from objrec_gpu.methods.embedding.method import Embedding

Measures = dict[str, Array]  # by name, each with a value for every image

SLOW = ("arg",)  # too slow to see every image: such a cue joins only the verdict
_SHARES = {"mns": 0.125, "histogram": 0.125, "embedding": 0.5}  # of candidates, beside those of the keypoints


@dataclass(frozen=True)
class Cues:
    methods: Mapping[str, Method[Any, Any]]

    def prepare(self, features: FeatureSets) -> dict[str, Any]:
        return {name: method.prepare(features) for name, method in self.methods.items()}

    def queries(self, features: FeatureSets, count: int) -> list[dict[str, Any]]:
        """For each image, its query for every cue that can use it."""
        queries = {name: method.queries(features) for name, method in self.methods.items()}
        return [{name: own[i] for name, own in queries.items() if not isinstance(own[i], str)} for i in range(count)]

    @property
    def sieves(self) -> list[Sieve]:
        return [sieve for method in self._sifting.values() for sieve in method.sieves]

    def leads(self, queries: dict[str, Any]) -> list[Lead]:
        asked = {name: method.leads(queries[name]) for name, method in self._sifting.items() if name in queries}
        return [lead._replace(share=_SHARES[name]) for name, leads in asked.items() for lead in leads]

    @property
    def _sifting(self) -> dict[str, Sifts]:
        return {name: one for name, one in self.methods.items() if name in _SHARES and isinstance(one, Sifts)}

    def measure(self, queries: dict[str, Any], galleries: dict[str, Any], images: Array, is_quick: bool) -> Measures:
        """With `is_quick`, for the shortlist: a method's bounds stand in for its scores."""
        measures = {}
        for name, method in self.methods.items():
            if is_quick and name in SLOW:
                continue
            query, gallery, scores = queries.get(name), galleries[name], np.zeros(len(images))
            if isinstance(method, Embedding):
                figures = [scores] * 3 if query is None else method.likeness(query, gallery, images)
                scores, measures["patches"], measures["coherent"] = figures
            elif query is not None and is_quick:
                rows, bounds = method.candidates(query, gallery, images)
                scores[np.searchsorted(images, rows)] = bounds
            elif query is not None:
                scores = method.score(query, gallery, images, 0)
            measures[name] = scores
        return measures

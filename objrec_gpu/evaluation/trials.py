"""Running every query against the stored images, and keeping a few numbers about each."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.core.results import Hit
from objrec_gpu.engine.exhaustive import Exhaustive, Scored
from objrec_gpu.engine.progress import progress_of
from objrec_gpu.engine.workers import Workers
from objrec_gpu.evaluation import metrics
from objrec_gpu.evaluation.datasets.dataset import Dataset, Sample

_BATCH = 16


class Placing(NamedTuple):
    """Where the images of the query's object came."""

    rank: float  # of the first; inf if there is none
    average_precision: float
    precisions: Array  # at metrics.RECALL_LEVELS
    in_top4: int

    @classmethod
    def of(cls, ranks: Array) -> "Placing":
        first = float(ranks.min(initial=math.inf))
        return cls(first, metrics.average_precision(ranks), metrics.precision_at(ranks), int((ranks <= 4).sum()))


NOWHERE = Placing.of(np.empty(0))


class Answer(NamedTuple):
    image: int  # its number in the Exhaustive
    path: str
    label: str
    score: float


@dataclass(frozen=True)
class Trial:
    """One query. An unusable one counts as a miss."""

    sample: Sample
    error: str | None = None
    placing: Placing = NOWHERE
    left_out: Placing | None = None  # without the query's own image, if that is stored
    # Neither of these is ever the query's own image:
    best: Answer | None = None
    own: Answer | None = None  # the best image of the query's object
    confidence: float = 0.0  # in `best`
    is_match: bool = False
    coverage: metrics.Coverage | None = None  # by `own`, if the truth has a polygon

    @property
    def among_others(self) -> Placing:
        return self.left_out or self.placing

    @property
    def is_right(self) -> bool:
        return self.best is not None and self.best.label == self.sample.label


class Examiner:
    def __init__(self, dataset: Dataset, stored: Exhaustive, threads: int | None) -> None:
        self._dataset, self.stored, self._workers = dataset, stored, Workers(threads, _BATCH)
        label_of = {sample.path: sample.label for sample in dataset.stored}
        self._labels = np.array([label_of[path] for path in stored.paths])
        self._numbers = {path: number for number, path in enumerate(stored.paths)}

    def run(self, asked: Exhaustive, skipped: dict[str, str]) -> tuple[list[Trial], float]:
        """Return a trial for each query, in the data set's order, and the seconds that each search took."""
        waiting = defaultdict(list)
        for sample in self._dataset.queries:
            waiting[sample.path].append(sample)
        trials = {(one.path, one.role): self._trial(one, why) for path, why in skipped.items() for one in waiting[path]}
        seconds, searched = 0.0, 0
        with progress_of(len(self._dataset.queries) - len(trials), "Matching", True) as advance:
            for queries in asked.as_queries():
                work = [(sample, query) for path, query in queries.items() for sample in waiting[path]]
                if not searched:
                    self._trials(work[:1])  # loads kernels and shards, off the clock
                started = time.perf_counter()
                for done in self._workers.map(self._trials, self._workers.batches(work)):
                    trials |= {(trial.sample.path, trial.sample.role): trial for trial in done}
                    advance(len(done))
                seconds, searched = seconds + time.perf_counter() - started, searched + len(work)
        return [trials[sample.path, sample.role] for sample in self._dataset.queries], seconds / max(1, searched)

    def _trials(self, work: Sequence[tuple[Sample, Any]]) -> list[Trial]:
        return [self._trial(sample, query) for sample, query in work]

    def _trial(self, sample: Sample, query: Any) -> Trial:
        itself = self._numbers.get(sample.path)
        covered = metrics.Coverage(0, 0, 0) if sample.polygon else None
        if isinstance(query, str):
            return Trial(sample, query, left_out=None if itself is None else NOWHERE, coverage=covered)
        relevant = self._labels == sample.label
        # The query's own image alone would raise the floor above the best of the others.
        scored = self.stored.rank(query, relevant if relevant.sum() > (itself is not None) else None)
        scores = scored.scores
        placing, left_out = Placing.of(metrics.ranks_of(relevant, scores)), None
        if itself is not None:
            scores[itself], relevant[itself] = -math.inf, False
            left_out = Placing.of(metrics.ranks_of(relevant, scores))
        best, own = self._answer(scores), self._answer(np.where(relevant, scores, -math.inf))
        hit = best and self.hit(query, best, scored)
        if own and sample.polygon:
            found = hit if hit and own == best else self.hit(query, own, scored)
            covered = metrics.coverage([instance.in_query for instance in found.instances], sample.polygon)
        confidence, is_match = (hit.confidence, hit.match) if hit else (0.0, False)
        return Trial(sample, None, placing, left_out, best, own, confidence, is_match, covered)

    def hit(self, query: Any, answer: Answer, scored: Scored, explain: bool = False) -> Hit:
        return replace(self.stored.hit(query, answer.image, scored, explain), label=answer.label)

    def another_of_its_label(self, sample: Sample) -> str | None:
        """The path of a stored image of the sample's object, other than the sample."""
        paths = (self.stored.paths[image] for image in np.flatnonzero(self._labels == sample.label))
        return next((path for path in paths if path != sample.path), None)

    def _answer(self, scores: Array) -> Answer | None:
        image = int(scores.argmax())
        if scores[image] == -math.inf:
            return None
        return Answer(image, self.stored.paths[image], str(self._labels[image]), float(scores[image]))

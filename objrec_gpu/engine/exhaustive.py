"""Whole rankings from stored features, for an index that nothing changes meanwhile."""

import math
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from objrec_gpu.core.features import Array, take
from objrec_gpu.core.results import Hit
from objrec_gpu.engine.index import Index
from objrec_gpu.engine.library import WholeSegment
from objrec_gpu.engine.ranking import Ranked
from objrec_gpu.methods.contract import Finding, rerank_depth
from objrec_gpu.store.catalogue import Catalogue
from objrec_gpu.store.manifest import read_manifest
from objrec_gpu.store.shards import Shards

_AT_ONCE = 256  # queries


class Scored(NamedTuple):
    scores: Array
    findings: dict[int, Finding | None]  # by the image's number


class Exhaustive:
    """Numbers the images in order of path, so a stable sort of their scores ranks as a search does."""

    def __init__(self, index: Index) -> None:
        self._shards, self._method = Shards(index.path), index.pipeline.method
        self.pipeline = index.pipeline
        manifest, self._library = read_manifest(index.path), index.searcher.library
        self._segments = manifest.segments
        self._scoring = index.searcher.scoring([WholeSegment(self._library, one) for one in self._segments], manifest)
        home = os.path.realpath(index.path)
        self._images = sorted(
            Ranked(0, entry.path(home), number, row, entry)
            for number, segment in enumerate(self._segments)
            for row, entry in enumerate(Catalogue(self._shards.read(segment.catalogue)).entries())
            if entry.alive
        )
        self.paths = [image.path for image in self._images]
        self._numbers = [np.full(segment.rows, -1) for segment in self._segments]  # of each row; -1 for a tombstone
        for number, image in enumerate(self._images):
            self._numbers[image.shelf][image.row] = number

    def as_queries(self) -> Iterator[dict[str, Any]]:
        """A few hundred images at a time, by path: as the method's queries, or the reasons why they cannot be."""
        pipeline = self.pipeline
        for segment, numbers in zip(self._segments, self._numbers, strict=True):
            alive = np.flatnonzero(numbers >= 0)
            stored = {key: self._shards.read(segment.features[key]) for key in pipeline.feature_sets}
            for rows in np.split(alive, range(_AT_ONCE, len(alive), _AT_ONCE)):
                features = {key: take(tables, rows) for key, tables in stored.items()}
                queries = self._method.queries(pipeline.by_extractor(features))
                yield {self.paths[number]: query for number, query in zip(numbers[rows], queries, strict=True)}

    def rank(self, query: Any, wanted: Array | None = None) -> Scored:
        """The score of every image. It is minus infinity for one that a search would never return.

        With a boolean `wanted`, an image that ranks below all of those may get any score that keeps it there.
        """
        scores = np.full(len(self.paths), -math.inf)
        for segment, numbers in zip(self._segments, self._numbers, strict=True):
            gallery = self._library.gallery(segment)
            rows, bounds = self._method.candidates(query, gallery, np.flatnonzero(numbers >= 0))
            scores[numbers[rows]] = bounds
        floor, returned = -math.inf, scores > -math.inf
        depth = rerank_depth(self._method)
        exact = returned & (False if wanted is None or depth else wanted)
        if exact.any():
            self._score(query, exact, floor, scores)
            floor = scores[exact].min()
        self._score(query, returned & ~exact & (scores >= floor), floor, scores)
        best = np.argsort(-scores, kind="stable")[: min(depth, returned.sum())].tolist()
        pool = [self._images[number]._replace(negated_score=-scores[number]) for number in best]
        (raised,) = self._scoring.rerank([query], [pool])
        scores[best] = [image.score for image in raised]
        return Scored(scores, {number: image.finding for number, image in zip(best, raised, strict=True)})

    def _score(self, query: Any, chosen: Array, floor: float, scores: Array) -> None:
        for segment, numbers in zip(self._segments, self._numbers, strict=True):
            if len(rows := np.flatnonzero(chosen[numbers] & (numbers >= 0))):
                scores[numbers[rows]] = self._method.score(query, self._library.gallery(segment), rows, floor)

    def hit(self, query: Any, number: int, scored: Scored, explain: bool = False) -> Hit:
        image = self._images[number]._replace(
            negated_score=-float(scored.scores[number]), finding=scored.findings.get(number)
        )
        return self._scoring.hits([query], [[image]], explain)[0][image.shelf, image.row]

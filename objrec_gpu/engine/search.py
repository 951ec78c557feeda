"""Exact top-k search over the segments of an index."""

import math
import os
import shlex
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cachetools
import numpy as np

from objrec_gpu.core.errors import LackingFeaturesError
from objrec_gpu.core.results import Hit, Preview
from objrec_gpu.engine.pipeline import Pipeline
from objrec_gpu.engine.ranking import Ranked, Ranking
from objrec_gpu.engine.routing import shape_settings
from objrec_gpu.engine.thumbnails import THUMBNAILS
from objrec_gpu.methods.contract import Reranks, rerank_depth
from objrec_gpu.store.catalogue import Catalogue
from objrec_gpu.store.manifest import Manifest, Segment, on_one_version, read_manifest
from objrec_gpu.store.shards import Shards

_FIRST_ROUND, _GROWTH = 8, 4  # images scored at once: few at first, to raise the floor cheaply
_UNPACKED = 3  # bytes in memory for each byte of a shard, roughly
_SMALL = 10_000  # images. A search of more spends its time in kernels, which threads share well

Mapper = Callable[[Callable[[int], None], Sequence[int]], Iterable[None]]


@dataclass(frozen=True)
class Wish:
    top: int | str
    by_label: bool
    explain: bool

    @property
    def size(self) -> int | None:
        return None if isinstance(self.top, str) else self.top


@dataclass(frozen=True)
class Loaded:
    catalogue: Catalogue
    gallery: Any
    size: int  # in bytes


class Searcher:
    """Shared by threads. Segments are loaded as needed and kept as far as the cache allows."""

    def __init__(self, index: Path, pipeline: Pipeline, cache_mb: int) -> None:
        self._index, self._home, self._shards = index, os.path.realpath(index), Shards(index)
        self.pipeline, self._method = pipeline, pipeline.method
        # Every search walks all segments in turn, so evicting the oldest would always evict the next one needed.
        self._cache = cachetools.RRCache[Any, Loaded](cache_mb << 20, getsizeof=lambda loaded: loaded.size)
        self._loading = threading.Condition()
        self.load = cachetools.cached(self._cache, self._cache_key, condition=self._loading)(self._load)
        self._checked: Manifest | None = None
        self._for_sketches: Searcher | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process starts with an empty cache."""
        return Searcher, (self._index, self.pipeline, int(self._cache.maxsize) >> 20)

    def for_sketches(self) -> "Searcher":
        """The searcher to which the method hands a sketch.

        Raises:
            LackingFeaturesError: if the index has no shape features.
        """
        manifest, runtime = read_manifest(self._index), self.pipeline.runtime
        if not self._for_sketches or manifest.images_without(self._for_sketches.pipeline.feature_sets):
            shapes, fused = (
                Searcher(self._index, Pipeline(settings, runtime), int(self._cache.maxsize) >> 20)
                for settings in shape_settings(self.pipeline.settings, manifest)
            )
            shapes.require_features(manifest)
            self._for_sketches = fused
        return self._for_sketches

    def is_small(self) -> bool:
        """Whether the features are few enough for several processes to hold them."""
        return read_manifest(self._index).images <= _SMALL

    def require_features(self, manifest: Manifest) -> None:
        """Refuse a commit that lacks the method's features, and forget the segments that it no longer has."""
        if manifest is not self._checked:
            if manifest.images_without(self.pipeline.feature_sets):
                raise LackingFeaturesError(self._what_is_lacking(manifest))
            with self._loading:
                for stale in set(self._cache) - {self._cache_key(one) for one in manifest.segments if one.images}:
                    del self._cache[stale]
            self._checked = manifest

    def search(self, queries: Sequence[Any], wish: Wish, spread: Mapper = map) -> list[list[Hit]]:
        """Rank for several queries in one pass over one version of the index. `spread` maps over its segments."""
        return on_one_version(self._index, lambda manifest: self._search(manifest, queries, wish, spread))

    def _search(self, manifest: Manifest, queries: Sequence[Any], wish: Wish, spread: Mapper) -> list[list[Hit]]:
        self.require_features(manifest)
        segments = [segment for segment in manifest.segments if segment.images]
        rankings = self._rankings(segments, queries, wish, spread, rerank_depth(self._method))
        answers: list[list[Hit]] = [[] for _ in queries]
        for segment, gallery, asker, images in self._by_segment([ranking.best() for ranking in rankings], segments):
            answers[asker] += self.hits(queries[asker], images, segment, gallery, wish.explain)
        return [
            sorted((hit for hit in hits if wish.size or hit.match), key=lambda hit: (-hit.score, hit.path))
            for hits in answers
        ]

    def _rankings(
        self, segments: Sequence[Segment], queries: Sequence[Any], wish: Wish, spread: Mapper, depth: int
    ) -> list[Ranking]:
        floors = [self._method.match_floor(query) for query in queries]
        rankings = [Ranking(wish.size, -math.inf if wish.size else floor, wish.by_label) for floor in floors]
        pools = [Ranking(depth, -math.inf, by_label=False) for _ in queries]

        def visit(number: int) -> None:
            loaded = self.load(segments[number])
            for query, ranking, pool in zip(queries, rankings, pools, strict=True):
                self._rank(query, [ranking, pool] if depth else [ranking], number, loaded)

        list(spread(visit, range(len(segments) if queries else 0)))
        unfinished = []
        for asker, raised in enumerate(self.rerank(queries, [pool.best() for pool in pools], segments)):
            rankings[asker].offer(raised)
            has_room = wish.size is None or sum(one.is_found for one in rankings[asker].best()) < wish.size
            if has_room and any(one.is_found for one in raised[depth * 3 // 4 :]):
                unfinished.append(asker)
        if unfinished and depth < sum(segment.images for segment in segments):
            again = self._rankings(segments, [queries[asker] for asker in unfinished], wish, spread, depth * _GROWTH)
            for asker, ranking in zip(unfinished, again, strict=True):
                rankings[asker] = ranking
        return rankings

    def rerank(
        self, queries: Sequence[Any], pools: list[list[Ranked]], segments: Sequence[Segment]
    ) -> Iterator[list[Ranked]]:
        """Give the best images of each query, best first, their final scores."""
        if not isinstance(method := self._method, Reranks):
            yield from pools
            return
        traits: list[dict[str, Any]] = [{} for _ in pools]
        for _, gallery, asker, images in self._by_segment(pools, segments):
            rows = method.traits(queries[asker], gallery, np.array([image.row for image in images]))
            traits[asker].update(zip((image.path for image in images), rows, strict=True))
        stored = sum(segment.images for segment in segments)
        for query, pool, known in zip(queries, pools, traits, strict=True):
            scores = -np.array([image.negated_score for image in pool])
            raised = method.rerank(query, scores, [known.pop(image.path) for image in pool], stored) if pool else []
            yield [
                one._replace(negated_score=-new.score, finding=new.finding)
                for one, new in zip(pool, raised, strict=True)
            ]

    def _by_segment(
        self, rankings: list[list[Ranked]], segments: Sequence[Segment]
    ) -> Iterator[tuple[Segment, Any, int, list[Ranked]]]:
        """Each segment with its gallery, a query's number and its images. One that is not cached is read only once."""
        groups: dict[int, dict[int, list[Ranked]]] = defaultdict(lambda: defaultdict(list))
        for asker, ranking in enumerate(rankings):
            for image in ranking:
                groups[image.segment][asker].append(image)
        for number, by_asker in groups.items():
            gallery = self.load(segments[number]).gallery
            for asker, images in by_asker.items():
                yield segments[number], gallery, asker, images

    def _rank(self, query: Any, rankings: list[Ranking], segment: int, loaded: Loaded) -> None:
        """Score images in order of their bound, until no bound reaches the floor of any ranking."""
        rows, bounds = self._method.candidates(query, loaded.gallery, np.flatnonzero(loaded.catalogue.alive))
        floor = min(ranking.floor for ranking in rankings)
        waiting = np.flatnonzero(bounds >= floor)
        waiting = waiting[np.argsort(-bounds[waiting])]
        count = max(_FIRST_ROUND, *(ranking.size or len(waiting) for ranking in rankings))
        while len(waiting):
            batch = rows[waiting[:count]]
            scores = self._method.score(query, loaded.gallery, batch, floor)
            good = np.flatnonzero(scores >= floor)
            if len(good):
                found = zip(
                    scores[good].tolist(), batch[good].tolist(), loaded.catalogue.entries(batch[good]), strict=True
                )
                images = [Ranked(-score, one.path(self._home), segment, row, one) for score, row, one in found]
                for ranking in rankings:
                    ranking.offer(images)
            waiting, count, floor = waiting[count:], count * _GROWTH, min(ranking.floor for ranking in rankings)
            waiting = waiting[bounds[waiting] >= floor]

    def hits(self, query: Any, images: list[Ranked], segment: Segment, gallery: Any, explain: bool) -> list[Hit]:
        scores = [-image.negated_score for image in images]
        verdicts = self._method.verify(query, gallery, np.array([image.row for image in images]), np.array(scores))
        hits = []
        for image, score, verdict in zip(images, scores, verdicts, strict=True):
            verdict, evidence = image.finding.verdict() if image.finding else verdict, None
            if explain:
                evidence = (
                    image.finding.evidence() if image.finding else self._method.explain(query, gallery, image.row)
                )
            hits.append(
                Hit(
                    path=image.path,
                    label=image.entry.label,
                    score=score,
                    match=verdict.confidence >= 0.5,
                    confidence=verdict.confidence,
                    instances=verdict.instances,
                    evidence=evidence,
                    preview=self._preview(segment, image) if explain else None,
                    cues=dict(verdict.cues),
                )
            )
        return hits

    def _preview(self, segment: Segment, image: Ranked) -> Preview | None:
        if THUMBNAILS not in segment.features:  # damaged, and not rebuilt yet
            return None
        jpeg = self._shards.read_one(segment.features[THUMBNAILS], THUMBNAILS, "jpeg", image.row)
        return Preview(jpeg.tobytes(), image.entry.width, image.entry.height)

    def _cache_key(self, segment: Segment) -> tuple[str, ...]:
        return segment.catalogue, *(segment.features[key] for key in self.pipeline.feature_sets)

    def _load(self, segment: Segment) -> Loaded:
        features = {key: self._shards.read(segment.features[key]) for key in self.pipeline.feature_sets}
        return Loaded(
            Catalogue(self._shards.read(segment.catalogue)),
            self._method.prepare(self.pipeline.by_extractor(features)),
            _UNPACKED * sum(map(self._shards.size, self._cache_key(segment))),
        )

    def _what_is_lacking(self, manifest: Manifest) -> str:
        name, stored = self.pipeline.name, manifest.methods.get(self.pipeline.name)
        wanted = {key: value for values in self.pipeline.feature_sets.values() for key, value in values.items()}
        differences = {
            key: value for key, value in wanted.items() if stored and stored.settings.get(key, value) != value
        }
        overrides = [f"method.{key}={'null' if value is None else value}" for key, value in differences.items()]
        problem = (
            f"lacks the features of method={name} for {manifest.images_without(self.pipeline.feature_sets):,} images"
        )
        if stored and differences:
            had = ", ".join(f"method.{key}={stored.settings[key]}" for key in differences)
            problem = f"was built with {had}, and this query asks for {', '.join(overrides)}"
        command = shlex.join(["objrec", "index", str(self._index), f"method={name}", *overrides])
        return f"{self._index} {problem}. Add those features with: {command}"

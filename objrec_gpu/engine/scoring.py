"""Exact top-k search over some shelves of stored images."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.core.results import Hit
from objrec_gpu.engine.library import Library, Shelf
from objrec_gpu.engine.nomination import Mapper
from objrec_gpu.engine.ranking import Ranked, Ranking, Wish
from objrec_gpu.methods.contract import Method, Reranks, rerank_depth

GROWTH = 4
_FIRST_ROUND = 8  # images scored at once: few at first, to raise the floor cheaply


@dataclass(frozen=True)
class Scoring:
    method: Method[Any, Any]
    library: Library
    shelves: Sequence[Shelf]
    stored: int  # images in the whole index

    def best(self, queries: Sequence[Any], wish: Wish, spread: Mapper) -> list[list[Ranked]]:
        """Rank for several queries in one pass. `spread` maps over the shelves."""
        return [ranking.best() for ranking in self._rankings(queries, wish, spread, rerank_depth(self.method))]

    def hits(
        self, queries: Sequence[Any], rankings: list[list[Ranked]], explain: bool
    ) -> list[dict[tuple[int, int], Hit]]:
        """Verify each query's images. A hit is filed under its shelf and row."""
        answers: list[dict[tuple[int, int], Hit]] = [{} for _ in queries]
        for gallery, asker, images in self._by_shelf(rankings):
            rows, scores = np.array([image.row for image in images]), np.array([image.score for image in images])
            for image, verdict in zip(images, self.method.verify(queries[asker], gallery, rows, scores), strict=True):
                finding, evidence, preview, stages = image.finding, None, None, []
                verdict = finding.verdict() if finding else verdict
                if explain:
                    evidence = (
                        finding.evidence() if finding else self.method.explain(queries[asker], gallery, image.row)
                    )
                    spot = self.shelves[image.shelf].spot(image.row)
                    preview, stages = self.library.preview(spot, image.entry), self.library.stages(spot)
                answers[asker][image.shelf, image.row] = Hit(
                    path=image.path,
                    label=image.entry.label,
                    score=image.score,
                    match=verdict.confidence >= 0.5,
                    confidence=verdict.confidence,
                    instances=verdict.instances,
                    evidence=evidence,
                    preview=preview,
                    cues=dict(verdict.cues),
                    stages=stages,
                )
        return answers

    def rerank(self, queries: Sequence[Any], pools: list[list[Ranked]]) -> Iterator[list[Ranked]]:
        """Give the best images of each query, best first, their final scores."""
        if not isinstance(method := self.method, Reranks):
            yield from pools
            return
        traits: list[dict[str, Any]] = [{} for _ in pools]
        for gallery, asker, images in self._by_shelf(pools):
            rows = method.traits(queries[asker], gallery, np.array([image.row for image in images]))
            traits[asker].update(zip((image.path for image in images), rows, strict=True))
        for query, pool, known in zip(queries, pools, traits, strict=True):
            scores, own = np.array([image.score for image in pool]), [known.pop(image.path) for image in pool]
            raised = method.rerank(query, scores, own, self.stored) if pool else []
            yield [
                one._replace(negated_score=-new.score, finding=new.finding)
                for one, new in zip(pool, raised, strict=True)
            ]

    def _rankings(self, queries: Sequence[Any], wish: Wish, spread: Mapper, depth: int) -> list[Ranking]:
        floors = [self.method.match_floor(query) for query in queries]
        rankings = [Ranking(wish.size, -math.inf if wish.size else floor, wish.by_label) for floor in floors]
        pools = [Ranking(depth, -math.inf, by_label=False) for _ in queries]

        def visit(shelf: int) -> None:
            gallery, living = self.shelves[shelf].gallery(), self.shelves[shelf].living()
            for query, ranking, pool in zip(queries, rankings, pools, strict=True):
                asked = self.shelves[shelf].query or query
                candidates = self.method.candidates(asked, gallery, living)
                self._rank(asked, [ranking, pool] if depth else [ranking], shelf, gallery, *candidates)

        list(spread(visit, range(len(self.shelves) if queries else 0)))
        unfinished = []
        for asker, raised in enumerate(self.rerank(queries, [pool.best() for pool in pools])):
            rankings[asker].offer(raised)
            has_room = wish.size is None or sum(one.is_found for one in rankings[asker].best()) < wish.size
            if has_room and any(one.is_found for one in raised[depth * 3 // 4 :]):
                unfinished.append(asker)
        if unfinished and depth < sum(shelf.images for shelf in self.shelves):
            again = self._rankings([queries[asker] for asker in unfinished], wish, spread, depth * GROWTH)
            for asker, ranking in zip(unfinished, again, strict=True):
                rankings[asker] = ranking
        return rankings

    def _rank(self, query: Any, rankings: list[Ranking], shelf: int, gallery: Any, rows: Array, bounds: Array) -> None:
        """Score images in order of their bound, until no bound reaches the floor of any ranking."""
        floor, home = min(ranking.floor for ranking in rankings), self.library.home
        waiting = np.flatnonzero(bounds >= floor)
        waiting = waiting[np.argsort(-bounds[waiting])]
        count = max(_FIRST_ROUND, *(ranking.size or len(waiting) for ranking in rankings))
        while len(waiting):
            batch = rows[waiting[:count]]
            scores = self.method.score(query, gallery, batch, floor)
            good = np.flatnonzero(scores >= floor)
            if len(good):
                entries = self.shelves[shelf].entries(batch[good])
                found = zip(scores[good].tolist(), batch[good].tolist(), entries, strict=True)
                images = [Ranked(-score, one.path(home), shelf, row, one) for score, row, one in found]
                for ranking in rankings:
                    ranking.offer(images)
            waiting, count, floor = waiting[count:], count * GROWTH, min(ranking.floor for ranking in rankings)
            waiting = waiting[bounds[waiting] >= floor]

    def _by_shelf(self, rankings: list[list[Ranked]]) -> Iterator[tuple[Any, int, list[Ranked]]]:
        """Each gallery, with a query's number and its images there. One that is not cached is read only once."""
        groups: dict[int, dict[int, list[Ranked]]] = defaultdict(lambda: defaultdict(list))
        for asker, ranking in enumerate(rankings):
            for image in ranking:
                groups[image.shelf][asker].append(image)
        for shelf, by_asker in groups.items():
            gallery = self.shelves[shelf].gallery()
            for asker, images in by_asker.items():
                yield gallery, asker, images

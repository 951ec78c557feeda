"""From query images to results, a batch at a time."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import torch

from objrec_gpu.core.errors import ImageError, LackingFeaturesError, ObjrecError, naming
from objrec_gpu.core.features import take
from objrec_gpu.core.results import Hit, Preview, Result
from objrec_gpu.engine.nomination import Mapper
from objrec_gpu.engine.pipeline import Pipeline, in_bounded_groups
from objrec_gpu.engine.ranking import Wish
from objrec_gpu.engine.routing import goes_to_shapes, is_vector_sketch
from objrec_gpu.engine.search import Searcher
from objrec_gpu.engine.sources import as_list, image_files, is_path
from objrec_gpu.images.archives import Located, try_to_locate
from objrec_gpu.images.decode import Selection, load
from objrec_gpu.images.picture import Picture
from objrec_gpu.methods.contract import FeatureSets

_PREVIEW_SIDE, _CROWDED_SIDE = 320, 640
_ROUND = 1024  # queries that are taken from an iterator at a time
_TAKEN_FOR_A_DRAWING = "the query matches nothing as a picture and looks like a drawing, so these hits are by shape"


@dataclass(frozen=True)
class Asked:
    """A query with a name and a selection of its own."""

    name: str  # in results
    source: Any
    selection: Selection


def name_queries(images: Any, selection: Selection) -> Iterable[list[Asked]]:
    """Expand folders, tar files and lists, in rounds. Only an iterator has several, and is read one at a time."""
    if not isinstance(images, Iterator):
        return [_named(enumerate(as_list(images)), selection)]
    numbered = enumerate(images)
    return (_named(part, selection) for part in iter(lambda: [*islice(numbered, _ROUND)], []))


def _named(numbered: Iterable[tuple[int, Any]], selection: Selection) -> list[Asked]:
    """A picture in memory is named by its position. A `Located` is taken as it is, even if its file is missing."""
    queries: list[Asked] = []
    for position, source in numbered:
        if is_path(source):
            files = [source.path] if isinstance(source, Located) else image_files(os.fspath(source))
            queries += [Asked(file, file, selection) for file in files]
        else:
            queries.append(source if isinstance(source, Asked) else Asked(f"<image {position}>", source, selection))
    return queries


def answer(rounds: Iterable[list[Asked]], wish: Wish, searcher: Searcher) -> Iterator[Result]:
    """Yield a result for each query, in order. If there is only one, a file that cannot be decoded raises."""
    pipeline, workers = searcher.pipeline, searcher.pipeline.workers
    for number, queries in enumerate(rounds):
        batches = workers.batches(queries)
        # Threads take batches, or else the parts of the index.
        spread = workers.map if len(batches) == 1 else map
        job = _Answering(wish, searcher, spread, raises=len(queries) == 1 and not number)
        # A process would get a copy of every picture that is not a file, and hold all features that it visits.
        is_light = len(batches) > 1 and all(is_path(one.source) for one in queries) and searcher.is_light()
        if is_light or pipeline.goes_to_ray(len(queries)):
            answers = pipeline.distribute(replace(job, spread=map), batches, _portable)
        else:
            answers = workers.map(job, batches)
        yield from chain.from_iterable(answers)


def _portable(asked: Asked) -> Asked:
    """For a process with another working directory."""
    if not is_path(asked.source):
        return asked
    return replace(asked, source=try_to_locate(os.path.join(os.getcwd(), asked.source)))


class _Query(NamedTuple):
    asked: Asked
    picture: Picture | None
    error: str | None = None


@dataclass(frozen=True)
class _Answering:
    wish: Wish
    searcher: Searcher
    spread: Mapper
    raises: bool

    def __call__(self, batch: Sequence[Asked]) -> list[Result]:
        decoded = (self._decode(asked, self.searcher) for asked in batch)
        groups = in_bounded_groups(decoded, lambda query: query.picture)
        return [result for group in groups for result in self._answer_in_parts(group)]

    def _answer_in_parts(self, batch: list[_Query], may_retry: bool = True) -> list[Result]:
        """If the GPU runs out of memory, give it back the cached features, and go on with half the batch."""
        with suppress(torch.OutOfMemoryError):
            return self._answer(batch)
        if not may_retry:
            raise ObjrecError("The GPU has no memory for even one query. Lower cache_mb, or use device=cpu.")
        self.searcher.library.keep_only(None)
        halves = filter(None, [batch[: len(batch) // 2], batch[len(batch) // 2 :]])
        return [result for half in halves for result in self._answer_in_parts(half, len(batch) > 1)]

    def _decode(self, asked: Asked, searcher: Searcher) -> _Query:
        try:
            return _Query(asked, load(asked.source, searcher.pipeline.asking.side, asked.selection))
        except ImageError as error:
            if self.raises:
                with naming(asked.name):
                    raise
            return _Query(asked, None, str(error))

    def _answer(self, batch: list[_Query]) -> list[Result]:
        method = self.searcher.pipeline.settings.method
        if not method.sketch_method():
            return self._results(batch, self.searcher)
        photos = [i for i, one in enumerate(batch) if not (one.picture and is_vector_sketch(one.picture))]
        results = dict(zip(photos, self._results([batch[i] for i in photos], self.searcher), strict=True))
        sketches = [
            i
            for i, one in enumerate(batch)
            if one.picture and goes_to_shapes(one.picture, i in results and results[i].match, method)
        ]
        if sketches:
            answers = self._as_sketches([batch[i] for i in sketches], [results.get(i) for i in sketches])
            results.update(zip(sketches, answers, strict=True))
        return [results[i] for i in range(len(batch))]

    def _as_sketches(self, batch: list[_Query], as_photos: list[Result | None]) -> list[Result]:
        try:
            searcher = self.searcher.for_sketches()
        except LackingFeaturesError as error:
            return [self._without_shapes(*pair, error) for pair in zip(batch, as_photos, strict=True)]
        # Decoded again: fine lines that were drawn large would fade when reduced.
        results = self._results([self._decode(one.asked, searcher) for one in batch], searcher)
        for result, as_photo in zip(results, as_photos, strict=True):
            result.warnings.extend([_TAKEN_FOR_A_DRAWING] if as_photo else [])
        return results

    def _without_shapes(self, query: _Query, as_photo: Result | None, error: LackingFeaturesError) -> Result:
        if as_photo:
            return replace(as_photo, warnings=[f"the query looks like a drawing, and {error}"], lacks=error.method)
        if (result := self._results([query], self.searcher)[0]).match:  # the sketch itself is stored, perhaps
            return result
        if self.raises:
            raise LackingFeaturesError(f"{query.asked.name} is a sketch, and {error}", error.method) from error
        return Result(query.asked.name, error=f"it is a sketch, and {error}", lacks=error.method)

    def _results(self, batch: list[_Query], searcher: Searcher) -> list[Result]:
        pipeline, wish = searcher.pipeline, self.wish
        pictures = {i: one.picture for i, one in enumerate(batch) if one.picture}
        features = pipeline.query_features(list(pictures.values())) if pictures else {}
        queries = dict(zip(pictures, pipeline.method.queries(features) if pictures else [], strict=True))
        stages = {i: pipeline.method.stages(_only(features, row)) for row, i in enumerate(pictures) if wish.explain}
        usable = {i: query for i, query in queries.items() if not isinstance(query, str)}
        hits = dict(zip(usable, searcher.search(list(usable.values()), wish, self.spread), strict=True))
        return [
            Result(
                query=one.asked.name,
                hits=hits.get(i, []),
                error=None if i in usable else queries.get(i, one.error),
                warnings=_warnings(pictures[i], hits[i], wish, pipeline) if i in hits else [],
                preview=_preview(pictures[i], hits.get(i, [])) if wish.explain and i in pictures else None,
                stages=stages.get(i, []),
            )
            for i, one in enumerate(batch)
        ]


def _only(features: FeatureSets, image: int) -> FeatureSets:
    return {name: take(tables, np.array([image])) for name, tables in features.items()}


def _warnings(picture: Picture, hits: list[Hit], wish: Wish, pipeline: Pipeline) -> list[str]:
    warnings = []
    if pipeline.method.needs_colour and picture.is_grey:
        warnings.append(f"the query is grey, and method={pipeline.name} recognises by colour")
    if not hits and isinstance(wish.top, int):
        warnings.append(f"method={pipeline.name} found nothing that the query shares with any stored image")
    return warnings


def _preview(picture: Picture, hits: list[Hit]) -> Preview:
    return picture.preview(_CROWDED_SIDE if Result("", hits).is_crowded else _PREVIEW_SIDE)

"""From query images to results, a batch at a time."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from objrec_gpu.core.errors import ImageError, LackingFeaturesError
from objrec_gpu.core.results import Hit, Preview, Result
from objrec_gpu.engine.pipeline import Pipeline, in_bounded_groups
from objrec_gpu.engine.routing import is_drawing, is_vector_sketch
from objrec_gpu.engine.search import Mapper, Searcher, Wish
from objrec_gpu.engine.sources import as_list, image_files, is_path
from objrec_gpu.images.decode import Selection, load
from objrec_gpu.images.picture import Picture

_PREVIEW_SIDE = 320

Named = tuple[str, Any]  # a query's name in results, and what to decode


def name_queries(images: Any) -> list[Named]:
    """Expand folders, in path order. A picture in memory is named by its position."""
    queries: list[Named] = []
    for position, source in enumerate(as_list(images)):
        if is_path(source):
            queries += [(file, file) for file in image_files(os.fspath(source))]
        else:
            queries.append((f"<image {position}>", source))
    return queries


def answer(queries: Sequence[Named], selection: Selection, wish: Wish, searcher: Searcher) -> Iterator[Result]:
    """Yield a result for each query, in order. If there is only one, a file that cannot be decoded raises."""
    workers = searcher.pipeline.workers
    batches = workers.batches(queries)
    # Threads take batches, or else the segments of the index.
    spread = workers.map if len(batches) == 1 else map
    job = _Answering(selection, wish, searcher, spread, raises=len(queries) == 1)
    # Each process would hold the index in memory, and get a copy of every picture that is not a file.
    is_light = len(batches) > 1 and all(is_path(source) for _, source in queries) and searcher.is_small()
    for results in (workers.map_in_processes if is_light else workers.map)(job, batches):
        yield from results


@dataclass(frozen=True)
class _Answering:
    selection: Selection
    wish: Wish
    searcher: Searcher
    spread: Mapper
    raises: bool

    def __call__(self, batch: Sequence[Named]) -> list[Result]:
        results: list[Result] = []
        for decoded in in_bounded_groups(self._decoded(batch), lambda one: one.picture):
            results += self._with_sketches(decoded)
        return results

    def _decoded(self, batch: Sequence[Named]) -> Iterator["_Query"]:
        for name, source in batch:
            try:
                yield _Query(name, load(source, self.searcher.pipeline.asking.side, self.selection))
            except ImageError as error:
                if self.raises:
                    raise type(error)(f"{name}: {error}.") from error
                yield _Query(name, None, str(error))

    def _with_sketches(self, batch: list["_Query"]) -> list[Result]:
        results = {i: Result(one.name, error=one.error) for i, one in enumerate(batch)}
        pictures = {i: one.picture for i, one in enumerate(batch) if one.picture}
        routes = self.searcher.pipeline.settings.method.sketch_method() is not None
        photos = {i: picture for i, picture in pictures.items() if not (routes and is_vector_sketch(picture))}
        results |= self._results(photos, batch, self.searcher)
        sketches = {
            i: picture
            for i, picture in pictures.items()
            if routes and (i not in photos or (not results[i].match and is_drawing(picture)))
        }
        try:
            results |= self._results(sketches, batch, self.searcher.for_sketches()) if sketches else {}
        except LackingFeaturesError as error:
            for i in sketches:
                if i in photos:
                    results[i].warnings.append(f"the query looks like a drawing, and {error}")
                elif self.raises:
                    raise LackingFeaturesError(f"{batch[i].name} is a sketch, and {error}") from error
                else:
                    results[i] = Result(batch[i].name, error=f"it is a sketch, and {error}")
        return list(results.values())

    def _results(self, pictures: dict[int, Picture], batch: list["_Query"], searcher: Searcher) -> dict[int, Result]:
        if not pictures:
            return {}
        pipeline, wish = searcher.pipeline, self.wish
        queries = dict(zip(pictures, pipeline.queries(list(pictures.values())), strict=True))
        usable = {i: query for i, query in queries.items() if not isinstance(query, str)}
        hits = dict(zip(usable, searcher.search(list(usable.values()), wish, self.spread), strict=True))
        return {
            i: Result(
                query=batch[i].name,
                hits=hits.get(i, []),
                error=None if i in usable else queries[i],
                warnings=_warnings(picture, hits[i], wish, pipeline) if i in hits else [],
                preview=_preview(picture) if wish.explain else None,
            )
            for i, picture in pictures.items()
        }


class _Query(NamedTuple):
    name: str
    picture: Picture | None
    error: str | None = None


def _warnings(picture: Picture, hits: list[Hit], wish: Wish, pipeline: Pipeline) -> list[str]:
    warnings = []
    if pipeline.method.needs_colour and picture.is_grey:
        warnings.append(f"the query is grey, and method={pipeline.name} recognises by colour")
    if not hits and isinstance(wish.top, int):
        warnings.append(f"method={pipeline.name} found nothing that the query shares with any stored image")
    return warnings


def _preview(picture: Picture) -> Preview:
    return Preview(picture.jpeg(_PREVIEW_SIDE).tobytes(), picture.width, picture.height)

"""From query images to results, a batch at a time."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from objrec_gpu.core.errors import ImageError
from objrec_gpu.core.results import Hit, Preview, Result
from objrec_gpu.engine.pipeline import Pipeline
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


def answer(
    queries: Sequence[Named], selection: Selection, wish: Wish, pipeline: Pipeline, searcher: Searcher
) -> Iterator[Result]:
    """Yield a result for each query, in order. If there is only one, a file that cannot be decoded raises."""
    workers, batches = pipeline.workers, pipeline.workers.batches(queries)
    # Threads take batches, or else the segments of the index.
    spread = workers.map if len(batches) == 1 else map
    job = _Answering(selection, wish, pipeline, searcher, spread, raises=len(queries) == 1)
    # Each process would hold the index in memory, and get a copy of every picture that is not a file.
    is_light = len(batches) > 1 and all(is_path(source) for _, source in queries) and searcher.is_small()
    for results in (workers.map_in_processes if is_light else workers.map)(job, batches):
        yield from results


@dataclass(frozen=True)
class _Answering:
    selection: Selection
    wish: Wish
    pipeline: Pipeline
    searcher: Searcher
    spread: Mapper
    raises: bool

    def __call__(self, batch: Sequence[Named]) -> list[Result]:
        pipeline, wish = self.pipeline, self.wish
        pictures: dict[int, Picture] = {}
        errors: dict[int, str] = {}
        for number, (name, source) in enumerate(batch):
            try:
                pictures[number] = load(source, pipeline.side, self.selection)
            except ImageError as error:
                if self.raises:
                    raise type(error)(f"{name}: {error}.") from error
                errors[number] = str(error)
        usable = dict(zip(pictures, pipeline.queries(list(pictures.values())), strict=True))
        errors |= {number: usable.pop(number) for number, query in list(usable.items()) if isinstance(query, str)}
        hits = dict(zip(usable, self.searcher.search(list(usable.values()), wish, self.spread), strict=True))
        return [
            Result(
                query=name,
                hits=hits.get(number, []),
                error=errors.get(number),
                warnings=_warnings(pictures[number], hits[number], wish, pipeline) if number in hits else [],
                preview=_preview(pictures[number]) if wish.explain and number in pictures else None,
            )
            for number, (name, _) in enumerate(batch)
        ]


def _warnings(picture: Picture, hits: list[Hit], wish: Wish, pipeline: Pipeline) -> list[str]:
    warnings = []
    if pipeline.method.needs_colour and picture.is_grey:
        warnings.append(f"the query is grey, and method={pipeline.name} recognises by colour")
    if not hits and isinstance(wish.top, int):
        warnings.append(f"method={pipeline.name} found nothing that the query shares with any stored image")
    return warnings


def _preview(picture: Picture) -> Preview:
    return Preview(picture.jpeg(_PREVIEW_SIDE).tobytes(), picture.width, picture.height)

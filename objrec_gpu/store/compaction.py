"""Joining small segments, and rewriting those that are full of tombstones."""

from collections.abc import Sequence
from itertools import pairwise, starmap

import numpy as np

from objrec_gpu.core.features import concatenate, take
from objrec_gpu.store.manifest import Segment
from objrec_gpu.store.writer import Writer


def runs_to_join(sizes: Sequence[int], limit: int, kinds: Sequence[object] = (), wholly: bool = False) -> list[slice]:
    """Cut a row of parts into runs, each of one kind and no larger than `limit` unless it is one part.

    A run joins the one before it only if that is at most twice its size, unless `wholly`. Adding images one by one
    then leaves a logarithmic number of parts, and copies each image a logarithmic number of times.
    """
    starts: list[int] = []
    for number in range(len(sizes)):
        starts.append(number)
        while len(starts) > 1 and not (kinds and kinds[starts[-2]] != kinds[number]):
            before, last = sum(sizes[starts[-2] : starts[-1]]), sum(sizes[starts[-1] : number + 1])
            if before + last > limit or (before > 2 * last and not wholly):
                break
            starts.pop()
    return [*starmap(slice, pairwise([*starts, len(sizes)]))]


def compact(writer: Writer, segment_rows: int, wholly: bool = False, start: int = 0) -> None:
    """Commit, and then rewrite where it pays: from half a segment of tombstones. With `wholly`, from one.

    The segments before `start` keep their places.
    """
    writer.commit()
    segments = writer.manifest.segments
    segments[start:] = [segment for segment in segments[start:] if segment.images]
    sizes, kinds = [one.images for one in segments[start:]], [one.features.keys() for one in segments[start:]]
    for own in reversed(runs_to_join(sizes, segment_rows, kinds, wholly)):
        run = slice(start + own.start, start + own.stop)
        first, *others = segments[run]
        if others or (first.images < first.rows if wholly else 2 * first.images <= first.rows):
            segments[run] = [_join(writer, run)]
            writer.commit_and_sweep()
    held = {shard for segment in segments for shard in segment.features.values()}
    for key, blocks in writer.manifest.sieves.items():
        writer.manifest.sieves[key] = [block for block in blocks if not held.isdisjoint(block.members)]
    writer.commit()


def _join(writer: Writer, run: slice) -> Segment:
    segments, catalogues = writer.manifest.segments[run], [*map(writer.catalogue, range(run.start, run.stop))]
    rows = [np.flatnonzero(catalogue.alive) for catalogue in catalogues]
    entries = [entry for catalogue, kept in zip(catalogues, rows, strict=True) for entry in catalogue.entries(kept)]
    feature_sets = (
        (key, concatenate([take(writer.shards.read(one.features[key]), rows[i]) for i, one in enumerate(segments)]))
        for key in segments[0].features
    )
    return writer.write_segment(entries, feature_sets)

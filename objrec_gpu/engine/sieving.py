"""Keeping the blocks of a method's sieves in step with the segments of the index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from objrec_gpu.core.features import Features, offsets_from
from objrec_gpu.engine.progress import progress_bar
from objrec_gpu.engine.settings import Settings
from objrec_gpu.methods.contract import Sieve
from objrec_gpu.store.compaction import runs_to_join
from objrec_gpu.store.coverage import GONE, coverage, feature_set_of
from objrec_gpu.store.manifest import Block, Manifest
from objrec_gpu.store.shards import Shards
from objrec_gpu.store.writer import Writer

if TYPE_CHECKING:
    from objrec_gpu.engine.pipeline import Pipeline
    from objrec_gpu.engine.workers import Workers

_LOOSE = 512  # images that wait for a block. A search visits each of them meanwhile
_USUAL_BYTES = 32 << 10  # of features. An image with more takes more of a block
_BATCH = 256  # images

Output = TypeVar("Output")


class _Part(NamedTuple):
    segments: list[int]
    block: Block | None = None
    is_due: bool = True  # to be built


def cover(writer: Writer, pipeline: "Pipeline", progress: bool, midway: bool = False, wholly: bool = False) -> None:
    """Build and commit the blocks that are due.

    Args:
        midway: more images are coming, so only full blocks are worth building.
        wholly: leave no image loose, no block with a member that is gone, and no two blocks that fit into one.
    """
    for key, sieve in pipeline.sieves.items():
        if key in writer.manifest.sieves or writer.manifest.images >= pipeline.settings.sieve_from:
            parts = _parts(writer, key, sieve, pipeline.settings, midway, wholly)
            _build_due(writer, key, sieve, parts, pipeline.workers, progress and not midway, midway, wholly)


def lags(manifest: Manifest, settings: Settings) -> bool:
    """Whether some sieve has too many images outside its blocks."""
    return any(_too_many(manifest, coverage(manifest, key).loose, settings) for key in manifest.sieves)


def _too_many(manifest: Manifest, loose: list[int], settings: Settings) -> bool:
    return sum(manifest.segments[number].images for number in loose) >= min(_LOOSE, settings.sieve_from)


def _parts(writer: Writer, key: str, sieve: Sieve, settings: Settings, midway: bool, wholly: bool) -> list[_Part]:
    """The blocks that still serve, and then the loose segments in runs that fit into a block."""
    manifest, parts = writer.manifest, []
    members, loose = coverage(manifest, key)
    for block, numbers in zip(manifest.sieves.get(key, []), members, strict=True):
        if kept := [number for number in numbers if number != GONE]:
            images = sum(manifest.segments[number].images for number in kept)
            is_spent = len(kept) < len(numbers) if wholly else 2 * images <= sum(block.rows)
            parts.append(_Part(kept, block, is_spent and not midway))
    if wholly or _too_many(manifest, loose, settings):
        runs = runs_to_join([_bulk(writer, key, [number]) for number in loose], sieve.block_images, wholly=True)
        parts += [_Part(loose[run]) for run in (runs[:-1] if midway else runs)]
    return parts


def _build_due(
    writer: Writer,
    key: str,
    sieve: Sieve,
    parts: list[_Part],
    workers: "Workers",
    progress: bool,
    midway: bool,
    wholly: bool,
) -> None:
    if not midway and (wholly or any(part.is_due for part in parts)):
        sizes = [_bulk(writer, key, part.segments) for part in parts]
        runs = runs_to_join(sizes, sieve.block_images, wholly=wholly)
    else:
        runs = [slice(number, number + 1) for number in range(len(parts))]
    due = [run for run in runs if len(parts[run]) > 1 or parts[run][0].is_due]
    segments, blocks = writer.manifest.segments, [part.block for part in parts]
    total = sum(segments[number].rows for run in due for part in parts[run] for number in part.segments)
    with progress_bar(total, f"Sieve for {sieve.extractor}", progress and total > 8 * _LOOSE) as bar:
        for run in due:
            own = [segments[number] for part in parts[run] for number in part.segments]
            members, rows = [one.features[feature_set_of(key)] for one in own], [one.rows for one in own]
            shard = writer.shards.write_arrays(
                key, sieve.build(_Images(writer.shards, members, rows, workers, bar.update))
            )
            blocks[run] = [Block(shard, members, rows), *[None] * (len(parts[run]) - 1)]
            writer.manifest.sieves[key] = [*filter(None, blocks)]
            writer.commit_and_sweep()
    if key in writer.manifest.sieves:
        writer.manifest.sieves[key] = [*filter(None, blocks)]
        writer.commit()


def _bulk(writer: Writer, key: str, numbers: list[int]) -> int:
    segments = [writer.manifest.segments[number] for number in numbers]
    return sum(max(one.rows, writer.shards.size(one.features[feature_set_of(key)]) // _USUAL_BYTES) for one in segments)


@dataclass(frozen=True)
class _Images:
    shards: Shards
    members: Sequence[str]
    rows: Sequence[int]
    workers: "Workers"
    advance: Callable[[int], object]

    def sample(self, count: int) -> Features:
        firsts = offsets_from(self.rows)
        images = np.linspace(0, firsts[-1] - 1, min(count, firsts[-1])).astype(int)
        owners = np.searchsorted(firsts, images, "right") - 1
        return self.shards.gather(
            zip([self.members[i] for i in owners], (images - firsts[owners]).tolist(), strict=True)
        )

    def map(self, work: Callable[[Features], Output]) -> list[Output]:
        def in_batches(member: int) -> list[Output]:
            tables, firsts = self.shards.read(self.members[member]).items(), range(0, self.rows[member], _BATCH)
            return [work({name: table.between(first, first + _BATCH) for name, table in tables}) for first in firsts]

        outputs = []
        for own, rows in zip(self.workers.map(in_batches, range(len(self.rows))), self.rows, strict=True):
            outputs += own
            self.advance(rows)
        return outputs

"""Keeping the blocks of a method's sieves in step with the segments of the index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from objrec_gpu.core.features import Features, offsets_from, places_in
from objrec_gpu.engine.progress import Progress, progress_of
from objrec_gpu.engine.settings import Settings
from objrec_gpu.methods.contract import Sieve
from objrec_gpu.store.compaction import runs_to_join
from objrec_gpu.store.coverage import GONE, coverage, feature_set_of
from objrec_gpu.store.manifest import Block, Manifest, Segment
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
    segments: list[Segment]
    block: Block | None = None
    is_due: bool = True  # to be built


def cover(writer: Writer, pipeline: "Pipeline", progress: Progress, midway: bool = False, wholly: bool = False) -> None:
    """Build and commit the blocks that are due.

    Args:
        midway: more images are coming, so only full blocks are worth building.
        wholly: leave no image loose, no block with a member that is gone, and no two blocks that fit into one.
    """
    for key, sieve in pipeline.sieves.items():
        if key in writer.manifest.sieves or writer.manifest.images >= pipeline.settings.sieve_from:
            blocks = _Blocks(writer, key, sieve, pipeline)
            parts = blocks.parts(midway, wholly)
            joins = not midway and (wholly or any(part.is_due for part in parts))
            sizes = [blocks.bulk(part.segments) for part in parts] if joins else [1] * len(parts)
            blocks.build(
                parts, runs_to_join(sizes, sieve.block_images if joins else 1, wholly=wholly), not midway and progress
            )


def lags(manifest: Manifest, settings: Settings) -> bool:
    """Whether some sieve has too many images outside its blocks."""
    return any(_too_many(manifest, coverage(manifest, key).loose, settings) for key in manifest.sieves)


def _too_many(manifest: Manifest, loose: list[int], settings: Settings) -> bool:
    return sum(manifest.segments[number].images for number in loose) >= min(_LOOSE, settings.sieve_from)


@dataclass(frozen=True)
class _Blocks:
    """Of one sieve."""

    writer: Writer
    key: str
    sieve: Sieve
    pipeline: "Pipeline"

    def parts(self, midway: bool, wholly: bool) -> list[_Part]:
        """The blocks that still serve, and then the loose segments in runs that fit into a block."""
        manifest, parts = self.writer.manifest, []
        members, loose = coverage(manifest, self.key)
        for block, numbers in zip(manifest.sieves.get(self.key, []), members, strict=True):
            if kept := [manifest.segments[number] for number in numbers if number != GONE]:
                is_spent = (
                    len(kept) < len(numbers) if wholly else 2 * sum(one.images for one in kept) <= sum(block.rows)
                )
                parts.append(_Part(kept, block, is_spent and not midway))
        if wholly or _too_many(manifest, loose, self.pipeline.settings):
            segments = [manifest.segments[number] for number in loose]
            runs = runs_to_join([self.bulk([one]) for one in segments], self.sieve.block_images, wholly=True)
            parts += [_Part(segments[run]) for run in (runs[:-1] if midway else runs)]
        return parts

    def bulk(self, segments: list[Segment]) -> int:
        return sum(max(one.rows, self.writer.shards.size(self._member(one)) // _USUAL_BYTES) for one in segments)

    def build(self, parts: list[_Part], runs: list[slice], progress: Progress) -> None:
        """Make one block of each run of parts, unless it is one already. Each is committed as it is done."""
        writer, blocks = self.writer, [part.block for part in parts]
        due = [run for run in runs if len(parts[run]) > 1 or parts[run][0].is_due]
        total = sum(one.rows for run in due for part in parts[run] for one in part.segments)
        with progress_of(total, f"Sieve for {self.sieve.extractor}", total > 8 * _LOOSE and progress) as advance:
            for run in due:
                segments = [one for part in parts[run] for one in part.segments]
                members, rows = [*map(self._member, segments)], [one.rows for one in segments]
                images = _Images(writer.shards, members, rows, self.pipeline.workers, advance)
                shard = writer.shards.write_arrays(self.key, self.sieve.build(images))
                blocks[run] = [Block(shard, members, rows), *[None] * (len(parts[run]) - 1)]
                writer.manifest.sieves[self.key] = [*filter(None, blocks)]
                writer.commit_and_sweep()

    def _member(self, segment: Segment) -> str:
        return segment.features[feature_set_of(self.key)]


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
        return self.shards.gather((self.members[number], row) for number, row in places_in(firsts, images))

    def map(self, work: Callable[[Features], Output]) -> list[Output]:
        def in_batches(member: int) -> list[Output]:
            tables, firsts = self.shards.read(self.members[member]).items(), range(0, self.rows[member], _BATCH)
            return [work({name: table.between(first, first + _BATCH) for name, table in tables}) for first in firsts]

        outputs = []
        for own, rows in zip(self.workers.map(in_batches, range(len(self.rows))), self.rows, strict=True):
            outputs += own
            self.advance(rows)
        return outputs

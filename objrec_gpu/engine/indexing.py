"""Bringing an index up to date: decode, extract, commit."""

import logging
import os
import shlex
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, compress, islice
from typing import Any

import numpy as np

from objrec_gpu.core.errors import ImageError, ObjrecError, UsageError
from objrec_gpu.core.features import Features, concatenate, take
from objrec_gpu.engine.describing import describe, plan
from objrec_gpu.engine.difference import Difference, compare
from objrec_gpu.engine.moves import follow_moves
from objrec_gpu.engine.pictures import keep_picture, kept_pictures
from objrec_gpu.engine.pipeline import Pipeline
from objrec_gpu.engine.progress import Progress, progress_of
from objrec_gpu.engine.settings import Settings
from objrec_gpu.engine.sieving import cover
from objrec_gpu.engine.sources import is_path
from objrec_gpu.engine.targets import Target, Targets, find_targets, innermost, without_lists
from objrec_gpu.engine.upkeep import pipelines_of
from objrec_gpu.images.decode import UnreadableError, read
from objrec_gpu.images.find import holds_images
from objrec_gpu.store.catalogue import INSIDE_INDEX, Entry
from objrec_gpu.store.compaction import compact
from objrec_gpu.store.skipped import read_skipped, write_skipped
from objrec_gpu.store.writer import Writer

log = logging.getLogger(__name__)

_COMMIT_SECONDS = 30  # the most work that a crash can lose


@dataclass
class Summary:
    """What one call did, in images."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    dropped: int = 0  # their files have vanished
    held: int = 0  # vanished too, but kept until prune=true
    kept_out: int = 0  # by an earlier `remove`
    completed: int = 0  # were indexed already, and got features that they lacked
    other_files: int = 0  # not images
    skipped: dict[str, str] = field(default_factory=dict)  # the reason, by path


class Indexing:
    """One run, under the writer's lock."""

    def __init__(
        self, writer: Writer, pipeline: Pipeline, settings: Settings, progress: Progress, all_methods: bool = False
    ) -> None:
        self._writer, self._pipeline, self._settings, self._progress = writer, pipeline, settings, progress
        self._summary, self._all_methods, self._pipelines = Summary(), all_methods, [pipeline]

    def run(self, sources: Sequence[Any], labels: Sequence[str | None], damaged: Sequence[str] | None) -> Summary:
        """With `damaged`, the shards that a check has found, the run also repairs."""
        writer, summary = self._writer, self._summary
        paths = {os.fspath(source): label for source, label in zip(sources, labels, strict=True) if is_path(source)}
        in_memory = {i: (source, labels[i]) for i, source in enumerate(sources) if not is_path(source)}
        writer.forget(damaged or ())
        # The other methods to keep whole. Queries of this one need that for sketches.
        others = set(writer.manifest.complete_methods)
        others &= others if self._all_methods else {self._settings.method.sketch_method()}
        others |= set(writer.manifest.harmed if damaged is not None else ())
        own = self._pipeline.name
        if not self._all_methods or writer.manifest.methods[own].feature_sets == list(self._pipeline.feature_sets):
            others.discard(own)  # otherwise this call sets it differently than the index does
        self._pipelines += pipelines_of(sorted(others), writer.manifest, self._settings)

        named, listed = without_lists(paths)
        moves = follow_moves(writer, named)  # first, since a folder takes its rule for labels along
        targets = find_targets(named, listed, self._settings.labels, writer.manifest.folders)
        self._keep(in_memory, targets)
        difference = compare(writer, targets, self._settings.prune)
        summary.skipped |= targets.unreadable
        summary.unchanged, summary.dropped, summary.held = difference.unchanged, difference.dropped, difference.held
        summary.kept_out, summary.other_files = difference.kept_out, targets.other_files
        self._add(targets, difference)
        if sources and not any((summary.added, summary.updated, summary.unchanged, summary.kept_out, summary.dropped)):
            raise UsageError(self._why_nothing(list(paths)))
        if damaged is not None and writer.manifest.lost:
            self._recover()
        writer.commit()
        seen = targets.named | moves.keys()
        skipped = {path: why for path, why in read_skipped(writer.index).items() if not innermost(path, seen)}
        skipped = {path: why for path, why in skipped.items() if path not in listed}
        write_skipped(
            writer.index, skipped | {path: why for path, why in summary.skipped.items() if os.path.isabs(path)}
        )
        for pipeline in self._pipelines:
            summary.completed += self._complete(pipeline)
        compact(writer, self._settings.shard_images)
        for pipeline in self._pipelines:
            cover(writer, pipeline, self._progress)
        if damaged is not None and not writer.manifest.lost:
            writer.manifest.harmed.clear()
            writer.commit()
        return summary

    def _recover(self) -> None:
        """Look for the images of a lost catalogue wherever the index has images from."""
        writer, before = self._writer, self._writer.manifest.images
        log.warning(
            "The catalogue of %d images is lost. Those in the index's folders and those that came from memory are "
            "indexed again, with labels by rule. Any other file must be named again.",
            writer.manifest.lost,
        )
        folders = dict.fromkeys(filter(holds_images, writer.manifest.folders))
        files = find_targets(folders, {}, None, writer.manifest.folders).files
        # Files alone: the caller named none of these folders, so nothing is pruned, and what was removed stays out.
        targets = Targets(files | {path: _own_picture(path, None) for path in kept_pictures(writer.home)})
        self._add(targets, compare(writer, targets, prune=False))
        absent = [] if self._settings.prune else [folder for folder in writer.manifest.folders if folder not in folders]
        left = max(0, writer.manifest.lost - (writer.manifest.images - before))
        if left:
            log.warning(
                "%d of those images were not found%s.", left, f", perhaps as {absent[0]} is absent" if absent else ""
            )
        writer.manifest = replace(writer.manifest, lost=left if absent else 0)

    def _keep(self, pictures: dict[int, tuple[Any, str | None]], targets: Targets) -> None:
        def keep(position: int) -> str | ImageError:
            try:
                return keep_picture(self._writer.home, pictures[position][0])
            except ImageError as error:
                return error

        if pictures:
            self._writer.create()
        for position, path in zip(pictures, self._pipeline.workers.map(keep, list(pictures)), strict=True):
            if isinstance(path, ImageError):
                self._summary.skipped[f"<image {position}>"] = str(path)
            else:
                targets.files[path] = _own_picture(path, pictures[position][1])

    def _add(self, targets: Targets, difference: Difference) -> None:
        """Extract new and changed files. An old entry goes in the same commit in which its successor comes."""
        entries: list[Entry] = []
        batches: list[dict[str, Features]] = []
        committed, first_new = time.monotonic(), len(self._writer.manifest.segments)

        def commit() -> None:
            self._writer.append(entries, {key: concatenate([batch[key] for batch in batches]) for key in batches[0]})
            entries.clear()
            batches.clear()
            # Only this run's segments, since `difference` holds places in the others.
            compact(self._writer, self._settings.shard_images, start=first_new)
            for pipeline in self._pipelines:
                cover(self._writer, pipeline, self._progress, midway=True)

        with progress_of(len(difference.wanted), "Indexing", self._progress) as advance:
            # All methods in one commit, so that none of them is ever refused for lack of features.
            for batch in describe(plan(self._pipelines), self._pipeline.workers.batches(difference.wanted)):
                entries += [self._admit(entry, targets.files[entry.name], difference) for entry in batch.entries]
                batches.append(batch.features)
                for path, error in batch.failures.items():
                    self._require_shared(path, error)
                    self._summary.skipped[path] = str(error)
                    if path in difference.outdated and not isinstance(error, UnreadableError):
                        self._writer.drop(difference.outdated[path][0])
                        self._summary.dropped += 1
                advance(len(batch.entries) + len(batch.failures))
                is_due = len(entries) >= self._settings.shard_images or time.monotonic() > committed + _COMMIT_SECONDS
                if entries and is_due:
                    commit()
                    committed = time.monotonic()
            if entries:
                commit()

    def _require_shared(self, path: str, error: ImageError) -> None:
        """A node that lacks the drive would otherwise leave an arbitrary part of the images out."""
        if isinstance(error, UnreadableError) and self._settings.executor.name == "ray":
            with suppress(ImageError):
                read(path)
                raise ObjrecError(
                    f"{path} can be read here, but not by a Ray worker. Every node needs it at this path."
                )

    def _admit(self, entry: Entry, target: Target, difference: Difference) -> Entry:
        """Give a decoded file its root and label, and retire the entry that it replaces."""
        root, label = target.root, target.label(entry.name)
        if outdated := difference.outdated.get(entry.name):
            self._writer.drop(outdated[0])
            self._summary.updated += 1
            label = label if target.relabel else outdated[1]
        else:
            self._summary.added += 1
        name = entry.name[len(os.path.join(root or self._writer.home, "")) :]
        return entry._replace(root=root, name=name, label=label)

    def _complete(self, pipeline: Pipeline) -> int:
        """Give every segment the feature sets that it lacks, and return for how many images."""
        manifest, by_keys = self._writer.manifest, defaultdict(list)
        for number, segment in enumerate(manifest.segments):
            if segment.images and (keys := tuple(key for key in pipeline.extractors if key not in segment.features)):
                by_keys[keys].append(number)
        lacking = manifest.images_without(pipeline.extractors)
        with progress_of(lacking, "Adding features", self._progress) as advance:
            for keys, numbers in by_keys.items():
                self._attach(pipeline, keys, numbers, advance)
        return lacking

    def _attach(
        self, pipeline: Pipeline, keys: Sequence[str], segments: list[int], advance: Callable[[int], Any]
    ) -> None:
        """One job for all the segments, so that its workers start once."""
        writer, alive, batches = self._writer, [], []
        for catalogue in map(writer.catalogue, segments):
            alive.append(catalogue.alive.copy())
            batches.append(pipeline.workers.batches([*compress(catalogue.paths(writer.home), alive[-1])]))
        described = describe([(pipeline, keys)], [*chain.from_iterable(batches)])
        for number, is_alive, own in zip(segments, alive, batches, strict=True):
            features = []
            for batch in islice(described, len(own)):
                for path, error in batch.failures.items():
                    command = shlex.join(["objrec", "remove", str(writer.index), path])
                    raise ObjrecError(
                        f"{path} is needed to add features: {error}. Restore it, index its folder with "
                        f"prune=true, or take it out with: {command}"
                    )
                features.append(batch.features)
                advance(len(batch.entries))
            # A tombstone borrows a neighbour's features, since a method may count on one row for each image.
            rows = (np.cumsum(is_alive) - 1).clip(0)
            writer.attach(number, {key: take(concatenate([one[key] for one in features]), rows) for key in keys})
            writer.commit()

    def _why_nothing(self, paths: list[str]) -> str:
        where = f" in {', '.join(paths[:3])}" if paths else ""
        for path, reason in self._summary.skipped.items():
            return f"Found no usable image{where}: {len(self._summary.skipped):,} skipped, such as {path}: {reason}."
        return f"Found no image{where}."


def _own_picture(path: str, label: str | None) -> Target:
    stem = os.path.splitext(os.path.basename(path))[0]
    return Target(INSIDE_INDEX, stem if label is None else label, label is not None)

"""Changing an index: new shards first, then the manifest that names them."""

import copy
import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from objrec_gpu.core.errors import UsageError
from objrec_gpu.core.features import Features, Table, concatenate, take
from objrec_gpu.store.catalogue import Catalogue, Entry, decode, encode
from objrec_gpu.store.files import PARTIAL
from objrec_gpu.store.lock import LOCK_FILES, writing
from objrec_gpu.store.manifest import SHARDS, Manifest, Segment, find_manifest, write_manifest
from objrec_gpu.store.shards import Shards

log = logging.getLogger(__name__)

Place = tuple[int, int]  # of an entry: segment and row. It holds until `Writer.compact`.


class Writer:
    """Collects changes, none of which anyone sees before `commit`."""

    def __init__(self, index: Path, default_method: str) -> None:
        self.index, self.shards = index, Shards(index)
        self.home = os.path.realpath(index)
        self._committed = find_manifest(index)
        self.manifest = copy.deepcopy(self._committed) or Manifest(default_method)
        self._edits: dict[int, dict[int, Entry]] = defaultdict(dict)

    def entries(self, segment: int) -> list[Entry]:
        """All rows of a segment, tombstones included, as they will be after the next commit."""
        entries = Catalogue(self.shards.read(self.manifest.segments[segment].catalogue)).entries()
        for row, entry in self._edits.get(segment, {}).items():
            entries[row] = entry
        return entries

    def living(self) -> Iterator[tuple[Place, Entry]]:
        for segment in range(len(self.manifest.segments)):
            yield from (((segment, row), entry) for row, entry in enumerate(self.entries(segment)) if entry.alive)

    def edit(self, place: Place, entry: Entry) -> None:
        self._edits[place[0]][place[1]] = entry

    def drop(self, place: Place, entry: Entry) -> None:
        self.edit(place, entry._replace(alive=False))

    def append(self, entries: Sequence[Entry], feature_sets: Mapping[str, Features]) -> None:
        self.create()
        self.manifest.segments.append(self._write_segment(entries, feature_sets))

    def attach(self, segment: int, feature_sets: Mapping[str, Features]) -> None:
        self.manifest.segments[segment].features.update(self._write_features(feature_sets))

    @property
    def removed(self) -> dict[str, str]:
        """Files that stay out, each with the path by which it was removed."""
        if self.manifest.removed is None:
            return {}
        table = self.shards.read(self.manifest.removed)["removed"]
        return dict(zip(decode(table["path"]), decode(table["named"]), strict=True))

    @removed.setter
    def removed(self, removed: dict[str, str]) -> None:
        if removed != self.removed:
            table = Table.one_row_each(path=encode(list(removed)), named=encode(list(removed.values())))
            shard = self.shards.write("removed", {"removed": table}) if removed else None
            self.manifest = replace(self.manifest, removed=shard)

    def commit(self) -> None:
        self.create()
        for number in self._edits:
            entries = self.entries(number)
            self.manifest.segments[number] = replace(
                self.manifest.segments[number],
                catalogue=self.shards.write("images", Catalogue.of(entries).tables),
                images=sum(entry.alive for entry in entries),
            )
        self._edits.clear()
        if self.manifest != self._committed:
            write_manifest(self.index, self.manifest)
            self._committed = copy.deepcopy(self.manifest)

    def forget_damaged(self) -> bool:
        """Check every shard, and drop those that fail, so that they count as lacking. True if any did."""
        damaged = {shard for shard in self.manifest.shards if not self.shards.is_sound(shard)}
        for shard in sorted(damaged):
            outcome = "files that were removed may come back" if shard == self.manifest.removed else "rebuilding it"
            log.warning("%s is missing or damaged: %s.", self.index / SHARDS / shard, outcome)
        segments = [
            replace(segment, features={key: shard for key, shard in segment.features.items() if shard not in damaged})
            for segment in self.manifest.segments
            if segment.catalogue not in damaged
        ]
        lost = self.manifest.lost + self.manifest.images - sum(segment.images for segment in segments)
        removed = None if self.manifest.removed in damaged else self.manifest.removed
        self.manifest = replace(self.manifest, segments=segments, removed=removed, lost=lost)
        return bool(damaged)

    def compact(self, segment_rows: int) -> None:
        """Commit, rewrite segments that are mostly tombstones, and join small ones.

        A segment joins the one before it only if that is at most twice its size. Adding images one by one then
        leaves a logarithmic number of segments, and copies each image a logarithmic number of times.
        """
        self.commit()
        groups: list[list[Segment]] = []
        for segment in (segment for segment in self.manifest.segments if segment.images):
            groups.append([segment])
            while len(groups) > 1 and groups[-2][0].features.keys() == segment.features.keys():
                before, last = (sum(member.images for member in group) for group in groups[-2:])
                if before > 2 * last or before + last > segment_rows:
                    break
                groups[-2:] = [groups[-2] + groups[-1]]
        self.manifest.segments[:] = [
            group[0] if len(group) == 1 and 2 * group[0].images > group[0].rows else self._join(group)
            for group in groups
        ]
        self.commit()

    def _join(self, segments: list[Segment]) -> Segment:
        catalogues = [Catalogue(self.shards.read(segment.catalogue)) for segment in segments]
        rows = [np.flatnonzero(catalogue.alive) for catalogue in catalogues]
        entries = [entry for catalogue, kept in zip(catalogues, rows, strict=True) for entry in catalogue.entries(kept)]
        feature_sets = {
            key: concatenate([take(self.shards.read(one.features[key]), rows[i]) for i, one in enumerate(segments)])
            for key in segments[0].features
        }
        return self._write_segment(entries, feature_sets)

    def _write_segment(self, entries: Sequence[Entry], feature_sets: Mapping[str, Features]) -> Segment:
        catalogue = self.shards.write("images", Catalogue.of(entries).tables)
        return Segment(catalogue, self._write_features(feature_sets), len(entries), len(entries))

    def _write_features(self, feature_sets: Mapping[str, Features]) -> dict[str, str]:
        return {key: self.shards.write(key, features) for key, features in feature_sets.items()}

    def create(self) -> None:
        """Commit an empty index before the first shard, so that a folder of ours always has a manifest."""
        if self._committed is None:
            self._committed = replace(copy.deepcopy(self.manifest), segments=[])
            write_manifest(self.index, self._committed)
        (self.index / SHARDS).mkdir(exist_ok=True)


def require_ours(index: Path) -> None:
    """Refuse a target that is neither an index, nor empty, nor absent."""
    if index.exists() and not index.is_dir():
        raise UsageError(f"{index} is a file, not an index. The index comes first: objrec index INDEX IMAGES...")
    # Listed first: if another process creates the index meanwhile, its manifest is older than the rest.
    names = {path.name for path in index.glob("*") if path.suffix != PARTIAL} - {*LOCK_FILES, ".DS_Store"}
    if names and find_manifest(index) is None:
        raise UsageError(f"{index} holds other files and is not an objrec index. Name a new folder for the index.")


@contextmanager
def open_writer(index: Path, default_method: str, wait: bool) -> Iterator[Writer]:
    """Lock the index, which need not exist yet. If nothing is ever committed, nothing is left behind."""
    require_ours(index)
    is_new = not index.exists()
    index.mkdir(parents=True, exist_ok=True)
    with writing(index, wait):
        try:
            yield Writer(index, default_method)
        finally:
            # From the disk, which is right whatever instant a failure came at.
            if manifest := find_manifest(index):
                Shards(index).delete_all_but(manifest.shards)
                for partial in index.rglob(f"*{PARTIAL}"):
                    partial.unlink()
            else:
                for name in LOCK_FILES:
                    with suppress(OSError):
                        (index / name).unlink()
                if is_new:
                    with suppress(OSError):
                        index.rmdir()

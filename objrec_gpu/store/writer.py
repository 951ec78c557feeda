"""Changing an index: new shards first, then the manifest that names them."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objrec_gpu.core.errors import UsageError
from objrec_gpu.core.features import Features, Table
from objrec_gpu.store.catalogue import Catalogue, Entry, decode, encode
from objrec_gpu.store.files import PARTIAL
from objrec_gpu.store.lock import LOCK_FILES, writing
from objrec_gpu.store.manifest import SHARDS, Manifest, Segment, find_manifest, write_manifest
from objrec_gpu.store.shards import Shards

log = logging.getLogger(__name__)

_EDITED_AT_ONCE = 16  # segments whose edits wait in memory
_FEW_FOLDERS = 32

Place = tuple[int, int]  # of an entry: segment and row. It holds until the index is compacted.


class Page(NamedTuple):
    """Some living rows of one segment."""

    segment: int
    catalogue: Catalogue
    paths: dict[int, str]  # by row


class Writer:
    """Collects changes, none of which anyone sees before `commit`."""

    def __init__(self, index: Path, default_method: str) -> None:
        self.index, self.shards = index, Shards(index)
        self.home = os.path.realpath(index)
        self._committed = find_manifest(index)
        self.manifest = self._committed.copy() if self._committed else Manifest(default_method)
        self._edits: dict[int, dict[int, Entry | None]] = defaultdict(dict)  # None for a tombstone

    def catalogue(self, segment: int) -> Catalogue:
        """As it will be after the next commit."""
        catalogue = Catalogue(self.shards.read(self.manifest.segments[segment].catalogue))
        if edits := self._edits.get(segment):
            entries = enumerate(catalogue.entries())
            return Catalogue.of([edits.get(row, entry) or entry._replace(alive=False) for row, entry in entries])
        return catalogue

    def pages(self, files: Collection[str], folders: Collection[str]) -> Iterator[Page]:
        """The images that are among the files or under the folders, and perhaps others."""
        starts = tuple(folders) if len(folders) <= _FEW_FOLDERS else os.path.commonprefix(list(folders))  # noqa: RUF071
        for segment in range(len(self.manifest.segments) if files or folders else 0):
            catalogue = self.catalogue(segment)
            paths, alive = catalogue.paths(self.home), catalogue.alive.tolist()
            rows = [row for row, path in enumerate(paths) if path.startswith(starts) or path in files]
            yield Page(segment, catalogue, {row: paths[row] for row in rows if alive[row]})

    def living(self, files: Collection[str], folders: Collection[str]) -> Iterator[tuple[Place, str, Entry]]:
        """The same, one by one."""
        for segment, catalogue, paths in self.pages(files, folders):
            entries = catalogue.entries(np.array(list(paths), int))
            yield from (
                ((segment, row), path, entry) for (row, path), entry in zip(paths.items(), entries, strict=True)
            )

    def edit(self, place: Place, entry: Entry | None) -> None:
        if place[0] not in self._edits and len(self._edits) >= _EDITED_AT_ONCE:
            self._write_edits()
        self._edits[place[0]][place[1]] = entry

    def drop(self, place: Place) -> None:
        self.edit(place, None)

    def append(self, entries: Sequence[Entry], feature_sets: Mapping[str, Features]) -> None:
        self.create()
        self.manifest.segments.append(self.write_segment(entries, feature_sets.items()))

    def attach(self, segment: int, feature_sets: Mapping[str, Features]) -> None:
        old = self.manifest.segments[segment]
        self.manifest.segments[segment] = replace(old, features=old.features | self._write(feature_sets.items()))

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
        self._write_edits()
        if self.manifest != self._committed:
            write_manifest(self.index, self.manifest)
            self._committed = self.manifest.copy()

    def commit_and_sweep(self) -> None:
        """Free the space of replaced shards at once, so that rewriting an index does not take twice its size."""
        self.commit()
        self.shards.delete_all_but(self.manifest.shards)

    def forget(self, damaged: Collection[str]) -> None:
        """Drop these shards, so that they count as lacking."""
        manifest = self.manifest
        for shard in sorted(damaged):
            outcome = "files that were removed may come back" if shard == manifest.removed else "rebuilding it"
            log.warning("%s is missing or damaged: %s.", self.index / SHARDS / shard, outcome)
        segments = [
            replace(segment, features={key: shard for key, shard in segment.features.items() if shard not in damaged})
            for segment in manifest.segments
            if segment.catalogue not in damaged
        ]
        self.manifest = replace(
            manifest,
            segments=segments,
            sieves={key: [one for one in own if one.shard not in damaged] for key, own in manifest.sieves.items()},
            removed=None if manifest.removed in damaged else manifest.removed,
            repairs=manifest.repairs + bool(damaged),
            harmed=sorted({*manifest.harmed, *(manifest.complete_methods if damaged else ())}),
            lost=manifest.lost + manifest.images - sum(segment.images for segment in segments),
        )

    def write_segment(self, entries: Sequence[Entry], feature_sets: Iterable[tuple[str, Features]]) -> Segment:
        catalogue = self.shards.write("images", Catalogue.of(entries).tables)
        return Segment(catalogue, self._write(feature_sets), len(entries), len(entries))

    def create(self) -> None:
        """Commit an empty index before the first shard, so that a folder of ours always has a manifest."""
        if self._committed is None:
            self._committed = replace(self.manifest.copy(), segments=[])
            write_manifest(self.index, self._committed)
        (self.index / SHARDS).mkdir(exist_ok=True)

    def _write(self, feature_sets: Iterable[tuple[str, Features]]) -> dict[str, str]:
        return {key: self.shards.write(key, features) for key, features in feature_sets}

    def _write_edits(self) -> None:
        for number in self._edits:
            catalogue = self.catalogue(number)
            self.manifest.segments[number] = replace(
                self.manifest.segments[number],
                catalogue=self.shards.write("images", catalogue.tables),
                images=int(catalogue.alive.sum()),
            )
        self._edits.clear()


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
                for partial in [*index.glob(f"*{PARTIAL}"), *index.glob(f"*/*{PARTIAL}")]:
                    partial.unlink()
            else:
                for name in LOCK_FILES:
                    with suppress(OSError):
                        (index / name).unlink()
                if is_new:
                    with suppress(OSError):
                        index.rmdir()

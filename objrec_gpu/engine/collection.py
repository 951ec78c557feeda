"""The stored images as a list to page through, in which each has an id."""

import hashlib
import os
import threading
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objrec_gpu.core.errors import UsageError
from objrec_gpu.core.features import Array, offsets_from, places_in
from objrec_gpu.engine.thumbnails import read_thumbnail
from objrec_gpu.store.catalogue import Catalogue, Entry, encode
from objrec_gpu.store.manifest import Manifest, Segment, on_one_version
from objrec_gpu.store.shards import Shards

ID_BYTES = 8
_CATALOGUES = 128  # that stay in memory


class UnknownImageError(UsageError):
    """No stored image has this id."""


class Stored(NamedTuple):
    path: str
    entry: Entry


def id_of(path: str) -> str:
    """It depends on the path alone, so it outlasts compaction, and can never come to mean another file."""
    return hashlib.blake2b(path.encode("utf-8", "surrogateescape"), digest_size=ID_BYTES).hexdigest()


class Collection:
    """Shared by threads. It reads a segment's catalogue when it first needs it."""

    def __init__(self, index: Path) -> None:
        self._index, self._home, self._shards = index, os.path.realpath(index), Shards(index)
        self._catalogue = lru_cache(_CATALOGUES)(lambda shard: Catalogue(self._shards.read(shard)))
        self._ids, self._texts = _Column(self._read_ids), _Column(self._read_texts)

    def page(self, start: int, count: int, text: str = "", newest_first: bool = False) -> tuple[int, list[Stored]]:
        """How many images have the text in their label or name, in any case, and some of them."""
        wanted = _folded(text).encode("utf-8", "replace")

        def rows_of(segment: Segment, manifest: Manifest) -> Array:
            if not text:
                return np.flatnonzero(self._catalogue(segment.catalogue).alive)
            return np.flatnonzero(np.strings.find(self._texts.of(segment, manifest), wanted) >= 0)

        def read(manifest: Manifest) -> tuple[int, list[Stored]]:
            segments = manifest.segments
            firsts = offsets_from([len(rows_of(one, manifest)) if text else one.images for one in segments])
            numbers = range(firsts[-1])[:: -1 if newest_first else 1][start : start + count]
            places = list(places_in(firsts, np.array(numbers, int)))
            rows = {number: rows_of(segments[number], manifest) for number in dict(places)}
            return int(firsts[-1]), [self._stored(segments[number], rows[number][place]) for number, place in places]

        return on_one_version(self._index, read) if "\0" not in text else (0, [])

    def find(self, image_id: str) -> Stored:
        return on_one_version(self._index, lambda manifest: self._stored(*self._spot(manifest, image_id)))

    def thumbnail(self, image_id: str) -> bytes:
        return on_one_version(self._index, lambda found: read_thumbnail(self._shards, *self._spot(found, image_id)))

    def prepare(self) -> None:
        """Work out all ids now, which takes seconds for a million images."""
        on_one_version(self._index, lambda manifest: [self._ids.of(one, manifest) for one in manifest.segments])

    def _spot(self, manifest: Manifest, image_id: str) -> tuple[Segment, int]:
        (wanted,) = _as_numbers([image_id])
        for segment in reversed(manifest.segments):
            for row in (self._ids.of(segment, manifest) == wanted).nonzero()[0].tolist():
                if self._catalogue(segment.catalogue).alive[row]:
                    return segment, row
        raise UnknownImageError(f"The index holds no image with the id {image_id}. It may have been removed.")

    def _stored(self, segment: Segment, row: int) -> Stored:
        entry = self._catalogue(segment.catalogue).entry(row)
        return Stored(entry.path(self._home), entry)

    def _read_ids(self, shard: str) -> Array:
        return _as_numbers(map(id_of, self._catalogue(shard).paths(self._home)))

    def _read_texts(self, shard: str) -> Array:
        entries = self._catalogue(shard).entries()
        return encode([_folded(f"{one.label}\n{one.name if one.root else ''}") * one.alive for one in entries])


class _Column:
    """Something worked out once for each catalogue, and forgotten when a commit drops that."""

    def __init__(self, read: Callable[[str], Array]) -> None:
        self._read, self._known, self._lock = read, dict[str, Array](), threading.Lock()

    def of(self, segment: Segment, manifest: Manifest) -> Array:
        if (values := self._known.get(segment.catalogue)) is not None:
            return values
        with self._lock:
            if len(self._known) > 2 * len(manifest.segments):
                current = {one.catalogue for one in manifest.segments}
                self._known = {shard: values for shard, values in self._known.items() if shard in current}
            if segment.catalogue not in self._known:
                self._known[segment.catalogue] = self._read(segment.catalogue)
            return self._known[segment.catalogue]


def _as_numbers(ids: Iterable[str]) -> Array:
    return np.frombuffer(bytes.fromhex("".join(ids)), np.uint64)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()

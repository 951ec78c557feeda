"""Stored images, ready to be scored: whole segments, or the few that sieves have nominated."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import cachetools
import numpy as np

from objrec_gpu.core.features import Array, Arrays, Features
from objrec_gpu.core.results import Preview, Stage
from objrec_gpu.engine.pipeline import Pipeline
from objrec_gpu.engine.thumbnails import read_thumbnail
from objrec_gpu.methods.contract import FeatureSets
from objrec_gpu.store.catalogue import Catalogue, Entry
from objrec_gpu.store.manifest import Manifest, Segment
from objrec_gpu.store.shards import Shards

_UNPACKED = 3  # bytes in memory for each byte of a shard of features, roughly
_DRAWN = 256  # stored images whose stages are kept, since the same ones are hit again and again
_VERIFIED_BYTES = 350 << 20  # of blocks, at the opening of a commit

Spot = tuple[Segment, int]  # with a row


class _Cached(NamedTuple):
    value: Any
    size: int  # in bytes


class Library:
    """Shared by threads. Segments are loaded as needed and kept as far as the cache allows."""

    def __init__(self, index: Path, pipeline: Pipeline) -> None:
        self.home, self.shards, self._pipeline = os.path.realpath(index), Shards(index), pipeline
        # An exhaustive search walks all segments in turn, so evicting the oldest would always evict the next one.
        self._cache = cachetools.RRCache[Any, _Cached](pipeline.settings.cache_mb << 20, getsizeof=lambda one: one.size)
        self._loading, self._blocks, self._verified = threading.Condition(), dict[str, Arrays](), 0
        self._repairs = 0
        cached = cachetools.cached(self._cache, lambda names: names, condition=self._loading)
        self._catalogue, self._gallery = cached(self._read_catalogue), cached(self._read_gallery)
        drawn = cachetools.LRUCache[Any, list[Stage]](_DRAWN)
        self._stages = cachetools.cached(drawn, self._place_of, threading.Lock())(self._draw_stages)

    def catalogue(self, segment: Segment) -> Catalogue:
        catalogue: Catalogue = self._catalogue(segment.catalogue).value
        return catalogue

    def gallery(self, segment: Segment) -> Any:
        return self._gallery(self._feature_shards(segment)).value

    def gather(self, spots: Sequence[Spot]) -> Any:
        """The gallery of these images alone."""
        return self._pipeline.method.prepare(self._features(spots))

    def block(self, shard: str) -> Arrays:
        """Mapped. Blocks are verified as far as that is quick: all of them, up to about 100,000 images."""
        with self._loading:
            if shard not in self._blocks:
                size = self.shards.size(shard)
                is_quick = size + self._verified <= _VERIFIED_BYTES
                self._blocks[shard] = self.shards.mapped(shard, verify=is_quick)
                self._verified += size * is_quick
            return self._blocks[shard]

    def preview(self, spot: Spot, entry: Entry) -> Preview | None:
        jpeg = read_thumbnail(self.shards, *spot)
        return Preview(jpeg, entry.width, entry.height) if jpeg else None

    def stages(self, spot: Spot) -> list[Stage]:
        return list(self._stages(spot))

    def keep_only(self, manifest: Manifest | None) -> None:
        """Forget what this commit no longer has, or everything."""
        segments = [one for one in manifest.segments if one.images] if manifest else []
        wanted = {key for one in segments for key in (one.catalogue, self._feature_shards(one))}
        with self._loading:
            for stale in set(self._cache) - wanted:
                del self._cache[stale]
            if manifest:
                kept = self._blocks.keys() & manifest.shards if manifest.repairs == self._repairs else ()
                self._blocks = {shard: self._blocks[shard] for shard in kept}
                self._verified, self._repairs = 0, manifest.repairs

    def _feature_shards(self, segment: Segment) -> tuple[str, ...]:
        return tuple(segment.features[key] for key in self._pipeline.feature_sets)

    def _place_of(self, spot: Spot) -> tuple[tuple[str, ...], int]:
        return self._feature_shards(spot[0]), spot[1]

    def _draw_stages(self, spot: Spot) -> list[Stage]:
        return self._pipeline.method.stages(self._features([spot]))

    def _read_catalogue(self, shard: str) -> _Cached:
        return _Cached(Catalogue(self.shards.read(shard)), self.shards.size(shard))

    def _read_gallery(self, shards: tuple[str, ...]) -> _Cached:
        gallery = self._pipeline.method.prepare(self._by_extractor([*map(self.shards.read, shards)]))
        return _Cached(gallery, _UNPACKED * sum(map(self.shards.size, shards)))

    def _features(self, spots: Sequence[Spot]) -> FeatureSets:
        return self._by_extractor(
            [self.shards.gather((one.features[key], row) for one, row in spots) for key in self._pipeline.feature_sets]
        )

    def _by_extractor(self, features: list[Features]) -> FeatureSets:
        return self._pipeline.by_extractor(dict(zip(self._pipeline.feature_sets, features, strict=True)))


class Shelf(Protocol):
    """Images that are scored together. Its rows are those of its gallery."""

    @property
    def images(self) -> int: ...

    @property
    def query(self) -> Any:
        """What stands in for the query while these images are first scored, or None."""

    def gallery(self) -> Any: ...

    def living(self) -> Array: ...

    def spot(self, row: int) -> Spot: ...

    def entries(self, rows: Array) -> list[Entry]: ...


@dataclass(frozen=True)
class WholeSegment:
    library: Library
    segment: Segment
    query = None

    @property
    def images(self) -> int:
        return self.segment.images

    def gallery(self) -> Any:
        return self.library.gallery(self.segment)

    def living(self) -> Array:
        return np.flatnonzero(self.library.catalogue(self.segment).alive)

    def spot(self, row: int) -> Spot:
        return self.segment, row

    def entries(self, rows: Array) -> list[Entry]:
        return self.library.catalogue(self.segment).entries(rows)


@dataclass
class Nominees:
    """Of one query. They are read for it alone, and so stay out of the cache."""

    library: Library
    spots: Sequence[Spot]
    is_kept: bool  # in memory, once read
    query: Any = None
    _gallery: Any = None

    @property
    def images(self) -> int:
        return len(self.spots)

    def gallery(self) -> Any:
        gallery = self.library.gather(self.spots) if self._gallery is None else self._gallery
        self._gallery = gallery if self.is_kept else None
        return gallery

    def living(self) -> Array:
        return np.arange(len(self.spots))

    def spot(self, row: int) -> Spot:
        return self.spots[row]

    def entries(self, rows: Array) -> list[Entry]:
        return [self.library.catalogue(segment).entry(row) for segment, row in map(self.spot, rows.tolist())]

"""Shards: immutable files of arrays, named after their checksum. They are read whole, by image, or mapped."""

import hashlib
import mmap
import os
import re
import shlex
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from io import FileIO
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from objrec_gpu.core.errors import DamagedIndexError
from objrec_gpu.core.features import Array, Arrays, Features, Table, offsets_from
from objrec_gpu.store.directory import CHECKS, Directory, by_table, checks_of, read_at
from objrec_gpu.store.files import write_atomically
from objrec_gpu.store.layout import Extent, pack, unpack
from objrec_gpu.store.manifest import SHARDS

_NAME = re.compile(r"[\w-]+\.[0-9a-f]{24}\.h5")
_MISMATCH = "does not match its checksum"


class Shards:
    def __init__(self, index: Path) -> None:
        self._index, self._folder = index, os.path.join(index, SHARDS, "")
        self._directory = lru_cache(maxsize=1 << 12)(self._read_directory)

    def write(self, kind: str, features: Features) -> str:
        """Store the tables and return the shard's name."""
        arrays = {
            f"{name}/{column}": values
            for name, table in features.items()
            for column, values in {**table.columns, "offsets": table.offsets.astype(np.int64)}.items()
        }
        return self.write_arrays(kind, arrays | {CHECKS: checks_of(features)})

    def write_arrays(self, kind: str, arrays: Mapping[str, Array]) -> str:
        content = pack(arrays)
        shard = f"{kind}.{hashlib.sha256(content).hexdigest()[:24]}.h5"
        write_atomically(Path(self._folder, shard), content)
        return shard

    def read(self, shard: str) -> Features:
        with self._open(shard) as file:
            content = np.fromfile(file, np.uint8).data
        if not _is_named_after(shard, hashlib.sha256(content).hexdigest()):
            raise self._damaged(shard, _MISMATCH)
        return {
            name: Table(offsets=columns.pop("offsets"), columns=columns)
            for name, columns in by_table(unpack(content)).items()
        }

    def gather(self, places: Iterable[tuple[str, int]]) -> Features:
        """Read one or more images, each given by its shard and its number there, and nothing else."""
        runs = [(shard, [image for _, image in own]) for shard, own in groupby(places, itemgetter(0))]
        plans = [(shard, self._directory(shard), images) for shard, images in runs]
        spans = [[*map(directory.spans, images)] for _, directory, images in plans]
        if hasattr(os, "posix_fadvise"):  # a disk answers many requests at once far sooner than one after another
            for (shard, _), own in zip(runs, spans, strict=True):
                with self._open(shard) as file:
                    for start, size in chain.from_iterable(own):
                        os.posix_fadvise(file.fileno(), start, size or 1, os.POSIX_FADV_WILLNEED)
        pieces = []
        for (shard, directory, images), own in zip(plans, spans, strict=True):
            with self._open(shard) as file:
                for image, image_spans in zip(images, own, strict=True):
                    pieces.append([read_at(file, *span) for span in image_spans])
                    if zlib.crc32(b"".join(pieces[-1])) != directory.checks[image]:
                        raise self._damaged(shard, _MISMATCH)
        columns, features = zip(*pieces, strict=True), {}
        for name, table in plans[0][1].tables.items():
            counts = [own.tables[name].rows(image) for _, own, images in plans for image in images]
            joined = {column: _joined(next(columns), extent) for column, extent in table.columns.items()}
            features[name] = Table(joined, offsets_from(counts))
        return features

    def mapped(self, shard: str, verify: bool = False) -> Arrays:
        """Arrays that are read only where they are touched, and so without the checksum unless `verify`."""
        with self._open(shard) as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if verify and not _is_named_after(shard, hashlib.sha256(content).hexdigest()):
                raise self._damaged(shard, _MISMATCH)
            return unpack(content)

    def size(self, shard: str) -> int:
        """0 if it is missing: a writer may delete it at any moment."""
        try:
            return os.stat(self._folder + shard).st_size
        except FileNotFoundError:
            return 0

    def is_sound(self, shard: str) -> bool:
        try:
            with open(self._folder + shard, "rb") as file:
                return _is_named_after(shard, hashlib.file_digest(file, "sha256").hexdigest())
        except FileNotFoundError:
            return False

    def delete_all_but(self, wanted: Collection[str]) -> None:
        for name in os.listdir(self._folder) if os.path.isdir(self._folder) else ():
            if name not in wanted and _NAME.fullmatch(name):
                Path(self._folder, name).unlink(missing_ok=True)

    def _read_directory(self, shard: str) -> Directory:
        with self._open(shard) as file:
            return Directory.of(file)

    @contextmanager
    def _open(self, shard: str) -> Iterator[FileIO]:
        try:
            with FileIO(self._folder + shard) as file:
                yield file
        except FileNotFoundError as error:
            raise self._damaged(shard, "is missing") from error
        except ValueError as error:
            raise self._damaged(shard, "is damaged") from error

    def _damaged(self, shard: str, problem: str) -> DamagedIndexError:
        command = shlex.join(["objrec", "check", str(self._index)])
        return DamagedIndexError(f"{self._folder}{shard} {problem}. Rebuild it with: {command}")


def _joined(pieces: Iterable[bytes], extent: Extent) -> Array:
    return np.frombuffer(bytearray().join(pieces), extent.dtype).reshape(-1, *extent.shape[1:])


def _is_named_after(shard: str, digest: str) -> bool:
    return shard.endswith(f".{digest[:24]}.h5")

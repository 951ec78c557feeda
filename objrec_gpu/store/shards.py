"""Shards: immutable files of arrays, named after their checksum. They are read whole, by image, or mapped."""

import hashlib
import mmap
import os
import re
import shlex
import struct
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

import numpy as np

from objrec_gpu.core.errors import DamagedIndexError
from objrec_gpu.core.features import Array, Arrays, Features, Table, offsets_from
from objrec_gpu.store.files import write_atomically
from objrec_gpu.store.layout import Extent, extents, pack, unpack
from objrec_gpu.store.manifest import SHARDS

_NAME = re.compile(r"[\w-]+\.[0-9a-f]{24}\.h5")
_CHECKS = "checks"  # a CRC-32 for each image, of all its rows
_TWO_OFFSETS, _CHECK = struct.Struct("<2q"), struct.Struct("<I")
_MISMATCH = "does not match its checksum"

Value = TypeVar("Value")


class Shards:
    def __init__(self, index: Path) -> None:
        self._index, self._folder = index, os.path.join(index, SHARDS, "")
        self._extents = lru_cache(maxsize=1 << 14)(self._read_extents)

    def write(self, kind: str, features: Features) -> str:
        """Store the tables and return the shard's name."""
        arrays = {
            f"{name}/{column}": values
            for name, table in features.items()
            for column, values in {**table.columns, "offsets": table.offsets.astype(np.int64)}.items()
        }
        return self.write_arrays(kind, arrays | {_CHECKS: _checks(features)})

    def write_arrays(self, kind: str, arrays: Mapping[str, Array]) -> str:
        content = pack(arrays)
        shard = f"{kind}.{hashlib.sha256(content).hexdigest()[:24]}.h5"
        write_atomically(Path(self._folder, shard), content)
        return shard

    def read(self, shard: str) -> Features:
        with self._reading(shard):
            content = np.fromfile(self._folder + shard, np.uint8).data
        if not _is_named_after(shard, hashlib.sha256(content).hexdigest()):
            raise self._damaged(shard, _MISMATCH)
        return {
            name: Table(offsets=columns.pop("offsets"), columns=columns)
            for name, columns in _by_table(unpack(content)).items()
        }

    def gather(self, places: Iterable[tuple[str, int]]) -> Features:
        """Read one or more images, each given by its shard and its number there, and nothing else."""
        pieces: dict[str, dict[str, list[bytes]]] = defaultdict(lambda: defaultdict(list))
        counts: dict[str, list[int]] = defaultdict(list)
        for shard, own in groupby(places, itemgetter(0)):
            with self._reading(shard), self._map(shard) as content:
                if hasattr(mmap, "MADV_RANDOM"):  # or the system would read a megabyte for each image
                    content.madvise(mmap.MADV_RANDOM)
                checks, tables = self._extents(shard)
                for _, image in own:
                    check = 0
                    for name, (offsets, columns) in tables.items():
                        first, last = _TWO_OFFSETS.unpack_from(content, offsets + 8 * image)
                        counts[name].append(last - first)
                        for column, (start, _, _, width) in columns.items():
                            pieces[name][column].append(rows := content[start + first * width : start + last * width])
                            check = zlib.crc32(rows, check)
                    if (check,) != _CHECK.unpack_from(content, checks + 4 * image):
                        raise self._damaged(shard, _MISMATCH)
        with self._reading(shard):
            return {
                name: Table(
                    {column: _joined(pieces[name][column], extent) for column, extent in columns.items()},
                    offsets_from(counts[name]),
                )
                for name, (_, columns) in tables.items()
            }

    def mapped(self, shard: str, verify: bool = False) -> Arrays:
        """Arrays that are read only where they are touched, and so without the checksum unless `verify`."""
        with self._reading(shard):
            content = self._map(shard)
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

    def _map(self, shard: str) -> mmap.mmap:
        with open(self._folder + shard, "rb", buffering=0) as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def _read_extents(self, shard: str) -> tuple[int, dict[str, tuple[int, dict[str, Extent]]]]:
        """Where the checks start, and for each table where its offsets start and its columns lie."""
        with self._map(shard) as content:
            found = extents(content)
            tables = {name: (own.pop("offsets"), own) for name, own in _by_table(found).items()}
            # Zeros, as a failed copy leaves them, would pass for images without rows, with a check of 0.
            for offsets, columns in tables.values():
                _, rows = _TWO_OFFSETS.unpack_from(content, offsets.start + 8 * (offsets.shape[0] - 2))
                if any(column.shape[0] != rows for column in columns.values()):
                    raise self._damaged(shard, _MISMATCH)
        return found[_CHECKS].start, {name: (offsets.start, own) for name, (offsets, own) in tables.items()}

    @contextmanager
    def _reading(self, shard: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise self._damaged(shard, "is missing") from error
        except (ValueError, struct.error) as error:
            raise self._damaged(shard, "is damaged") from error

    def _damaged(self, shard: str, problem: str) -> DamagedIndexError:
        command = shlex.join(["objrec", "check", str(self._index)])
        return DamagedIndexError(f"{self._folder}{shard} {problem}. Rebuild it with: {command}")


def _by_table(named: Mapping[str, Value]) -> dict[str, dict[str, Value]]:
    tables: dict[str, dict[str, Value]] = defaultdict(dict)
    for name, value in named.items():
        table, _, column = name.partition("/")
        if column:
            tables[table][column] = value
    return tables


def _checks(features: Features) -> Array:
    checks = [0] * len(next(iter(features.values())))
    for table in features.values():
        spans = list(pairwise(table.offsets.tolist()))
        for column in map(np.ascontiguousarray, table.columns.values()):
            checks = [
                zlib.crc32(column[first:last].data, check) for (first, last), check in zip(spans, checks, strict=True)
            ]
    return np.array(checks, np.uint32)


def _joined(pieces: list[bytes], extent: Extent) -> Array:
    return np.frombuffer(bytearray().join(pieces), extent.dtype).reshape(-1, *extent.shape[1:])


def _is_named_after(shard: str, digest: str) -> bool:
    return shard.endswith(f".{digest[:24]}.h5")

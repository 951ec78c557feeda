"""Where in a shard each image's rows lie, and the check by which they can be read without the rest."""

import zlib
from collections import defaultdict
from collections.abc import Mapping
from io import FileIO
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from objrec_gpu.core.features import Array, Features
from objrec_gpu.store.layout import USER_BLOCK, Extent, extents

CHECKS = "checks"  # a CRC-32 for each image, of all its rows

Span = tuple[int, int]  # start and size, in bytes
Value = TypeVar("Value")


class _TablePlace(NamedTuple):
    offsets: memoryview  # which gives Python's own integers, and quickly
    columns: dict[str, Extent]

    def rows(self, image: int) -> int:
        return self.offsets[image + 1] - self.offsets[image]


class Directory(NamedTuple):
    tables: dict[str, _TablePlace]
    checks: memoryview

    @classmethod
    def of(cls, file: FileIO) -> "Directory":
        """Raises `ValueError` if the file is damaged."""

        def array(extent: Extent) -> Array:
            content = read_at(file, extent.start, extent.shape[0] * extent.row_bytes)
            return np.frombuffer(content, extent.dtype, extent.shape[0])

        found, tables = extents(memoryview(read_at(file, 0, USER_BLOCK))), {}
        for name, columns in by_table(found).items():
            offsets = array(columns.pop("offsets"))
            # Zeros, as a failed copy leaves them, would otherwise pass for images without rows, whose check is 0.
            if (
                offsets[0]
                or (np.diff(offsets) < 0).any()
                or any(one.shape[0] != offsets[-1] for one in columns.values())
            ):
                raise ValueError("the offsets do not fit the columns")
            tables[name] = _TablePlace(offsets.astype(np.min_scalar_type(offsets[-1])).data, columns)
        return cls(tables, array(found[CHECKS]).data)

    def spans(self, image: int) -> list[Span]:
        """One for each column of each table."""
        return [
            (start + offsets[image] * width, (offsets[image + 1] - offsets[image]) * width)
            for offsets, columns in self.tables.values()
            for start, _, _, width in columns.values()
        ]


def read_at(file: FileIO, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)


def by_table(named: Mapping[str, Value]) -> dict[str, dict[str, Value]]:
    tables: dict[str, dict[str, Value]] = defaultdict(dict)
    for name, value in named.items():
        table, _, column = name.partition("/")
        if column:
            tables[table][column] = value
    return tables


def checks_of(features: Features) -> Array:
    checks = [0] * len(next(iter(features.values())))
    for table in features.values():
        spans = list(pairwise(table.offsets.tolist()))
        for column in map(np.ascontiguousarray, table.columns.values()):
            checks = [zlib.crc32(column[a:b].data, check) for (a, b), check in zip(spans, checks, strict=True)]
    return np.array(checks, np.uint32)

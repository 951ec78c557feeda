"""The catalogue of a segment: which images it holds."""

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np

from objrec_gpu.core.features import Array, Features, Table

INSIDE_INDEX = ""  # the root of pictures that the index itself keeps, so that its folder can move


class Entry(NamedTuple):
    root: str  # an absolute folder, or INSIDE_INDEX
    name: str  # the path under the root
    label: str
    size: int  # of the file, in bytes
    modified_ns: int
    crc32: int
    width: int
    height: int
    alive: bool = True  # false for a tombstone

    def path(self, index: str) -> str:
        return os.path.join(self.root or index, self.name)


_NUMBER_TYPES = (np.int64, np.int64, np.uint32, np.int32, np.int32, np.bool_)


class Catalogue:
    """Entries as columns. Text is stored as bytes, since a file name need not be UTF-8."""

    def __init__(self, tables: Features) -> None:
        self.tables, self._table = tables, tables["images"]

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> Self:
        fields = list(zip(*entries, strict=True))
        numbers: list[Array] = [np.array(values, kind) for values, kind in zip(fields[3:], _NUMBER_TYPES, strict=True)]
        columns = dict(zip(Entry._fields, [*map(encode, fields[:3]), *numbers], strict=True))
        return cls({"images": Table.one_row_each(**columns)})

    @property
    def alive(self) -> Array:
        return self._table["alive"]

    @property
    def outside_index(self) -> Array:
        return np.asarray(self._table["root"] != INSIDE_INDEX.encode())

    def paths(self, index: str) -> list[str]:
        """Of all rows. Without the cost of making `entries`."""
        roots = np.where(self.outside_index, self._table["root"], encode([index]))
        separator = os.sep.encode()
        return decode(np.strings.rstrip(roots, separator) + separator + self._table["name"])

    def stamps(self) -> list[tuple[int, int]]:
        """Each file's size and time."""
        return list(zip(self._table["size"].tolist(), self._table["modified_ns"].tolist(), strict=True))

    def entry(self, row: int) -> Entry:
        values = [self._table[name][row].item() for name in Entry._fields]
        return Entry._make([*(text.decode("utf-8", "surrogateescape") for text in values[:3]), *values[3:]])

    def distinct(self, column: Literal["root", "label"]) -> set[str]:
        """Among the living."""
        return set(decode(np.unique(self._table[column][self.alive])))

    def entries(self, rows: Array | slice = slice(None)) -> list[Entry]:
        columns = [self._table[name][rows] for name in Entry._fields]
        values = [*map(decode, columns[:3]), *(column.tolist() for column in columns[3:])]
        return list(map(Entry._make, zip(*values, strict=True)))


def encode(texts: Sequence[str]) -> Array:
    return np.array([text.encode("utf-8", "surrogateescape") for text in texts], np.bytes_)


def decode(column: Array) -> list[str]:
    return [text.decode("utf-8", "surrogateescape") for text in column.tolist()]

"""Ragged data of a batch of images, as flat columns plus offsets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def offsets_from(counts: ArrayLike) -> Array:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


@dataclass(frozen=True)
class Table:
    """Columns of equal length, in which image i owns rows offsets[i]:offsets[i + 1], perhaps none."""

    columns: Mapping[str, Array]
    offsets: Array  # (B + 1,) int64

    @classmethod
    def one_row_each(cls, **columns: Array) -> Self:
        return cls(columns, np.arange(len(next(iter(columns.values()))) + 1))

    @classmethod
    def concatenate(cls, tables: Sequence[Self]) -> Self:
        columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0].columns}
        return cls(columns, offsets_from(np.concatenate([table.counts for table in tables])))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, column: str) -> Array:
        return self.columns[column]

    @property
    def counts(self) -> Array:
        return np.diff(self.offsets)

    def of_image(self, image: int, column: str) -> Array:
        return self[column][self.offsets[image] : self.offsets[image + 1]]

    def take(self, images: Array) -> Self:
        """Keep the given images, in the given order."""
        counts = self.counts[images]
        offsets = offsets_from(counts)
        rows = np.repeat(self.offsets[images] - offsets[:-1], counts) + np.arange(offsets[-1])
        return type(self)({name: column[rows] for name, column in self.columns.items()}, offsets)

    def padded(self, column: str, width: int) -> Array:
        """Return (B, width, ...) with each image's rows first, then zeros. No image may have more than `width`."""
        values = self[column]
        result = np.zeros((len(self), width, *values.shape[1:]), values.dtype)
        result[np.arange(width) < self.counts[:, None]] = values
        return result


class InvertedTable(Table):
    """Weighted keys of images, in order of key: `key[k]` has the rows start[k]:start[k + 1] of `image` and `weight`.

    Its offsets only count each image's keys. `by_image` gives the ordinary table that they describe.
    """

    @classmethod
    def of(cls, table: Table) -> Self:
        """Invert a table with the columns `key` and `weight`."""
        order = np.argsort(table["key"], kind="stable")
        keys, counts = np.unique(table["key"], return_counts=True)
        images = np.repeat(np.arange(len(table), dtype=np.uint32), table.counts)
        columns = {"key": keys, "start": offsets_from(counts), "image": images[order], "weight": table["weight"][order]}
        return cls(columns, table.offsets)

    @classmethod
    def concatenate(cls, tables: Sequence[Self]) -> Self:
        return cls.of(Table.concatenate([table.by_image() for table in tables]))

    def take(self, images: Array) -> Self:
        return self.of(self.by_image().take(images))

    def by_image(self) -> Table:
        order, keys = np.argsort(self["image"], kind="stable"), np.repeat(self["key"], np.diff(self["start"]))
        return Table({"key": keys[order], "weight": self["weight"][order]}, self.offsets)


Features = Mapping[str, Table]
"""What one extractor says about a batch: named tables, each of the batch's length."""


def concatenate(batches: Sequence[Features]) -> Features:
    return {name: table.concatenate([batch[name] for batch in batches]) for name, table in batches[0].items()}


def take(features: Features, images: Array) -> Features:
    return {name: table.take(images) for name, table in features.items()}

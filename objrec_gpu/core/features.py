"""Ragged data of a batch of images, as flat columns plus offsets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]


def offsets_from(counts: ArrayLike) -> Array:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def places_in(offsets: Array, numbers: Array) -> Iterator[tuple[int, int]]:
    """For each number, the part between two offsets that holds it, and its place there."""
    parts = np.searchsorted(offsets, numbers, "right") - 1
    return zip(parts.tolist(), (numbers - offsets[parts]).tolist(), strict=True)


def best_of(scores: Array, count: int) -> Array:
    """The places of the `count` highest scores, in rising order of place. Of equal scores, the first are taken."""
    if count >= len(scores):
        return np.arange(len(scores))
    least = np.partition(scores, -count)[-count]
    above = np.flatnonzero(scores > least)
    return np.sort(np.concatenate([above, np.flatnonzero(scores == least)[: count - len(above)]]))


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

    def between(self, first: int, last: int) -> Self:
        """The images from `first` up to `last`, without a copy."""
        offsets = self.offsets[first : last + 1]
        columns = {name: column[offsets[0] : offsets[-1]] for name, column in self.columns.items()}
        return type(self)(columns, offsets - offsets[0])

    def padded(self, column: str, width: int) -> Array:
        """Return (B, width, ...) with each image's rows first, then zeros. No image may have more than `width`."""
        values = self[column]
        result = np.zeros((len(self), width, *values.shape[1:]), values.dtype)
        result[np.arange(width) < self.counts[:, None]] = values
        return result


Features = Mapping[str, Table]
"""What one extractor says about a batch: named tables, each of the batch's length."""


def concatenate(batches: Sequence[Features]) -> Features:
    return {name: Table.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def take(features: Features, images: Array) -> Features:
    return {name: table.take(images) for name, table in features.items()}

"""Shards: immutable HDF5 files of ragged tables, named after their checksum."""

import hashlib
import io
import re
import shlex
from collections.abc import Collection
from pathlib import Path

import h5py

from objrec_gpu.core.errors import DamagedIndexError
from objrec_gpu.core.features import Array, Features, InvertedTable, Table
from objrec_gpu.store.files import write_atomically
from objrec_gpu.store.manifest import SHARDS

_NAME = re.compile(r"[\w-]+\.[0-9a-f]{24}\.h5")
_INVERTED = "inverted"


class Shards:
    def __init__(self, index: Path) -> None:
        self._index, self._folder = index, index / SHARDS

    def write(self, kind: str, features: Features) -> str:
        """Store the tables and return the shard's name."""
        # Built in memory, because HDF5 crashes the process when a write to disk fails.
        buffer = io.BytesIO()
        with h5py.File(buffer, "w") as file:
            for name, table in features.items():
                for column, values in {**table.columns, "offsets": table.offsets}.items():
                    file.create_dataset(f"{name}/{column}", data=values, track_times=False)
                if isinstance(table, InvertedTable):
                    file[name].attrs[_INVERTED] = True
        content = buffer.getvalue()
        shard = f"{kind}.{_checksum(content)}.h5"
        write_atomically(self._folder / shard, content)
        return shard

    def read(self, shard: str) -> Features:
        with h5py.File(io.BytesIO(self._verified(shard)), "r") as file:
            return {name: _table(group) for name, group in file.items()}

    def read_one(self, shard: str, table: str, column: str, image: int) -> Array:
        """Read one image's rows of one column, without reading the rest, and so without the checksum."""
        try:
            with (self._folder / shard).open("rb") as content, h5py.File(content, "r") as file:
                start, stop = file[table]["offsets"][image : image + 2]
                rows: Array = file[table][column][start:stop]
                return rows
        except (OSError, KeyError, ValueError) as error:
            raise self._damaged(shard, "is missing or unreadable") from error

    def size(self, shard: str) -> int:
        try:
            return (self._folder / shard).stat().st_size
        except FileNotFoundError:  # a writer may delete it at any moment
            return 0

    def is_sound(self, shard: str) -> bool:
        try:
            self._verified(shard)
        except DamagedIndexError:
            return False
        return True

    def delete_all_but(self, wanted: Collection[str]) -> None:
        for path in self._folder.glob("*"):
            if path.name not in wanted and _NAME.fullmatch(path.name):
                path.unlink(missing_ok=True)

    def _verified(self, shard: str) -> bytes:
        try:
            content = (self._folder / shard).read_bytes()
        except FileNotFoundError as error:
            raise self._damaged(shard, "is missing") from error
        if not shard.endswith(f".{_checksum(content)}.h5"):
            raise self._damaged(shard, "does not match its checksum")
        return content

    def _damaged(self, shard: str, problem: str) -> DamagedIndexError:
        command = shlex.join(["objrec", "index", str(self._index)])
        return DamagedIndexError(f"{self._folder / shard} {problem}. Rebuild it with: {command}")


def _table(group: h5py.Group) -> Table:
    columns = {column: values[()] for column, values in group.items()}
    return (InvertedTable if _INVERTED in group.attrs else Table)(offsets=columns.pop("offsets"), columns=columns)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]

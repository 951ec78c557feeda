"""Named arrays as an HDF5 file that says in its user block where each one lies.

HDF5 takes a millisecond to find a file's arrays, and a query of a large index touches a thousand files.
"""

import io
import json
import math
import mmap
import zlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from objrec_gpu.core.features import Array, Arrays

USER_BLOCK, _ALIGNMENT = 4096, 16

Content = memoryview | mmap.mmap


class Extent(NamedTuple):
    start: int
    dtype: np.dtype[np.generic]
    shape: tuple[int, ...]
    row_bytes: int


def pack(arrays: Mapping[str, Array]) -> memoryview:
    """Built in memory, because HDF5 crashes the process when a write to disk fails."""
    import h5py

    buffer, extents = io.BytesIO(), {}
    with h5py.File(buffer, "w", userblock_size=USER_BLOCK, alignment_interval=_ALIGNMENT) as file:
        for name, values in arrays.items():
            dataset = file.create_dataset(name, data=values, track_times=False)
            extents[name] = dataset.id.get_offset() if values.size else 0, values.dtype.str, values.shape
    content = buffer.getbuffer()
    text = json.dumps(extents).encode().ljust(USER_BLOCK - 4)
    content[:USER_BLOCK] = text + _check(text)
    return content


def extents(content: Content) -> dict[str, Extent]:
    """Raises `ValueError` if the user block is damaged."""
    text, found = bytes(content[: USER_BLOCK - 4]), {}
    if content[USER_BLOCK - 4 : USER_BLOCK] != _check(text):
        raise ValueError("the user block fails its check")
    for name, (start, kind, shape) in json.loads(text).items():
        dtype = np.dtype(kind)
        found[name] = Extent(start, dtype, tuple(shape), dtype.itemsize * math.prod(shape[1:]))
    return found


def unpack(content: Content) -> Arrays:
    """The arrays share their memory with the content."""
    return {
        name: np.frombuffer(content, extent.dtype, math.prod(extent.shape), extent.start).reshape(extent.shape)
        for name, extent in extents(content).items()
    }


def _check(text: bytes) -> bytes:
    return zlib.crc32(text).to_bytes(4, "little")

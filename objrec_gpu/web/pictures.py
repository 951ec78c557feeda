"""The pictures that the server takes in and hands out. What it hands out is always a JPEG that it has made."""

from contextlib import suppress
from typing import Any

import cv2

from objrec_gpu.core.errors import ImageError, naming
from objrec_gpu.core.features import Array
from objrec_gpu.core.results import Preview
from objrec_gpu.engine.collection import Collection, Stored, id_of
from objrec_gpu.images.decode import Selection, full_size, load, read
from objrec_gpu.images.formats import sketch_format

_SIDE = 1280


def preview_of(source: Any) -> Preview:
    return load(source, _SIDE).preview(_SIDE)


def original_of(stored: Stored) -> bytes | None:
    """The file, if it is still the one that was indexed."""
    with suppress(ImageError):
        if (file := read(stored.path)).checksum == stored.entry.crc32:
            return file.content
    return None


def stand_in_for(stored: Stored, collection: Collection) -> Array:
    """The thumbnail at the original's size, so that boxes and polygons keep their meaning."""
    with naming(f"{stored.path} has gone or changed, and its thumbnail"):
        pixels = full_size(collection.thumbnail(id_of(stored.path)))
    return cv2.resize(pixels, (stored.entry.width, stored.entry.height), interpolation=cv2.INTER_CUBIC)


def cut_out(content: bytes, selection: Selection) -> Array:
    if sketch_format(content):
        raise ImageError("a sketch is added whole, without a box")
    pixels = full_size(content)
    left, top, right, bottom = map(round, selection.region(pixels.shape[1], pixels.shape[0]))
    if left == right or top == bottom:
        raise ImageError("the box holds no whole pixel")
    return pixels[top:bottom, left:right]

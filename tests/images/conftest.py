"""Writers of image files."""

import io
import struct

import numpy as np
import pillow_heif
import pytest
from PIL import Image

pillow_heif.register_heif_opener()

_FAITHFUL = {
    "JPEG": {"quality": 98, "subsampling": 0},
    "WEBP": {"lossless": True},
    "AVIF": {"quality": 100, "subsampling": "4:4:4", "speed": 10},
    "HEIF": {"quality": 95, "chroma": 444, "enc_params": {"preset": "ultrafast"}},
}


@pytest.fixture(scope="session")
def encode():
    """encode(array or PIL image, format, **options) gives a file's bytes, as faithful as the format allows."""

    def encode(image, format, **options):
        file = io.BytesIO()
        image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
        image.save(file, format, **_FAITHFUL.get(format, {}) | options)
        return file.getvalue()

    return encode


@pytest.fixture(scope="session")
def tiff():
    """tiff(array) writes (h, w, channels) of any number type, as Pillow cannot. The header may claim another size."""

    def tiff(array, turn=1, size=None):
        height, width, channels = array.shape
        width, height = size or (width, height)
        tags = {
            256: width,
            257: height,
            258: 8 * array.itemsize,
            259: 1,  # not compressed
            262: 1 if channels == 1 else 2,  # grey or RGB
            273: 8,  # where the pixels start
            274: turn,
            277: channels,
            278: height,
            279: array.nbytes,
            **({338: 2} if channels == 4 else {}),  # straight alpha
            339: "uif".index(array.dtype.kind) + 1,
        }
        entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
        directory = struct.pack("<H", len(tags)) + entries + bytes(4)
        return b"II*\0" + struct.pack("<I", 8 + array.nbytes) + array.tobytes() + directory

    return tiff


@pytest.fixture(scope="session")
def gap():
    """The largest difference between two pictures of one shape."""

    def gap(one, other):
        assert np.shape(one) == np.shape(other)
        return np.abs(np.asarray(one, float) - other).max()

    return gap

"""Pictures that came from memory. The index keeps them as files, so that a method added later can read them."""

import hashlib
import os
from pathlib import Path
from typing import Any

import cv2

from objrec_gpu.images import formats
from objrec_gpu.images.decode import full_size, load
from objrec_gpu.store.files import PARTIAL, write_atomically

PICTURES = "pictures"
_TRIAL_SIDE = 64


def kept_pictures(home: str) -> list[str]:
    return sorted(str(path) for path in Path(home, PICTURES).glob("[!.]*") if path.suffix != PARTIAL)


def keep_picture(home: str, source: Any) -> str:
    """Store a picture, and return its path."""
    path = path_for(home, content := as_file(source))
    if not os.path.exists(path):
        write_atomically(Path(path), content)
    return path


def as_file(source: Any) -> bytes:
    """A file's bytes as they are, if they decode, and pixels as PNG."""
    if isinstance(source, bytes):
        load(source, _TRIAL_SIDE)
        return source
    pixels = full_size(source)
    order = cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
    return cv2.imencode(".png", cv2.cvtColor(pixels, order))[1].tobytes()


def path_for(home: str, content: bytes) -> str:
    """By its content, so that a picture is kept once."""
    return os.path.join(home, PICTURES, f"{hashlib.sha256(content).hexdigest()[:16]}.{formats.suffix_of(content)}")

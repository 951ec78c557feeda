"""Pictures that came from memory. The index keeps them as files, so that a method added later can read them."""

import hashlib
import os
from pathlib import Path
from typing import Any

import cv2

from objrec_gpu.images import formats
from objrec_gpu.images.decode import full_size, require_picture
from objrec_gpu.store.files import PARTIAL, write_atomically

PICTURES = "pictures"


def kept_pictures(home: str) -> list[str]:
    return sorted(str(path) for path in Path(home, PICTURES).glob("[!.]*") if path.suffix != PARTIAL)


def keep_picture(home: str, source: Any) -> str:
    """Store a picture without loss, named by its content, and return its path. A file's bytes stay as they are."""
    if isinstance(source, bytes):
        require_picture(source)
        content, suffix = source, formats.suffix_of(source)
    else:
        pixels = full_size(source)
        order = cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
        content, suffix = cv2.imencode(".png", cv2.cvtColor(pixels, order))[1].tobytes(), "png"
    path = os.path.join(home, PICTURES, f"{hashlib.sha256(content).hexdigest()[:16]}.{suffix}")
    if not os.path.exists(path):
        write_atomically(Path(path), content)
    return path

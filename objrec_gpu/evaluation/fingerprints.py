"""Short names for code and data, which change whenever those do."""

import hashlib
import json
import os
import platform
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import objrec_gpu
from objrec_gpu.images.archives import locate

_LIBRARIES = ("torch", "numba", "numpy", "kornia", "opencv-python-headless", "pillow", "h5py", "hydra-core")


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def file_stamps(paths: Iterable[str]) -> list[tuple[str, int, int, int]]:
    statuses = ((path, os.stat(locate(path).archive or path)) for path in paths)
    # The change time shows an edit even if a tool has set the modification time back.
    return [(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for path, status in statuses]


def code_version(*places: Path) -> str:
    """A digest of the source files at or under the given places."""
    content = hashlib.sha256()
    for place in places:
        for path in sorted(place.rglob("*")) if place.is_dir() else [place]:
            if path.is_file() and "__pycache__" not in path.parts:
                content.update(path.read_bytes())
    return content.hexdigest()[:16]


@cache
def versions() -> dict[str, str]:
    """All the software that a figure depends on."""
    ours = {"objrec": objrec_gpu.__version__, "code": code_version(Path(objrec_gpu.__file__).parent)}
    return ours | {"python": platform.python_version()} | {name: metadata.version(name) for name in _LIBRARIES}

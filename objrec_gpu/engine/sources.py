"""The images that a caller names: paths, or pictures in memory."""

import logging
import os
from collections.abc import Collection, Iterable
from typing import Any

from objrec_gpu.core.errors import UsageError
from objrec_gpu.images.find import Listing, holds_images, list_images, require_existing
from objrec_gpu.images.lists import is_path_list, paths_in
from objrec_gpu.store.manifest import looks_like_index

log = logging.getLogger(__name__)


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def as_list(images: Any) -> list[Any]:
    """One image or path, or any iterable of them, a batch tensor included."""
    single = is_path(images) or isinstance(images, bytes) or getattr(images, "ndim", 4) < 4
    return [images] if single or not isinstance(images, Iterable) else list(images)


def list_folder(folder: str) -> Listing:
    return list_images(folder, leave_out=_is_output)


def stands_for_many(path: str) -> bool:
    return holds_images(path) or is_path_list(path)


def image_files(path: str) -> list[str]:
    """The file itself; the images under a folder or in a tar file, in path order; or those of a list, in its order."""
    require_existing(path)
    files = [file for one in paths_in(path) for file in (_readable_files(one) if holds_images(one) else [one])]
    if not files:
        raise UsageError(f"{path}: found no image in {'this folder' if os.path.isdir(path) else 'it'}.")
    return files


def _readable_files(folder: str) -> list[str]:
    listing = list_folder(folder)
    for path, reason in listing.unreadable.items():
        log.warning("%s is left out, wholly or in part: %s.", path, reason)
    return listing.files


def _is_output(names: Collection[str]) -> bool:
    """An index, or the folder of a Hydra run or sweep."""
    return looks_like_index(names) or ".hydra" in names or "multirun.yaml" in names

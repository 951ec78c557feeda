"""Finding the image files under the paths that a user names."""

import os
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from objrec_gpu.core.errors import UsageError
from objrec_gpu.images.archives import contents, is_archive, is_compressed_archive, is_file
from objrec_gpu.images.formats import is_worth_trying

# Made by file managers and servers, and full of previews. Names that start with a dot are left out too.
_SYSTEM_FOLDERS = frozenset({"@eaDir", "@Recycle", "#recycle", "#snapshot", "$RECYCLE.BIN", "__MACOSX"})
_COMPRESSED = "single images cannot be read out of a compressed tar file: decompress it to a .tar"


@dataclass
class Listing:
    files: list[str] = field(default_factory=list)  # in path order, each starting with the path as it was named
    unreadable: dict[str, str] = field(default_factory=dict)  # folders and dead links, with the reason
    other_files: int = 0  # documents, videos and the like


def require_existing(path: str) -> None:
    if not os.path.exists(path) and not is_file(path):
        raise UsageError(f"{path}: no such file or folder.")
    if is_compressed_archive(path) and os.path.isfile(path):
        raise UsageError(f"{path}: {_COMPRESSED}.")


def holds_images(path: str) -> bool:
    """A tar file counts as a folder."""
    return os.path.isdir(path) or is_archive(path)


def list_images(folder: str, leave_out: Callable[[Collection[str]], bool]) -> Listing:
    """Walk a folder or a tar file, following links but entering no folder twice.

    Args:
        leave_out: told the names in a subfolder, says whether to pass it over.
    """
    listing, seen = Listing(), set()
    top = os.path.realpath(folder)
    # Links wait at the far end, so that a folder is met under its own name first.
    waiting = deque([folder])
    if is_archive(folder):
        _list_archive(waiting.pop(), listing)
    while waiting:
        current = waiting.pop()
        real = os.path.realpath(current)
        if real in seen or (real != top and is_within(top, real)):
            continue
        seen.add(real)
        try:
            with os.scandir(current) as found:
                entries = {entry.name: entry for entry in found}
        except OSError as error:
            listing.unreadable[current] = f"folder cannot be read: {error.strerror}"
            continue
        if current != folder and leave_out(entries):
            continue
        for name in sorted(entries):
            if not name.startswith(".") and name not in _SYSTEM_FOLDERS:
                _sort_entry(entries[name], listing, waiting)
    listing.files.sort(key=path_order)
    return listing


def _sort_entry(entry: os.DirEntry[str], listing: Listing, waiting: deque[str]) -> None:
    try:
        if entry.is_symlink():
            entry.stat()  # a dead link may lead to a drive that is not mounted: that is no deletion
        if entry.is_dir():
            (waiting.appendleft if entry.is_symlink() else waiting.append)(entry.path)
        elif is_archive(entry.path):
            _list_archive(entry.path, listing)
        elif entry.is_file() and is_worth_trying(entry.path):
            listing.files.append(entry.path)
        elif is_compressed_archive(entry.name):
            listing.unreadable[entry.path] = _COMPRESSED
        else:
            listing.other_files += 1
    except OSError as error:
        listing.unreadable[entry.path] = f"link cannot be followed: {error.strerror}"


def _list_archive(path: str, listing: Listing) -> None:
    try:
        images, others, problem = contents(path)
    except OSError as error:
        images, others, problem = {}, 0, f"cannot be read: {error.strerror}"
    listing.files += [os.path.join(path, name) for name in images]
    listing.other_files += others
    if problem:
        listing.unreadable[path] = problem


def path_order(path: str) -> str:
    """A sort key that keeps a folder's files together: `a/1` comes before `a-b/1`."""
    return path.replace(os.sep, "\0")


def is_within(path: str, folder: str) -> bool:
    """True for the folder itself too. Both are absolute and normalised."""
    return path == folder or path.startswith(os.path.join(folder, ""))


def canonical(path: str, real: Callable[[str], str] = os.path.realpath) -> str:
    """One absolute name for every way to write a path. A linked file keeps its own name, which may be its label."""
    if os.path.isdir(path):
        return real(path)
    folder, name = os.path.split(path.rstrip(os.sep))
    return os.path.join(real(folder), name)

"""Images inside tar files, such as the shards of a WebDataset. Such an image has the path FILE.tar/NAME."""

import errno
import os
import re
import stat
import tarfile
import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

import cachetools

from objrec_gpu.images.formats import is_named_like_picture

_INSIDE = re.compile(rf"\.tar(?={re.escape(os.sep)})", re.IGNORECASE)
_COMPRESSED = re.compile(r"\.(tgz|tbz2?|txz|tar\.(gz|bz2|xz|zst|lz4))\Z", re.IGNORECASE)
_REMEMBERED = 2_000_000  # images


@dataclass(frozen=True, slots=True)
class Located:
    """A path, with what saves another process the search through a tar file."""

    path: str
    archive: str | None = None
    start: int = 0
    size: int = 0
    modified_ns: int = 0  # of the tar file, since its members often have no time of their own

    def __fspath__(self) -> str:
        return self.path


class Contents(NamedTuple):
    images: dict[str, tuple[int, int]]  # start and size, by name
    other_files: int
    problem: str | None  # why the rest cannot be listed


def is_archive(path: str) -> bool:
    return path.lower().endswith(".tar") and os.path.isfile(path)


def is_compressed_archive(path: str) -> bool:
    return bool(_COMPRESSED.search(path))


def contents(archive: str) -> Contents:
    status = os.stat(archive)
    return _contents(archive, status.st_size, status.st_mtime_ns)


def locate(path: str) -> Located:
    """Raises `OSError` if the path leads into a tar file that does not give it."""
    for found in _INSIDE.finditer(path):
        archive = path[: found.end()]
        if stat.S_ISREG((status := os.stat(archive)).st_mode):
            images, _, problem = _contents(archive, status.st_size, status.st_mtime_ns)
            if span := images.get(path[found.end() + 1 :]):
                return Located(path, archive, *span, status.st_mtime_ns)
            raise OSError(errno.EIO, problem) if problem else OSError(errno.ENOENT, os.strerror(errno.ENOENT))
    return Located(path)


def try_to_locate(path: str) -> Located:
    """Leaves it to the reader to say what is wrong."""
    try:
        return locate(path)
    except (OSError, ValueError):  # the latter for a NUL in the path
        return Located(path)


def stamp(path: str) -> tuple[int, int]:
    """The size and the time of a file, also of one in a tar file."""
    try:
        status = os.stat(path)
    except NotADirectoryError:
        if (member := locate(path)).archive is None:
            raise
        return member.size, member.modified_ns
    return status.st_size, status.st_mtime_ns


def is_file(path: str) -> bool:
    return os.path.isfile(path) or try_to_locate(path).archive is not None


@cachetools.cached(
    cachetools.LRUCache(_REMEMBERED, getsizeof=lambda found: min(_REMEMBERED, len(found.images) + 1)),
    condition=threading.Condition(),
)
def _contents(archive: str, size: int, modified_ns: int) -> Contents:
    """The size and the time keep a changed file from being answered out of the cache."""
    return READER.get()(archive, size, modified_ns)


def read_headers(archive: str, size: int, modified_ns: int) -> Contents:
    images, others = dict[str, tuple[int, int]](), 0
    try:
        with tarfile.open(archive, "r:") as file:
            while member := file.next():
                file.members.clear()  # type: ignore[attr-defined]
                name, original = (os.path.normpath(text.lstrip("/")) for text in (member.name, member.linkname))
                if member.isdir() or any(part.startswith(".") or part == "__MACOSX" for part in name.split(os.sep)):
                    continue
                if member.islnk() and original in images:
                    images[name] = images[original]
                elif not member.isreg() or member.issparse() or not is_named_like_picture(name):
                    others += 1
                elif member.offset_data + member.size <= size:
                    images[name] = member.offset_data, member.size
            # tarfile takes a damaged or missing header for the end.
            file.fileobj.seek(file.offset)
            if file.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("it has no proper end")
    except (tarfile.TarError, ValueError) as error:
        return Contents(images, others, f"the tar file is cut short, damaged or compressed ({error})")
    return Contents(images, others, None)


READER: ContextVar[Callable[[str, int, int], Contents]] = ContextVar("reader", default=read_headers)
"""What finds the contents that are not in memory."""

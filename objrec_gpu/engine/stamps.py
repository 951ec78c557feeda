"""Whether a file is still what the catalogue says."""

import os

from objrec_gpu.core.errors import ImageError
from objrec_gpu.images.archives import stamp
from objrec_gpu.images.decode import read
from objrec_gpu.store.catalogue import Entry


def is_gone(path: str) -> bool:
    try:
        if not os.path.islink(path):
            stamp(path)
    except OSError as error:  # no permission, or a failing drive, is no deletion
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def stamp_or_none(path: str) -> tuple[int, int] | None:
    try:
        return stamp(path)
    except OSError:
        return None


def if_unchanged(entry: Entry, path: str) -> Entry | None:
    """The entry, with the file's present time, if the file has the same content. Only a new time costs a read."""
    try:
        size, modified_ns = stamp(path)
        if size != entry.size:
            return None
        if modified_ns == entry.modified_ns:
            return entry
        file = read(path)
    except (OSError, ImageError):
        return None
    return entry._replace(modified_ns=file.modified_ns) if file.checksum == entry.crc32 else None

"""Keeping the tables of contents of tar files in the index. Their headers take minutes for a million images."""

import gzip
import hashlib
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from objrec_gpu.images.archives import READER, Contents, read_headers
from objrec_gpu.store.files import write_atomically
from objrec_gpu.store.manifest import find_manifest
from objrec_gpu.store.writer import Writer

TAR_TABLES = "tars"


@contextmanager
def keeping_tar_tables(writer: Writer) -> Iterator[None]:
    """Meanwhile, this thread reads a tar file's headers only if its size or time differs from its table's."""
    unwritten: dict[Path, bytes] = {}

    def read(archive: str, size: int, modified_ns: int) -> Contents:
        name = hashlib.sha256(os.fsencode(os.path.realpath(archive))).hexdigest()[:24]
        path = writer.index / TAR_TABLES / f"{name}.json.gz"  # gzip, for its checksum
        with suppress(OSError, EOFError, zlib.error, ValueError):
            stamp, images, other_files = json.loads(gzip.decompress(path.read_bytes()))
            if stamp == [size, modified_ns]:
                return Contents({name: tuple(span) for name, span in images.items()}, other_files, None)
        found = read_headers(archive, size, modified_ns)
        if found.images and not found.problem:
            table = json.dumps([[size, modified_ns], found.images, found.other_files])
            unwritten[path] = gzip.compress(table.encode(), compresslevel=1)
        return found

    token = READER.set(read)
    try:
        yield
    finally:
        READER.reset(token)
        # Only now, since a run that fails before its first commit must leave no index behind.
        for path, table in unwritten.items() if find_manifest(writer.index) else ():
            write_atomically(path, table)

"""Taking images out of an index."""

import os
from collections.abc import Sequence
from pathlib import Path

from objrec_gpu.core.errors import UsageError
from objrec_gpu.images.find import canonical
from objrec_gpu.store.catalogue import INSIDE_INDEX
from objrec_gpu.store.skipped import read_skipped, write_skipped
from objrec_gpu.store.writer import Writer


def remove(writer: Writer, paths: Sequence[str]) -> int:
    """Remove the images at or under the paths, which need not exist any more. Returns how many there were."""
    # Both spellings, since the index holds a linked subfolder under the name by which it was met.
    named = {spelling: path for path in paths for spelling in (canonical(path), os.path.abspath(path))}
    idle = dict.fromkeys(paths)

    def named_by(path: str) -> str | None:
        found = None
        while True:
            if path in named:
                found = path
                idle.pop(named[path], None)
            if path == (path := os.path.dirname(path)):
                return found

    removed, own_pictures, count = writer.removed, [], 0
    for place, entry in writer.living():
        path = entry.path(writer.home)
        if by := named_by(path):
            writer.drop(place, entry)
            count += 1
            if entry.root == INSIDE_INDEX:
                own_pictures.append(path)
            else:
                removed[path] = by
    skipped = {path: reason for path, reason in read_skipped(writer.index).items() if not named_by(path)}
    if idle:
        raise UsageError(f"{next(iter(idle))}: {writer.index} holds no image at this path. Nothing was removed.")
    writer.removed = removed
    writer.commit()
    write_skipped(writer.index, skipped)
    for path in own_pictures:
        Path(path).unlink(missing_ok=True)
    return count

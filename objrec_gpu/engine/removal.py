"""Taking images out of an index."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from objrec_gpu.core.errors import UsageError
from objrec_gpu.engine.targets import upwards
from objrec_gpu.images.find import canonical, is_within
from objrec_gpu.images.lists import paths_in
from objrec_gpu.store.catalogue import INSIDE_INDEX
from objrec_gpu.store.skipped import read_skipped, write_skipped
from objrec_gpu.store.writer import Writer


def remove(writer: Writer, paths: Sequence[str]) -> int:
    """Remove the images at or under the paths, which need not exist any more. Returns how many there were."""
    paths = [one for path in paths for one in paths_in(path)]
    # Both spellings, since the index holds a linked subfolder under the name by which it was met.
    # An empty path has none: it would stand for the working directory.
    real = cache(os.path.realpath)
    spellings = {path: {canonical(path, real), os.path.abspath(path)} if path else set() for path in paths}
    named, used = {spelling for both in spellings.values() for spelling in both}, set[str]()

    def named_by(path: str, within: str = "") -> str | None:
        """The widest of the paths that holds this one."""
        found = [around for around in upwards(path) if around in named and is_within(around, within)]
        used.update(found)
        return found[-1] if found else None

    removed, own_pictures, count = writer.removed, [], 0
    for place, path, entry in writer.living(named, named):
        # The index holds the only copy of its own pictures. A folder that merely lies around it does not name them.
        if by := named_by(path, writer.home if entry.root == INSIDE_INDEX else ""):
            writer.drop(place)
            count += 1
            if entry.root == INSIDE_INDEX:
                own_pictures.append(path)
            else:
                removed[path] = by
    skipped = {path: reason for path, reason in read_skipped(writer.index).items() if not named_by(path)}
    if idle := [path for path in paths if used.isdisjoint(spellings[path])]:
        raise UsageError(f"{idle[0]}: {writer.index} holds no image at this path. Nothing was removed.")
    writer.removed = removed
    writer.commit()
    write_skipped(writer.index, skipped)
    for path in own_pictures:
        Path(path).unlink(missing_ok=True)
    return count

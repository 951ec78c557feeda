"""How the files on disk differ from the catalogue."""

import logging
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from objrec_gpu.core.errors import ImageError
from objrec_gpu.engine.targets import Targets, innermost
from objrec_gpu.images.decode import read
from objrec_gpu.images.find import is_within
from objrec_gpu.store.catalogue import INSIDE_INDEX, Entry
from objrec_gpu.store.writer import Place, Writer

log = logging.getLogger(__name__)

_PRUNE_SHARE = 0.1


@dataclass
class Difference:
    wanted: list[str] = field(default_factory=list)  # new and changed files
    outdated: dict[str, tuple[Place, Entry]] = field(default_factory=dict)  # the entries of the changed ones
    unchanged: int = 0
    kept_out: int = 0  # by an earlier `remove`
    dropped: int = 0
    held: int = 0  # vanished, but too many to drop unasked


def compare(writer: Writer, targets: Targets, prune: bool) -> Difference:
    """Find what must be extracted. What needs no extraction is staged at once: labels and deletions."""
    writer.manifest.folders.update(targets.folders)
    removed = {path: by for path, by in writer.removed.items() if not _is_named_again(path, by, targets)}
    writer.removed = removed

    waiting = {path: target for path, target in targets.files.items() if path not in removed}
    difference = Difference(kept_out=len(targets.files) - len(waiting))
    totals, vanished = Counter[str](), defaultdict(list)
    for place, entry in writer.living():
        path = entry.path(writer.home)
        folder = innermost(path, targets.folders) if entry.root != INSIDE_INDEX else None
        if folder:
            totals[folder] += 1
        if path in waiting:
            current = if_unchanged(entry, path)
            if current is None:
                difference.outdated[path] = place, entry
                continue
            target = waiting.pop(path)
            current = current._replace(label=target.label) if target.relabel else current
            if current != entry:
                writer.edit(place, current)
            difference.unchanged += 1
        elif folder and not innermost(path, targets.unreadable) and is_gone(path):
            vanished[folder].append((place, entry))
    difference.wanted = list(waiting)

    for folder, gone in vanished.items():
        if prune or len(gone) <= _PRUNE_SHARE * totals[folder]:
            difference.dropped += len(gone)
            for place, entry in gone:
                writer.drop(place, entry)
        else:
            difference.held += len(gone)
            log.warning(
                "%d of the %d images under %s have vanished. They stay in the index, in case a drive is not "
                "mounted. Pass prune=true to drop them.",
                *(len(gone), totals[folder], folder),
            )
    return difference


def _is_named_again(path: str, removed_by: str, targets: Targets) -> bool:
    """True if the call names the file, or a folder around it that is no wider than what was removed."""
    folder = innermost(path, targets.folders)
    return path in targets.named or (folder is not None and is_within(folder, removed_by))


def is_gone(path: str) -> bool:
    try:
        os.lstat(path)
    except OSError as error:  # no permission, or a failing drive, is no deletion
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def if_unchanged(entry: Entry, path: str) -> Entry | None:
    """The entry, with the file's present time, if the file has the same content. Only a new time costs a read."""
    try:
        status = os.stat(path)
        if status.st_size != entry.size:
            return None
        if status.st_mtime_ns == entry.modified_ns:
            return entry
        file = read(path)
    except (OSError, ImageError):
        return None
    return entry._replace(modified_ns=file.modified_ns) if file.checksum == entry.crc32 else None

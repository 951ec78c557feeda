"""How the files on disk differ from the catalogue."""

import logging
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from objrec_gpu.engine.moves import follow_loose_files
from objrec_gpu.engine.stamps import if_unchanged, is_gone, stamp_or_none
from objrec_gpu.engine.targets import Targets, innermost
from objrec_gpu.images.find import is_within
from objrec_gpu.store.writer import Place, Writer

log = logging.getLogger(__name__)

_PRUNE_SHARE = 0.1


@dataclass
class Difference:
    wanted: list[str] = field(default_factory=list)  # new and changed files
    outdated: dict[str, tuple[Place, str]] = field(default_factory=dict)  # where the changed ones are, and their labels
    unchanged: int = 0
    kept_out: int = 0  # by an earlier `remove`
    dropped: int = 0
    held: int = 0  # vanished, but too many to drop unasked


def compare(writer: Writer, targets: Targets, prune: bool) -> Difference:
    """Find what must be extracted. What needs no extraction is staged at once: moves, labels and deletions."""
    follow_loose_files(writer, targets.loose_roots)
    writer.manifest.folders.update(targets.folders)
    removed = {path: by for path, by in writer.removed.items() if not _is_named_again(path, by, targets)}
    writer.removed = removed

    around = lru_cache(maxsize=1024)(lambda parent: innermost(parent or os.sep, targets.folders))
    waiting = targets.files.copy()
    difference = Difference(kept_out=sum(waiting.pop(path, None) is not None for path in removed))
    totals, vanished = Counter[str | None](), defaultdict(list)
    for segment, catalogue, paths in writer.pages(targets.files, targets.folders):
        if not paths:
            continue
        stamps, outside = catalogue.stamps(), catalogue.outside_index.tolist()
        folders = {row: around(path.rpartition(os.sep)[0]) for row, path in paths.items() if outside[row]}
        totals.update(folders.values())
        for row, path in paths.items():
            if (target := waiting.get(path)) is None:
                if (folder := folders.get(row)) and not innermost(path, targets.unreadable) and is_gone(path):
                    vanished[folder].append((segment, row))
                continue
            if target.relabel or stamp_or_none(path) != stamps[row]:
                entry = catalogue.entry(row)
                current = if_unchanged(entry, path)
                if current is None and is_gone(path):  # a list names it still
                    vanished[folders.get(row) or target.root].append((segment, row))
                    del waiting[path]
                    continue
                if current is None:
                    difference.outdated[path] = (segment, row), entry.label
                    continue
                current = current._replace(label=target.label(path)) if target.relabel else current
                if current != entry:
                    writer.edit((segment, row), current)
            del waiting[path]
            difference.unchanged += 1
    difference.wanted = list(waiting)

    for folder, gone in vanished.items():
        total = totals[folder] or totals[None]
        if prune or len(gone) <= _PRUNE_SHARE * total:
            difference.dropped += len(gone)
            for place in gone:
                writer.drop(place)
        else:
            difference.held += len(gone)
            log.warning(
                "%d of the %d images under %s have vanished. They stay in the index, in case a drive is not "
                "mounted. Pass prune=true to drop them.",
                *(len(gone), total, folder),
            )
    return difference


def _is_named_again(path: str, removed_by: str, targets: Targets) -> bool:
    """True if the call names the file, or a folder around it that is no wider than what was removed."""
    folder = innermost(path, targets.folders)
    return path in targets.named or (folder is not None and is_within(folder, removed_by))

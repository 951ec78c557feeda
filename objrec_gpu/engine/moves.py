"""Following a collection that has moved, so that nothing is extracted again."""

import logging
import os
from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache

from objrec_gpu.engine.stamps import if_unchanged, is_gone
from objrec_gpu.engine.targets import innermost, upwards
from objrec_gpu.images.find import canonical, holds_images
from objrec_gpu.store.catalogue import INSIDE_INDEX, Entry
from objrec_gpu.store.writer import Writer

log = logging.getLogger(__name__)

_SAMPLE = 20  # files


def follow_moves(writer: Writer, paths: Iterable[str]) -> dict[str, str]:
    """Re-point each folder of the index that is gone, if a new one among `paths` holds most of a sample of its files.

    Returns:
        Each folder's new path, by its old one.
    """
    known = writer.manifest.folders
    return _follow(writer, set(filter(holds_images, paths)) - known.keys(), known)


def follow_loose_files(writer: Writer, roots: set[str]) -> None:
    """The same for files that are named one by one or in a list, whose common folder only the catalogues know."""
    known = set[str]()
    for segment in range(len(writer.manifest.segments)):
        if roots <= known:
            return
        known |= writer.catalogue(segment).distinct("root")
    _follow(writer, roots - known, sorted(known - {INSIDE_INDEX, *writer.manifest.folders}))


def _follow(writer: Writer, new_folders: set[str], known: Collection[str]) -> dict[str, str]:
    # A link left in a folder's place means a move too: the files are now met under their real path.
    gone = [old for old in known if is_gone(old) or canonical(old) != old] if new_folders else []
    samples = _samples(writer, gone)

    def has_moved(old: str, new: str) -> bool:
        found = sum(if_unchanged(entry, new + path[len(old) :]) is not None for path, entry in samples[old])
        return 2 * found > len(samples[old])

    moves: dict[str, str] = {}
    for new in sorted(new_folders):
        likeliest_first = sorted(gone, key=lambda old: os.path.basename(old) != os.path.basename(new))
        if found := next((old for old in likeliest_first if old not in moves and has_moved(old, new)), None):
            log.info("%s has moved to %s.", found, new)
            moves[found] = new
    if moves:
        _repoint(writer, moves)
    return moves


def _samples(writer: Writer, folders: list[str]) -> dict[str, list[tuple[str, Entry]]]:
    """Evenly spread files under each folder, in one pass: whenever there are enough, every other one goes."""
    samples: dict[str, list[tuple[str, Entry]]] = {folder: [] for folder in folders}
    seen, steps = Counter[str](), dict.fromkeys(folders, 1)
    around = lru_cache(maxsize=1024)(lambda parent: samples.keys() & upwards(parent))
    for _, path, entry in writer.living((), folders):
        for folder in around(os.path.dirname(path)) if entry.root != INSIDE_INDEX else ():
            if seen[folder] % steps[folder] == 0:
                samples[folder].append((path, entry))
            if len(samples[folder]) > 2 * _SAMPLE:
                samples[folder], steps[folder] = samples[folder][::2], 2 * steps[folder]
            seen[folder] += 1
    return samples


def _repoint(writer: Writer, moves: dict[str, str]) -> None:
    def moved(path: str) -> str:
        old = innermost(path, moves)
        return moves[old] + path[len(old) :] if old else path

    taken = {path for page in writer.pages((), moves.values()) for path in page.paths.values()}
    around = lru_cache(maxsize=1024)(lambda parent: innermost(parent, moves))
    for place, path, entry in writer.living((), moves):
        if entry.root != INSIDE_INDEX and (old := around(os.path.dirname(path))):
            is_taken = moves[old] + path[len(old) :] in taken
            writer.edit(place, entry._replace(root=moves[old], name=path[len(old) + 1 :], alive=not is_taken))
    writer.removed = {moved(path): moved(by) for path, by in writer.removed.items()}
    folders = {moved(folder): moved(rule) for folder, rule in writer.manifest.folders.items()}
    writer.manifest.folders.clear()
    writer.manifest.folders.update(folders)

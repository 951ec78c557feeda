"""Following a collection that has moved, so that nothing is extracted again."""

import logging
import os
from collections.abc import Sequence

from objrec_gpu.engine.difference import if_unchanged, is_gone
from objrec_gpu.engine.targets import innermost, upwards
from objrec_gpu.images.find import canonical
from objrec_gpu.store.catalogue import INSIDE_INDEX, Entry
from objrec_gpu.store.writer import Place, Writer

log = logging.getLogger(__name__)

_SAMPLE = 20  # files


def follow_moves(writer: Writer, paths: Sequence[str]) -> dict[str, str]:
    """Re-point each folder of the index that is gone, if a new one among `paths` holds most of a sample of its files.

    Returns:
        Each folder's new path, by its old one.
    """
    known = writer.manifest.folders
    new_folders = sorted({canonical(path) for path in paths if os.path.isdir(path)} - known.keys())
    # A link left in a folder's place means a move too: the files are now met under their real path.
    gone = [old for old in known if is_gone(old) or os.path.realpath(old) != old] if new_folders else []
    inside: dict[str, list[str]] = {old: [] for old in gone}
    living = {entry.path(writer.home): (place, entry) for place, entry in writer.living()} if gone else {}
    for path, (_, entry) in living.items():
        for old in inside.keys() & upwards(path) if entry.root != INSIDE_INDEX else ():
            inside[old].append(path)

    def has_moved(old: str, new: str) -> bool:
        sample = inside[old][:: len(inside[old]) // _SAMPLE + 1]
        return 2 * sum(if_unchanged(living[path][1], new + path[len(old) :]) is not None for path in sample) > len(
            sample
        )

    moves: dict[str, str] = {}
    for new in new_folders:
        likeliest_first = sorted(gone, key=lambda old: os.path.basename(old) != os.path.basename(new))
        if found := next((old for old in likeliest_first if old not in moves and has_moved(old, new)), None):
            log.info("%s has moved to %s.", found, new)
            moves[found] = new
    if moves:
        _repoint(writer, moves, living)
    return moves


def _repoint(writer: Writer, moves: dict[str, str], living: dict[str, tuple[Place, Entry]]) -> None:
    def moved(path: str) -> str:
        old = innermost(path, moves)
        return moves[old] + path[len(old) :] if old else path

    for path, (place, entry) in living.items():
        if entry.root != INSIDE_INDEX and (old := innermost(path, moves)):
            is_taken = moved(path) in living
            writer.edit(place, entry._replace(root=moves[old], name=path[len(old) + 1 :], alive=not is_taken))
    writer.removed = {moved(path): moved(by) for path, by in writer.removed.items()}
    folders = {moved(folder): moved(rule) for folder, rule in writer.manifest.folders.items()}
    writer.manifest.folders.clear()
    writer.manifest.folders.update(folders)

"""The label of an image file."""

import logging
import os
from collections.abc import Callable, Sequence

from objrec_gpu.core.errors import UsageError
from objrec_gpu.images.find import canonical
from objrec_gpu.images.sheet import NoSuchFileError, read_sheet

log = logging.getLogger(__name__)

Labeller = Callable[[str, str], str]
"""Takes a root folder and the full path of a file under it."""


def _by_stem(root: str, path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _by_folder(root: str, path: str) -> str:
    return os.path.basename(os.path.dirname(path))


def _by_depth(root: str, path: str) -> str:
    folder = os.path.dirname(path)
    return (_by_stem if folder == root or folder.lower().endswith(".tar") else _by_folder)(root, path)


RULES: dict[str, Labeller] = {"auto": _by_depth, "folder": _by_folder, "stem": _by_stem}


def labeller(rule: str, roots: Sequence[str]) -> Labeller:
    """Make a rule's labeller. A CSV file has the columns path and label; files that it omits follow `auto`."""
    if rule in RULES:
        return RULES[rule]
    if not os.path.isfile(rule):
        raise UsageError(f"labels={rule} is neither {', '.join(RULES)} nor a CSV file.")
    listed: dict[str, str] = {}
    missing = []
    for row in read_sheet(rule, ("path", "label")):
        try:
            path, label = row.image_path(*roots, "."), row.cells["label"]
        except NoSuchFileError as error:  # deleting a picture should not block every later sync
            missing.append(error)
            continue
        if listed.setdefault(canonical(path), label) != label:
            raise row.refuse(f"{row.cells['path']} has another label in an earlier row")
    if not listed:
        raise missing[0] if missing else UsageError(f"{rule}: there is no row under the header.")
    if missing:
        log.warning("%s Rows like this one, %d in all, are ignored.", missing[0], len(missing))
    return lambda root, path: listed.get(canonical(path)) or _by_depth(root, path)

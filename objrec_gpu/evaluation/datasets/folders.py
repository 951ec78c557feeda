"""Data sets whose folders and file names hold the truth."""

import os
import re

from objrec_gpu.core.errors import UsageError
from objrec_gpu.engine.sources import list_folder
from objrec_gpu.evaluation.datasets.dataset import IMAGES, KINDS, MODELS, Sample, from_front
from objrec_gpu.images.find import canonical
from objrec_gpu.images.labels import RULES

_COIL_NAME = re.compile(r"(obj\d+)__(\d+)\.\w+")
_UKBENCH_NAME = re.compile(r"ukbench(\d+)\.\w+")
_UKBENCH_VIEWS = 4


def guess_layout(root: str) -> str:
    if _role_folders(root):
        return "folders"
    names = [os.path.basename(path) for path in list_folder(root).files]
    for layout, pattern in (("coil", _COIL_NAME), ("ukbench", _UKBENCH_NAME)):
        if 2 * sum(bool(pattern.fullmatch(name)) for name in names) > len(names):
            return layout
    return "folders"


def read_folders(root: str) -> list[Sample]:
    """Labels are as `objrec index` gives them. Without folders named for roles, the set is one of images."""
    roles = _role_folders(root)
    samples = [
        Sample(canonical(path), RULES["auto"](folder, path), role, _coil_angle(path))
        for role, folder in (roles or {IMAGES: root}).items()
        for path in list_folder(folder).files
    ]
    if not roles and len({sample.label for sample in samples}) == len(samples):
        raise UsageError(
            f"{root} is no data set. It needs models/<label>/ and queries/<label>/, or images/<label>/; or name a "
            "CSV manifest, COIL-100 or UKBench."
        )
    return samples


def read_coil(root: str) -> list[Sample]:
    return [
        Sample(path, name[1], MODELS if _coil_angle(path) == 0 else "queries", _coil_angle(path))
        for name, path in _named(root, _COIL_NAME, "obj1__0.png")
    ]


def read_ukbench(root: str) -> list[Sample]:
    return [
        Sample(path, f"object{int(name[1]) // _UKBENCH_VIEWS}", IMAGES)
        for name, path in _named(root, _UKBENCH_NAME, "ukbench00000.jpg")
    ]


def _role_folders(root: str) -> dict[str, str]:
    folders = {entry.name.lower(): entry.path for entry in os.scandir(root) if entry.is_dir()}
    return {role: folders[role] for role in (MODELS, *KINDS) if role in folders}


def _coil_angle(path: str) -> float | None:
    name = _COIL_NAME.fullmatch(os.path.basename(path))
    return from_front(int(name[2])) if name else None


def _named(root: str, pattern: re.Pattern[str], example: str) -> list[tuple[re.Match[str], str]]:
    """The files of that name, at any depth. Of copies in other formats or as thumbnails, the largest is taken."""
    found = {}
    for path in sorted(list_folder(root).files, key=os.path.getsize):
        if name := pattern.fullmatch(os.path.basename(path)):
            found[name.groups()] = name, canonical(path)
    if not found:
        raise UsageError(f"{root} has no file with a name like {example}.")
    return list(found.values())

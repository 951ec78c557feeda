"""What a call to `add` names, as files with their roots and labels."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from objrec_gpu.engine.sources import list_folder
from objrec_gpu.images.find import canonical
from objrec_gpu.images.labels import RULES, labeller


class Target(NamedTuple):
    root: str
    label: str
    relabel: bool  # whether the label replaces that of an image which is already indexed


@dataclass
class Targets:
    files: dict[str, Target] = field(default_factory=dict)  # by absolute path
    folders: dict[str, str] = field(default_factory=dict)  # as named in the call, with their rule for labels
    named: set[str] = field(default_factory=set)  # folders and files
    unreadable: dict[str, str] = field(default_factory=dict)
    other_files: int = 0


def find_targets(
    paths: Sequence[str], labels: Sequence[str | None], rule: str | None, known_folders: dict[str, str]
) -> Targets:
    """List the files under `paths`.

    Args:
        labels: for each path, the caller's own label for everything under it, or None.
        rule: for the other labels. None keeps the rule that a folder had before.
        known_folders: those of the index, with their rules.
    """
    given = dict(zip(map(canonical, paths), labels, strict=True))
    folders = sorted(path for path in given if os.path.isdir(path))
    files = sorted(given.keys() - set(folders))
    # Files named one by one, as a shell's glob does, are labelled as if their common folder had been named.
    all_folders = {*known_folders, *folders}
    homes = {file: innermost(file, all_folders) for file in files}
    strays = [os.path.dirname(file) for file, home in homes.items() if home is None]
    common = os.path.commonpath(strays) if strays else ""
    roots = {folder: folder for folder in folders} | {file: home or common for file, home in homes.items()}

    if rule is not None and rule not in RULES:
        rule = os.path.abspath(rule) if os.path.exists(rule) else rule
    rules = {root: rule or known_folders.get(root, "auto") for root in roots.values()}
    # A sheet may also list files of the folders that an earlier call named with it.
    ruled = (known_folders | rules).items()
    labellers = {one: labeller(one, [root for root, its in ruled if its == one]) for one in set(rules.values())}
    targets = Targets(folders={folder: rules[folder] for folder in folders}, named=set(given))
    for path, root in roots.items():
        found = [path]
        if path == root:
            listing = list_folder(path)
            found = listing.files
            targets.unreadable |= listing.unreadable
            targets.other_files += listing.other_files
        label, label_of = given[path], labellers[rules[root]]
        # A sheet may have been edited since the last run. The other rules would only undo the caller's labels.
        relabel = label is not None or rule is not None or rules[root] not in RULES
        targets.files |= {
            file: Target(root, label_of(root, file) if label is None else label, relabel) for file in found
        }
    return targets


def innermost(path: str, folders: Collection[str]) -> str | None:
    # Up the path, not along the folders, of which a shell's glob may name thousands.
    return next((folder for folder in upwards(path) if folder in folders), None)


def upwards(path: str) -> Iterator[str]:
    """The path, and then each folder around it."""
    while True:
        yield path
        if path == (path := os.path.dirname(path)):
            return

"""What a call to `add` names, as files with their roots and labels."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import repeat
from typing import NamedTuple

from objrec_gpu.engine.sources import list_folder
from objrec_gpu.images.find import canonical, holds_images
from objrec_gpu.images.labels import RULES, Labeller, labeller
from objrec_gpu.images.lists import is_path_list, paths_in


class Target(NamedTuple):
    """How to file an image. Many share one, so that a million of them take little memory."""

    root: str
    labeller: Labeller | str  # or the label itself
    relabel: bool  # whether the label replaces that of an image which is already indexed

    def label(self, path: str) -> str:
        return self.labeller if isinstance(self.labeller, str) else self.labeller(self.root, path)


@dataclass
class Targets:
    files: dict[str, Target] = field(default_factory=dict)  # by absolute path
    folders: dict[str, str] = field(default_factory=dict)  # as named in the call, with their rule for labels
    named: set[str] = field(default_factory=set)  # folders and files. Those in a list are not
    loose_roots: set[str] = field(default_factory=set)  # of the files that lie in no indexed folder
    unreadable: dict[str, str] = field(default_factory=dict)
    other_files: int = 0


def without_lists(paths: dict[str, str | None]) -> tuple[dict[str, str | None], dict[str, str | None]]:
    """Split paths with their labels into folders and files, and the files that lists name. All become canonical."""
    named, listed, real = dict[str, str | None](), dict[str, str | None](), cache(os.path.realpath)
    for path, label in paths.items():
        files = listed if is_path_list(path) else named
        for one in paths_in(path):
            (named if holds_images(one) else files)[canonical(one, real)] = label
    return named, listed


def find_targets(
    named: dict[str, str | None], listed: dict[str, str | None], rule: str | None, known_folders: dict[str, str]
) -> Targets:
    """List the files under some canonical paths.

    Args:
        named, listed: each with the caller's own label for everything under it, or None.
        rule: for the other labels. None keeps the rule that a folder had before.
        known_folders: those of the index, with their rules.
    """
    folders = sorted(filter(holds_images, named))
    given = listed | named
    files = sorted(given.keys() - set(folders))
    # Files named one by one, as a shell's glob does, are labelled as if their common folder had been named.
    all_folders = {*known_folders, *folders}
    around = {parent: innermost(parent, all_folders) for parent in set(map(os.path.dirname, files))}
    strays = [parent for parent, home in around.items() if home is None]
    common = os.path.commonpath(strays) if strays else ""
    homes = {parent: home or common for parent, home in around.items()}

    if rule is not None and rule not in RULES:
        rule = os.path.abspath(rule) if os.path.exists(rule) else rule
    rules = {root: rule or known_folders.get(root, "auto") for root in [*folders, *homes.values()]}
    # A sheet may also list files of the folders that an earlier call named with it.
    ruled = (known_folders | rules).items()
    labellers = {one: labeller(one, [root for root, its in ruled if its == one]) for one in set(rules.values())}

    @cache
    def target(root: str, label: str | None) -> Target:
        # A sheet may have been edited since the last run. The other rules would only undo the caller's labels.
        relabel = label is not None or rule is not None or rules[root] not in RULES
        return Target(root, labellers[rules[root]] if label is None else label, relabel)

    targets = Targets(folders={folder: rules[folder] for folder in folders}, named=set(named))
    targets.loose_roots = set(homes.values()) - all_folders
    for folder in folders:
        listing = list_folder(folder)
        targets.unreadable |= listing.unreadable
        targets.other_files += listing.other_files
        targets.files.update(zip(listing.files, repeat(target(folder, given[folder]))))
    targets.files.update((file, target(homes[os.path.dirname(file)], given[file])) for file in files)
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

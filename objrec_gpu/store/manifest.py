"""The manifest: the one file that says what an index holds. Replacing it is a commit."""

import json
import zlib
from collections.abc import Callable, Collection
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar

from objrec_gpu.core.errors import DamagedIndexError, UsageError
from objrec_gpu.store.files import write_atomically

FORMAT = 1
MANIFEST = "manifest.json"
SHARDS = "shards"
_VERSION_KEY, _CHECK_KEY = "objrec_format", "crc32"

Output = TypeVar("Output")


@dataclass(frozen=True)
class Segment:
    """Images that were committed together. Its shards all list them in the same order."""

    catalogue: str
    features: dict[str, str]  # shards, by the key of their feature set
    rows: int
    images: int  # rows that are not tombstones


@dataclass(frozen=True)
class Block:
    """A sieve's shard. It numbers the images of its members, which are shards of features, one after another."""

    shard: str
    members: list[str]  # one that no segment has any more still keeps its numbers
    rows: list[int]


@dataclass(frozen=True)
class StoredMethod:
    settings: dict[str, Any]  # by dotted key: those that stand in for the defaults on this index
    feature_sets: list[str]


@dataclass(frozen=True)
class Manifest:
    default_method: str
    methods: dict[str, StoredMethod] = field(default_factory=dict)
    feature_sets: dict[str, dict[str, Any]] = field(default_factory=dict)  # each one's settings
    folders: dict[str, str] = field(default_factory=dict)  # that were indexed, with their rule for labels
    segments: list[Segment] = field(default_factory=list)
    sieves: dict[str, list[Block]] = field(default_factory=dict)  # by FEATURE_SET--NAME
    removed: str | None = None  # the shard of paths that stay out
    repairs: int = 0  # so far. A rebuilt shard has its old name, so this tells a reader to map it again
    lost: int = 0  # images whose catalogue was damaged, until a repair has looked for them
    harmed: list[str] = field(default_factory=list)  # methods that a repair has yet to make whole again

    @property
    def images(self) -> int:
        return sum(segment.images for segment in self.segments)

    @property
    def shards(self) -> set[str]:
        names = {name for segment in self.segments for name in (segment.catalogue, *segment.features.values())}
        names |= {block.shard for blocks in self.sieves.values() for block in blocks}
        return names | {self.removed} if self.removed else names

    @property
    def complete_methods(self) -> list[str]:
        """Those whose features every image has."""
        return [name for name, method in self.methods.items() if not self.images_without(method.feature_sets)]

    def copy(self) -> Self:
        """One whose lists and dictionaries may be changed. What they hold is shared, and is replaced instead."""
        parts: dict[str, Any] = {name: copy(part) for name, part in vars(self).items()}
        return type(self)(**parts)

    def images_without(self, feature_sets: Collection[str]) -> int:
        return sum(segment.images for segment in self.segments if not segment.features.keys() >= set(feature_sets))


def looks_like_index(names: Collection[str]) -> bool:
    """Judge a folder by the names in it."""
    return MANIFEST in names and SHARDS in names


def find_manifest(index: Path) -> Manifest | None:
    """Read the last commit, if there is one. The result is shared: do not change it."""
    try:
        content = (index / MANIFEST).read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return _parse(index, content)


def read_manifest(index: Path) -> Manifest:
    manifest = find_manifest(index)
    if manifest is None:
        problem = "is not an objrec index" if index.exists() else "does not exist"
        raise UsageError(f"{index} {problem}. Make one with: objrec index INDEX IMAGES...")
    return manifest


def on_one_version(index: Path, read: Callable[[Manifest], Output]) -> Output:
    """Read through one commit. A writer deletes the shards that it has replaced; then `read` gets the next one."""
    while True:
        manifest = read_manifest(index)
        try:
            return read(manifest)
        except DamagedIndexError:
            if read_manifest(index) == manifest:
                raise


def write_manifest(index: Path, manifest: Manifest) -> None:
    fields = {_VERSION_KEY: FORMAT, _CHECK_KEY: _check(vars(manifest)), **vars(manifest)}
    write_atomically(index / MANIFEST, json.dumps(fields, default=vars).encode())


def _check(fields: dict[str, Any]) -> int:
    """Of the content, however it is laid out. One wrong digit would have a writer delete shards that are in use."""
    return zlib.crc32(json.dumps(fields, default=vars, sort_keys=True).encode())


@lru_cache(maxsize=4)
def _parse(index: Path, content: bytes) -> Manifest | None:
    if _VERSION_KEY.encode() not in content and not (index / SHARDS).is_dir():
        return None  # some other program's
    try:
        fields = json.loads(content)
        version = fields.pop(_VERSION_KEY)
        if version <= FORMAT:
            if fields.pop(_CHECK_KEY) != _check(fields):
                raise ValueError("it does not match its checksum")
            fields["methods"] = {name: StoredMethod(**method) for name, method in fields["methods"].items()}
            fields["segments"] = [Segment(**segment) for segment in fields["segments"]]
            fields["sieves"] = {key: [Block(**one) for one in blocks] for key, blocks in fields["sieves"].items()}
            return Manifest(**fields)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise DamagedIndexError(
            f"{index / MANIFEST} is damaged ({cause}). Restore it from a backup, or index into a new folder."
        ) from error
    raise UsageError(f"{index} has format {version}, and this objrec reads up to format {FORMAT}. Upgrade objrec.")

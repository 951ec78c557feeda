"""Which segments the blocks of a sieve stand for.

A block names shards of features. So a tombstone leaves it valid, and a segment that is rewritten drops out of it.
"""

from collections import defaultdict
from typing import NamedTuple

from objrec_gpu.store.manifest import Manifest

GONE = -1
_BETWEEN = "--"


def sieve_key(feature_set: str, name: str) -> str:
    return f"{feature_set}{_BETWEEN}{name}"


def feature_set_of(key: str) -> str:
    return key.partition(_BETWEEN)[0]


class Coverage(NamedTuple):
    segments: list[list[int]]  # for each member of each block: the number of its segment, or GONE
    loose: list[int]  # segments that have the features and are in no block


def coverage(manifest: Manifest, key: str) -> Coverage:
    feature_set, holders = feature_set_of(key), defaultdict[str, list[int]](list)
    for number, segment in enumerate(manifest.segments):
        if segment.images and feature_set in segment.features:
            holders[segment.features[feature_set]].append(number)  # copies of files give one shard twice
    segments = [
        [holders[member].pop(0) if holders[member] else GONE for member in block.members]
        for block in manifest.sieves.get(key, [])
    ]
    return Coverage(segments, sorted(number for left in holders.values() for number in left))

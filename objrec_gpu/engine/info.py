"""What an index holds, in figures."""

from pathlib import Path
from typing import Any

from objrec_gpu.engine.thumbnails import THUMBNAILS
from objrec_gpu.store.catalogue import Catalogue
from objrec_gpu.store.manifest import FORMAT, Manifest, on_one_version
from objrec_gpu.store.shards import Shards
from objrec_gpu.store.skipped import read_skipped


def describe(index: Path) -> dict[str, Any]:
    return on_one_version(index, lambda manifest: _describe(index, manifest))


def _describe(index: Path, manifest: Manifest) -> dict[str, Any]:
    shards, labels = Shards(index), set[str]()
    for segment in manifest.segments:
        labels |= Catalogue(shards.read(segment.catalogue)).distinct("label")
    features = [item for segment in manifest.segments for item in segment.features.items()]
    complete = manifest.complete_methods
    return {
        "index": str(index),
        "images": manifest.images,
        "labels": len(labels),
        "methods": complete,
        "incomplete_methods": [name for name in manifest.methods if name not in complete],
        "default_method": manifest.default_method,
        "skipped": len(read_skipped(index)),
        "folders": list(manifest.folders),
        "feature_bytes": sum(shards.size(shard) for key, shard in features if key != THUMBNAILS),
        "thumbnail_bytes": sum(shards.size(shard) for key, shard in features if key == THUMBNAILS),
        "sieve_bytes": sum(shards.size(block.shard) for blocks in manifest.sieves.values() for block in blocks),
        "segments": len(manifest.segments),
        "format": FORMAT,
    }

"""The graph by which a method describes an image."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from objrec_gpu.core.errors import UsageError, naming
from objrec_gpu.core.features import Features
from objrec_gpu.engine.pipeline import Pipeline
from objrec_gpu.engine.sources import is_path
from objrec_gpu.images.decode import load
from objrec_gpu.images.find import canonical
from objrec_gpu.methods.contract import BuildsGraphs
from objrec_gpu.store.catalogue import Catalogue
from objrec_gpu.store.manifest import Manifest, on_one_version
from objrec_gpu.store.shards import Shards

if TYPE_CHECKING:
    import networkx


def graph_of(image: Any, index: Path, pipeline: Pipeline) -> "networkx.DiGraph[int]":
    """The stored graph, if the index has one for this path; otherwise the image is read."""
    if not isinstance(pipeline.method, BuildsGraphs):
        raise UsageError(f"method={pipeline.name} builds no graphs. Use method=arg or method=plastique.")
    keys, features = list(pipeline.feature_sets), None
    if is_path(image):
        features = on_one_version(index, lambda manifest: _stored(canonical(os.fspath(image)), index, manifest, keys))
    with naming(str(image) if is_path(image) else "The image"):
        features = features or pipeline.extract(keys, [load(image, pipeline.side)])
    return pipeline.method.graph(pipeline.by_extractor(features))


def _stored(path: str, index: Path, manifest: Manifest, keys: list[str]) -> dict[str, Features] | None:
    shards, home = Shards(index), os.path.realpath(index)
    for segment in (segment for segment in manifest.segments if segment.features.keys() >= set(keys)):
        catalogue = Catalogue(shards.read(segment.catalogue))
        for row, own in enumerate(catalogue.paths(home)):
            if own == path and catalogue.alive[row]:
                return {key: shards.gather([(segment.features[key], row)]) for key in keys}
    return None

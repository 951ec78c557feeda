"""Sketches answered by shape and by the embedding together."""

from collections.abc import Sequence

import numpy as np

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array
from objrec_gpu.core.results import Evidence, Stage
from objrec_gpu.methods.auto.config import SketchConfig
from objrec_gpu.methods.contract import Extractor, FeatureSets, Lead, Reranked, Verdict
from objrec_gpu.methods.embedding.method import Embedding, Embeddings
from objrec_gpu.methods.plastique import method as plastique
from objrec_gpu.methods.plastique.diffusion import diffuse

Query = tuple[plastique.Query, Embeddings]
Gallery = tuple[plastique.Gallery, Embeddings]

_SHARE = 0.5  # of the embedding: in a score, and in the likeness between two stored images


class SketchFusion:
    """PLASTIQUE, with the embedding mixed into its scores and into its diffusion. Verdicts are PLASTIQUE's."""

    needs_colour = False

    def __init__(self, config: SketchConfig, runtime: Runtime) -> None:
        self._shape, self._embedding = (
            plastique.Plastique(config.plastique, runtime),
            Embedding(config.embedding, runtime),
        )
        self.extractors: dict[str, Extractor] = {**self._shape.extractors, **self._embedding.extractors}
        self.rerank_depth, self._neighbours = self._shape.rerank_depth, config.plastique.neighbours
        self.sieves = *self._shape.sieves, *self._embedding.sieves

    def prepare(self, features: FeatureSets) -> Gallery:
        return self._shape.prepare(features), self._embedding.prepare(features)

    def queries(self, features: FeatureSets) -> list[Query | str]:
        return [
            shape if isinstance(shape, str) else embedding if isinstance(embedding, str) else (shape, embedding)
            for shape, embedding in zip(self._shape.queries(features), self._embedding.queries(features), strict=True)
        ]

    def leads(self, query: Query) -> list[Lead]:
        return [*self._shape.leads(query[0]), *self._embedding.leads(query[1])]

    def match_floor(self, query: Query) -> float:
        return (1 - _SHARE) * self._shape.match_floor(query[0])

    def candidates(self, query: Query, gallery: Gallery, images: Array) -> tuple[Array, Array]:
        images, bounds = self._shape.candidates(query[0], gallery[0], images)
        return images, _mixed(bounds, self._embedding.candidates(query[1], gallery[1], images)[1])

    def score(self, query: Query, gallery: Gallery, images: Array, floor: float) -> Array:
        shapes = self._shape.score(query[0], gallery[0], images, 0)
        return _mixed(shapes, self._embedding.score(query[1], gallery[1], images, 0))

    def traits(self, query: Query, gallery: Gallery, images: Array) -> list[tuple[Array, Array]]:
        wholes = gallery[1].features["wholes"]["vector"][images].astype(np.float32)
        return list(zip(self._shape.traits(query[0], gallery[0], images), wholes, strict=True))

    def rerank(self, query: Query, scores: Array, traits: Sequence[tuple[Array, Array]], images: int) -> list[Reranked]:
        maps, wholes = map(np.array, zip(*traits, strict=True))
        likeness = _mixed(self._shape.between(maps), (wholes @ wholes.T).clip(0))
        return [*map(Reranked, diffuse(scores, likeness, self._neighbours).tolist())]

    def verify(self, query: Query, gallery: Gallery, images: Array, scores: Array) -> list[Verdict]:
        return self._shape.verify(query[0], gallery[0], images, scores)

    def explain(self, query: Query, gallery: Gallery, image: int) -> Evidence:
        shape, embedding = (
            self._shape.explain(query[0], gallery[0], image),
            self._embedding.explain(query[1], gallery[1], image),
        )
        return Evidence(f"{shape.summary}; {embedding.summary}", [])

    def stages(self, features: FeatureSets) -> list[Stage]:
        return self._shape.stages(features)


def _mixed(shape: Array, embedding: Array) -> Array:
    return (1 - _SHARE) * shape + _SHARE * embedding

"""Ranking by the likeness of whole pictures and of their patches."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array, Features, take
from objrec_gpu.core.results import Correspondence, Evidence, Instance, Stage
from objrec_gpu.methods.confidence import Calibration
from objrec_gpu.methods.contract import FeatureSets, Lead, Verdict
from objrec_gpu.methods.embedding.config import Config
from objrec_gpu.methods.embedding.extractor import UNIT, EmbeddingExtractor
from objrec_gpu.methods.embedding.sieve import EmbeddingSieve
from objrec_gpu.methods.locate import locate, places_of, to_pixels
from objrec_gpu.methods.mosaic import draw_mosaic, tiles_for
from objrec_gpu.ops.dispatch import kernel
from objrec_gpu.ops.partners.reference import patch_likeness

_LEAST_CONTRAST = 1.0  # standard deviation of a picture that is not blank
_AT_ONCE = {"cpu": 16, "cuda": 2048}  # stored images
_EXPLAINED = 10


@dataclass(frozen=True)
class Embeddings:
    """Of G images, padded to n patches. A query is one with G = 1."""

    features: Features
    wholes: Tensor  # (G, D) float32
    patches: Tensor  # (G, n, 128) int8
    cells: Tensor  # (G, n, 2) uint8
    counts: Tensor  # (G,)


class Embedding:
    needs_colour, sieves = False, (EmbeddingSieve(),)

    def __init__(self, config: Config, runtime: Runtime) -> None:
        self._config, self._runtime, self._calibration = config, runtime, Calibration(*config.calibration)
        self.extractors = {"embedding": EmbeddingExtractor(config.network, runtime)}

    def prepare(self, features: FeatureSets) -> Embeddings:
        own, tensor = features["embedding"], self._runtime.tensor
        counts = own["patches"].counts
        patches, cells = (
            tensor(own["patches"].padded(name, int(counts.max(initial=1)))) for name in ("vector", "cell")
        )
        return Embeddings(own, tensor(own["wholes"]["vector"]).float(), patches, cells, tensor(counts))

    def queries(self, features: FeatureSets) -> list[Embeddings | str]:
        own = features["embedding"]
        return [
            self.prepare({"embedding": take(own, np.array([image]))})
            if contrast > _LEAST_CONTRAST
            else "the picture is blank"
            for image, contrast in enumerate(own["wholes"]["contrast"])
        ]

    def leads(self, query: Embeddings) -> list[Lead]:
        return [Lead(self.sieves[0], query.features)]

    def match_floor(self, query: Embeddings) -> float:
        return self._calibration.even_score()

    def candidates(self, query: Embeddings, gallery: Embeddings, images: Array) -> tuple[Array, Array]:
        return images, self.score(query, gallery, images, 0) + 1e-5  # sums differ in their last bits with the batch

    def score(self, query: Embeddings, gallery: Embeddings, images: Array, floor: float) -> Array:
        wholes, patches, coherent = self.likeness(query, gallery, images)
        return np.asarray(self._config.whole * wholes + (1 - self._config.whole) * (2 * patches + coherent) / 3).clip(0)

    @torch.inference_mode()
    def likeness(self, query: Embeddings, gallery: Embeddings, images: Array) -> Array:
        """(3, images): the cosine of the whole pictures, and the two figures of `patch_likeness`."""
        chosen, compare = self._runtime.tensor(images), kernel(patch_likeness, self._runtime)
        parts = [
            compare(_cosines(query, gallery, batch), gallery.counts[batch], gallery.cells[batch], query.cells[0])
            for batch in chosen.split(_AT_ONCE[self._runtime.device.type])
        ]
        wholes = (gallery.wholes[chosen] * query.wholes).sum(1, keepdim=True)
        return torch.cat([wholes, torch.cat(parts)], 1).T.double().cpu().numpy()

    def verify(self, query: Embeddings, gallery: Embeddings, images: Array, scores: Array) -> list[Verdict]:
        verdicts = []
        for image, sure in zip(images.tolist(), self._calibration.confidence(scores).tolist(), strict=True):
            (asked, stored), _, votes = self._pairs(query, gallery, image)
            in_query = locate(asked[:, None], votes, query.features["wholes"]["region"][0])
            in_image = locate(stored[:, None], votes, gallery.features["wholes"]["region"][image])
            verdicts.append(Verdict(sure, [Instance(in_query, in_image)]))
        return verdicts

    def explain(self, query: Embeddings, gallery: Embeddings, image: int) -> Evidence:
        (asked, stored), vectors, votes = self._pairs(query, gallery, image)
        ours, theirs = ([[tuple(colour)] for colour in _colours(own[:_EXPLAINED]).tolist()] for own in vectors)
        in_query = to_pixels(asked, query.features["wholes"]["region"][0]).tolist()
        in_image = to_pixels(stored, gallery.features["wholes"]["region"][image]).tolist()
        links = [
            Correspondence(tuple(in_query[i]), tuple(in_image[i]), ours[i], theirs[i], float(votes[i] / votes.sum()))
            for i in range(min(_EXPLAINED, len(votes)))
        ]
        whole, patches, coherent = self.likeness(query, gallery, np.array([image]))[:, 0]
        return Evidence(f"whole {whole:.2f}, patches {patches:.2f}, coherent {coherent:.2f}", links)

    def stages(self, features: FeatureSets) -> list[Stage]:
        own = features["embedding"]
        (region,), colours = own["wholes"]["region"], _colours(own["patches"]["vector"])[:, None]
        tiles = tiles_for(region, own["wholes"]["grid"][0])
        return [Stage("patches", draw_mosaic(region, _places(own, 0), colours, tiles))]

    @torch.inference_mode()
    def _pairs(self, query: Embeddings, gallery: Embeddings, image: int) -> tuple[list[Array], list[Array], Array]:
        """The places, vectors and votes of the patches that are each other's nearest, best first."""
        padded = _cosines(query, gallery, self._runtime.tensor(np.array([image])))[0]
        cosines = padded[: gallery.counts[image]].cpu().numpy()
        stored, asked = np.nonzero((cosines == cosines.max(0)) & (cosines == cosines.max(1)[:, None]))
        votes = (cosines[stored, asked] - cosines.mean()).clip(0.01) ** 2
        order = np.argsort(-votes, kind="stable")
        sides = (query.features, 0, asked[order]), (gallery.features, image, stored[order])
        places = [_places(own, number)[rows] for own, number, rows in sides]
        return places, [own["patches"].of_image(number, "vector")[rows] for own, number, rows in sides], votes[order]


def _places(features: Features, image: int) -> Array:
    wholes = features["wholes"]
    return places_of(
        (features["patches"].of_image(image, "cell") + 0.5) / wholes["grid"][image], wholes["region"][image]
    )


def _colours(vectors: Array) -> Array:
    """Three dimensions of each, so that patches which are alike look so."""
    return (128 + 2.5 * vectors[:, :3]).clip(0, 255).astype(np.uint8)


def _cosines(query: Embeddings, gallery: Embeddings, images: Tensor) -> Tensor:
    """(G, n, the query's patches); 0 for padding."""
    return gallery.patches[images].float() @ (query.patches[0].float().T / UNIT**2)

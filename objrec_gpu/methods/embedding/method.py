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
from objrec_gpu.methods.locate import locate, to_pixels
from objrec_gpu.methods.mosaic import draw_mosaic

_BEST = 24  # patches of each picture that count: the rest may be clutter
_TYPICAL = 0.5  # the share of a patch's mean likeness that is taken off its best
_LEAST_CONTRAST = 1.0  # standard deviation of a picture that is not blank
_AT_ONCE = {"cpu": 16, "cuda": 2048}  # stored images
_EXPLAINED = 10


@dataclass(frozen=True)
class Embeddings:
    """Of G images, padded to n patches. A query is one with G = 1."""

    features: Features
    wholes: Tensor  # (G, D) float32
    patches: Tensor  # (G, n, 128) int8
    counts: Tensor  # (G,)


class Embedding:
    needs_colour, sieves = False, (EmbeddingSieve(),)

    def __init__(self, config: Config, runtime: Runtime) -> None:
        self._config, self._runtime, self._calibration = config, runtime, Calibration(*config.calibration)
        self.extractors = {"embedding": EmbeddingExtractor(config.network, runtime)}

    def prepare(self, features: FeatureSets) -> Embeddings:
        own, tensor = features["embedding"], self._runtime.tensor
        counts = own["patches"].counts
        patches = own["patches"].padded("vector", int(counts.max(initial=1)))
        return Embeddings(own, tensor(own["wholes"]["vector"]).float(), tensor(patches), tensor(counts))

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
        wholes, patches = self.likeness(query, gallery, images)
        return np.asarray(self._config.whole * wholes + (1 - self._config.whole) * patches).clip(0)

    @torch.inference_mode()
    def likeness(self, query: Embeddings, gallery: Embeddings, images: Array) -> tuple[Array, Array]:
        """The cosine of the whole pictures, and the mean lead of the patches that have the best partners."""
        chosen, patches = self._runtime.tensor(images), []
        for batch in chosen.split(_AT_ONCE[self._runtime.device.type]):
            leads = _leads(_cosines(query, gallery, batch), gallery.counts[batch])
            stored, asked = (lead.clamp_min(0).topk(min(_BEST, lead.shape[1])).values.sum(1) for lead in leads)
            patches.append(
                (stored / gallery.counts[batch].clamp_max(_BEST) + asked / query.counts.clamp_max(_BEST)) / 2
            )
        wholes = (gallery.wholes[chosen] * query.wholes).sum(1)
        return wholes.double().cpu().numpy(), torch.cat(patches).double().cpu().numpy()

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
        (whole,), (patches,) = self.likeness(query, gallery, np.array([image]))
        return Evidence(f"whole {whole:.2f}, patches {patches:.2f}", links)

    def stages(self, features: FeatureSets) -> list[Stage]:
        patches, (region,) = features["embedding"]["patches"], features["embedding"]["wholes"]["region"]
        colours = _colours(patches["vector"])[:, None]
        return [Stage("patches", draw_mosaic(region, patches["place"], colours, self._config.network.patches))]

    @torch.inference_mode()
    def _pairs(self, query: Embeddings, gallery: Embeddings, image: int) -> tuple[list[Array], list[Array], Array]:
        """The places, vectors and votes of the patches that are each other's nearest, best first."""
        ours, theirs = query.features["patches"], gallery.features["patches"].between(image, image + 1)
        padded = _cosines(query, gallery, self._runtime.tensor(np.array([image])))[0]
        cosines = padded[: len(theirs["place"])].cpu().numpy()
        stored, asked = np.nonzero((cosines == cosines.max(0)) & (cosines == cosines.max(1)[:, None]))
        votes = (cosines[stored, asked] - cosines.mean()).clip(0.01) ** 2
        order = np.argsort(-votes, kind="stable")
        places, vectors = ([ours[name][asked[order]], theirs[name][stored[order]]] for name in ("place", "vector"))
        return places, vectors, votes[order]


def _colours(vectors: Array) -> Array:
    """Three dimensions of each, so that patches which are alike look so."""
    return (128 + 2.5 * vectors[:, :3]).clip(0, 255).astype(np.uint8)


def _cosines(query: Embeddings, gallery: Embeddings, images: Tensor) -> Tensor:
    """(G, n, the query's patches); 0 for padding."""
    return gallery.patches[images].float() @ (query.patches[0].float().T / UNIT**2)


def _leads(cosines: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """For each patch of the images, and of the query: how far its best partner leads the others."""
    stored = cosines.amax(2).clamp_min(0) - _TYPICAL * cosines.mean(2)
    return stored, cosines.amax(1).clamp_min(0) - _TYPICAL * cosines.sum(1) / counts[:, None]

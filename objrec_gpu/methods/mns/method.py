"""Matching and scoring of signatures."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array
from objrec_gpu.core.results import Correspondence, Evidence, Instance, Stage
from objrec_gpu.methods.confidence import Calibration
from objrec_gpu.methods.contract import FeatureSets, Lead, Verdict
from objrec_gpu.methods.locate import PLACE_UNITS, locate, to_pixels
from objrec_gpu.methods.mns.config import Config
from objrec_gpu.methods.mns.invariants import INVARIANTS
from objrec_gpu.methods.mns.salience import greyness, salience
from objrec_gpu.methods.mns.sieve import SignatureSieve
from objrec_gpu.methods.mns.signature import SignatureExtractor
from objrec_gpu.methods.mosaic import draw_mosaic
from objrec_gpu.ops.dispatch import kernel
from objrec_gpu.ops.links.reference import shared_links
from objrec_gpu.ops.matching.reference import REACH, TOO_FAR, Codes, gain_bounds, stable_matches

_FULL_GAIN = 1 << 12
_VECTOR = 32  # signatures are padded to a multiple of this, so that kernels need no scalar tail
_EXPLAINED = 10  # matches in the evidence for a hit
_TILES = 400
_NO_PAIRS = "no neighbourhood has two distinct colours: the picture is blank, plain or too small"


@dataclass(frozen=True)
class Signatures:
    """The signatures of G images, padded to n pairs. A query is one with G = 1."""

    codes: Codes
    places: Tensor  # (G, n, L, 2) uint8
    sizes: Array  # (G,) float64: the summed weights
    greyness: Array  # (G,)
    colours: Array  # (G, n, 6) uint8
    regions: Array  # (G, 4)

    @property
    def chance(self) -> float:
        """Of a query. Greys match by chance far more often than colours do."""
        return float(self.greyness.item())

    def only(self, image: int) -> "Signatures":
        one = slice(image, image + 1)
        return Signatures(*(part[one] for part in vars(self).values()))


class Mns:
    """Scores run from 0 to 1, for an image against itself."""

    needs_colour = True

    def __init__(self, config: Config, runtime: Runtime) -> None:
        self._config, self._runtime = config, runtime
        self._invariant = INVARIANTS[config.invariant]
        self.extractors = {"mns": SignatureExtractor(config.signature, runtime)}
        self._calibration = Calibration(*config.calibration or self._invariant.calibration)
        self.sieves = (SignatureSieve(config, lambda features: self.prepare({"mns": features}).codes),)
        closeness = 1 - np.sqrt(np.arange(TOO_FAR + 1)) / REACH
        self._gains = runtime.tensor(np.rint(closeness**config.falloff * _FULL_GAIN).astype(np.int32))

    def prepare(self, features: FeatureSets) -> Signatures:
        config, pairs = self._config, features["mns"]["pairs"]
        width = -(-int(pairs.counts.max(initial=1)) // _VECTOR) * _VECTOR
        stored_colours = pairs.padded("colours", width)
        colours = self._runtime.tensor(stored_colours)
        present = self._runtime.tensor(np.arange(width) < pairs.counts[:, None])
        if config.drop_clipped and config.invariant != "6d":
            present &= (colours.amin(2) >= 5) & (colours.amax(2) <= 250)
        weights = present.int()
        if config.weighted:
            weights *= salience(colours, self._runtime.tensor(pairs.padded("mass", width)))
        values = self._invariant.codes(colours, config.max_distance or self._invariant.max_distance)
        return Signatures(
            codes=Codes(values, weights),
            places=self._runtime.tensor(pairs.padded("places", width)),
            sizes=weights.sum(1).double().cpu().numpy(),
            greyness=greyness(colours, weights).cpu().numpy(),
            colours=stored_colours,
            regions=features["mns"]["frames"]["region"],
        )

    def queries(self, features: FeatureSets) -> list[Signatures | str]:
        batch, counts = self.prepare(features), features["mns"]["pairs"].counts
        return [
            batch.only(image) if size else "every colour pair is clipped to black or white" if count else _NO_PAIRS
            for image, (size, count) in enumerate(zip(batch.sizes, counts, strict=True))
        ]

    def leads(self, query: Signatures) -> list[Lead]:
        return [Lead(self.sieves[0], query.codes, 0.5)]

    def match_floor(self, query: Signatures) -> float:
        return self._calibration.even_score(query.chance)

    def candidates(self, query: Signatures, gallery: Signatures, images: Array) -> tuple[Array, Array]:
        bounds = kernel(gain_bounds, self._runtime)(query.codes, gallery.codes, self._gains)
        return images, bounds.cpu().numpy()[images] / self._scale(query, gallery, images)

    def score(self, query: Signatures, gallery: Signatures, images: Array, floor: float) -> Array:
        chosen = self._runtime.tensor(images)
        partners, gains = self._match(query, gallery, chosen)
        scores: Array = gains.sum(1).cpu().numpy() / self._scale(query, gallery, images)
        # The layout can only lower a score: the bounds of `candidates` hold, and what is below the floor stays so.
        hopeful = np.flatnonzero(scores >= floor)
        if self._config.spatial and len(hopeful):
            rows = self._runtime.tensor(hopeful)
            kept = self._kept_links(query, gallery, *(part.index_select(0, rows) for part in (chosen, partners, gains)))
            scores[hopeful] *= 1 - self._config.spatial * (1 - kept)
        return scores

    def verify(self, query: Signatures, gallery: Signatures, images: Array, scores: Array) -> list[Verdict]:
        chosen = self._runtime.tensor(images)
        partners, gains = (part.cpu().numpy() for part in self._match(query, gallery, chosen))
        query_places, places = query.places[0].cpu().numpy(), gallery.places[chosen].cpu().numpy()
        verdicts = []
        for i, sure in enumerate(self._calibration.confidence(scores, query.chance).tolist()):
            matched, instances = np.flatnonzero(gains[i]), []
            if len(matched):
                votes = gains[i, matched]
                in_query = locate(query_places[partners[i, matched]], votes, query.regions[0])
                instances = [Instance(in_query, locate(places[i, matched], votes, gallery.regions[images[i]]))]
            verdicts.append(Verdict(sure, instances))
        return verdicts

    def explain(self, query: Signatures, gallery: Signatures, image: int) -> Evidence:
        chosen = self._runtime.tensor(np.array([image]))
        partners, gains = (part[0].cpu().numpy() for part in self._match(query, gallery, chosen))
        in_query = to_pixels(query.places[0, :, 0].cpu().numpy(), query.regions[0]).tolist()
        in_image = to_pixels(gallery.places[image, :, 0].cpu().numpy(), gallery.regions[image]).tolist()
        asked, stored = query.colours[0].reshape(-1, 2, 3).tolist(), gallery.colours[image].reshape(-1, 2, 3).tolist()
        shares = (gains / max(1, gains.sum())).tolist()
        strongest = np.argsort(-gains, kind="stable")[: min(_EXPLAINED, np.count_nonzero(gains))]
        matches = [
            Correspondence(
                tuple(in_query[j]), tuple(in_image[i]), [*map(tuple, asked[j])], [*map(tuple, stored[i])], shares[i]
            )
            for i, j in zip(strongest, partners[strongest], strict=True)
        ]
        total = int(gallery.codes.weights[image].count_nonzero())
        return Evidence(f"{np.count_nonzero(gains)} of {total} pairs matched", matches)

    def stages(self, features: FeatureSets) -> list[Stage]:
        pairs, (region,) = features["mns"]["pairs"], features["mns"]["frames"]["region"]
        places = pairs["places"][::-1]  # the strongest pairs come first, and are drawn last
        colours = pairs["colours"][::-1].reshape(-1, 2, 3).repeat(places.shape[1], 0)
        return [Stage("colour pairs", draw_mosaic(region, places.reshape(-1, 2), colours, _TILES))]

    def _match(self, query: Signatures, gallery: Signatures, chosen: Tensor) -> tuple[Tensor, Tensor]:
        """Return, (R, n) each, the partner of every pair of the chosen images and what the match gains."""
        partners, distances = kernel(stable_matches, self._runtime)(query.codes, gallery.codes, chosen)
        weights = torch.minimum(gallery.codes.weights.index_select(0, chosen), query.codes.weights.take(partners))
        return partners, weights.long() * self._gains.take(distances.long())

    def _scale(self, query: Signatures, gallery: Signatures, images: Array) -> Array:
        share = self._config.model_share
        return np.asarray(_FULL_GAIN * gallery.sizes[images].clip(1) ** share * query.sizes ** (1 - share))

    def _kept_links(
        self, query: Signatures, gallery: Signatures, chosen: Tensor, partners: Tensor, gains: Tensor
    ) -> Array:
        """The share of each model's links between matched pairs that the query has too; 1 where it has none."""
        places = gallery.places.index_select(0, chosen)
        partner_places = query.places[0].index_select(0, partners.flatten()).view_as(places)
        radius = round(self._config.link_radius * PLACE_UNITS)
        links, shared = kernel(shared_links, self._runtime)(places, partner_places, gains > 0, radius).cpu().numpy().T
        return np.where(links > 0, shared / links.clip(1), 1.0)

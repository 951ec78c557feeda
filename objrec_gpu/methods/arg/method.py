"""Ranking by matched regions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array
from objrec_gpu.core.results import Correspondence, Evidence, Stage
from objrec_gpu.methods.arg.config import Config
from objrec_gpu.methods.arg.graphs import Graphs, Query
from objrec_gpu.methods.arg.inspection import draw_regions, to_networkx
from objrec_gpu.methods.arg.matching import label_regions
from objrec_gpu.methods.arg.nodes import NodeExtractor
from objrec_gpu.methods.arg.shortlist import by_promise
from objrec_gpu.methods.arg.sieve import SIEVE
from objrec_gpu.methods.arg.transform import fit_affine, place
from objrec_gpu.methods.confidence import Calibration
from objrec_gpu.methods.contract import FeatureSets, Lead, Verdict

if TYPE_CHECKING:
    import networkx

_FEWEST_REGIONS = 3
_RELAXED_AT_ONCE = 16
_PROBED_CELLS = 64  # of the sieve, for each region: a query has few, and the weak matches among them count
_EXPLAINED = 24  # matches in the evidence for a hit


@dataclass(frozen=True)
class Matching:
    """The regions that the query and one image share."""

    regions: Array  # of the query
    labels: Array  # of the image
    evidence: Array
    inliers: Array  # bool: those that agree with `affine`
    affine: Array  # (2, 3), from the query to the image

    @property
    def score(self) -> float:
        """The number of matched regions, in which one that disagrees with the transform counts a half.

        Evidence adds less than a half, and so only breaks ties.
        """
        evidence = float(self.evidence.sum())
        return (len(self.regions) + int(self.inliers.sum()) + evidence / (evidence + 100)) / 2


class Arg:
    def __init__(self, config: Config, runtime: Runtime) -> None:
        self._config, self._runtime, self._calibration = config, runtime, Calibration(*config.calibration)
        self.extractors = {"arg": NodeExtractor(config.graph, runtime)}
        self.needs_colour, self.sieves = False, (SIEVE,)

    def prepare(self, features: FeatureSets) -> Graphs:
        return Graphs.of(features["arg"], self._config, self._runtime)

    def queries(self, features: FeatureSets) -> list[Query | str]:
        graphs, nodes = self.prepare(features), features["arg"]["nodes"]
        return [
            Query(graphs, image, nodes.between(image, image + 1))
            if count >= _FEWEST_REGIONS
            else f"too few regions: it has {count}, and a graph needs {_FEWEST_REGIONS}"
            for image, count in enumerate(graphs.nodes.counts.tolist())
        ]

    def leads(self, query: Query) -> list[Lead]:
        return [Lead(SIEVE, SIEVE.probe(query.nodes, _PROBED_CELLS))]

    def match_floor(self, query: Query) -> float:
        return self._calibration.even_score(query.chance)

    def candidates(self, query: Query, gallery: Graphs, images: Array) -> tuple[Array, Array]:
        """Relax the most promising images, for as long as many of them match. Their scores are their bounds."""
        step, scores = self._config.shortlist, np.zeros(len(gallery.extents))
        order = by_promise(query, gallery, self._runtime.tensor(images)) if len(images) > step else images
        for start in range(0, len(order), step):
            batch = order[start : start + step]
            scores[batch] = self.score(query, gallery, batch, 0)
            if 4 * np.count_nonzero(scores[batch] >= self.match_floor(query)) < step:
                break
        return np.flatnonzero(scores), scores[scores > 0]

    def score(self, query: Query, gallery: Graphs, images: Array, floor: float) -> Array:
        return np.array([matching.score for matching in self._matchings(query, gallery, images)])

    def verify(self, query: Query, gallery: Graphs, images: Array, scores: Array) -> list[Verdict]:
        verdicts = []
        confidences = self._calibration.confidence(scores, query.chance).tolist()
        for image, found, sure in zip(
            images.tolist(), self._matchings(query, gallery, images), confidences, strict=True
        ):
            if found.inliers.sum() < 2:
                verdicts.append(Verdict(0.0, []))
                continue
            asked = query.graphs.nodes.of_image(query.image, "centre")[found.regions[found.inliers]]
            stored = gallery.nodes.of_image(image, "centre")[found.labels[found.inliers]]
            extents = query.graphs.extents[query.image], gallery.extents[image]
            verdicts.append(
                Verdict(sure, [place(found.affine, asked, stored, extents, float(self._tolerances(gallery)[image]))])
            )
        return verdicts

    def explain(self, query: Query, gallery: Graphs, image: int) -> Evidence:
        (found,) = self._matchings(query, gallery, np.array([image]))
        strongest = np.lexsort([-found.evidence, ~found.inliers])[:_EXPLAINED]
        sides = (query.graphs, query.image, found.regions[strongest]), (gallery, image, found.labels[strongest])
        centres, colours = (
            [[*map(tuple, graphs.nodes.of_image(own, name)[nodes].tolist())] for graphs, own, nodes in sides]
            for name in ("centre", "colour")
        )
        outlines = [graphs.outlines(own)[nodes].tolist() for graphs, own, nodes in sides]
        shares = (found.evidence[strongest] / found.evidence.sum()).tolist()
        matches = [
            Correspondence(
                centres[0][i], centres[1][i], [colours[0][i]], [colours[1][i]], share, outlines[0][i], outlines[1][i]
            )
            for i, share in enumerate(shares)
        ]
        summary = f"{len(found.regions)} regions matched, {found.inliers.sum()} of them by one transform"
        return Evidence(summary, matches)

    def stages(self, features: FeatureSets) -> list[Stage]:
        return [Stage("regions", draw_regions(self.prepare(features), 0), is_main=True)]

    def graph(self, features: FeatureSets) -> "networkx.DiGraph[int]":
        return to_networkx(Query(self.prepare(features), 0, features["arg"]["nodes"]), self._config)

    def _tolerances(self, gallery: Graphs) -> Array:
        return np.asarray(self._config.tolerance * np.hypot(*(gallery.extents[:, 2:] - gallery.extents[:, :2]).T))

    def _matchings(self, query: Query, gallery: Graphs, images: Array) -> list[Matching]:
        """Each is worked out once for a query, which then needs it to rank, to verify and to explain."""
        known = query.matchings.setdefault(gallery, {})
        new = [image for image in images.tolist() if image not in known]
        for start in range(0, len(new), _RELAXED_AT_ONCE):
            batch = new[start : start + _RELAXED_AT_ONCE]
            known.update(zip(batch, self._match(query, gallery, np.array(batch)), strict=True))
        return [known[image] for image in images.tolist()]

    @torch.inference_mode()
    def _match(self, query: Query, gallery: Graphs, images: Array) -> list[Matching]:
        chosen, tolerances = map(self._runtime.tensor, (images, self._tolerances(gallery)[images]))
        found = label_regions(query, gallery, chosen, self._config)
        stored = gallery.geometry[chosen[:, None], found.labels]
        maps, inliers = fit_affine(query.geometry[found.regions], stored, found, tolerances)
        parts = [part.cpu().numpy() for part in (found.regions, found.labels, found.evidence, inliers)]
        return [
            Matching(*(part[i, matched] for part in parts), affine)  # type: ignore[call-arg]
            for i, (matched, affine) in enumerate(zip(found.matched.cpu().numpy(), maps.cpu().numpy(), strict=True))
        ]

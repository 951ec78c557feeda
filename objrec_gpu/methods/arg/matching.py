"""Labelling the query's regions with those of M stored images at once."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from objrec_gpu.methods.arg.attributes import Geometry, binary_attributes
from objrec_gpu.methods.arg.config import Config
from objrec_gpu.methods.arg.graphs import Graphs, Query
from objrec_gpu.methods.arg.relaxation import relax

_FLOOR = 0.05  # the likelihood of an edge that does not fit: one wrong neighbour is no veto


@dataclass(frozen=True)
class Labelling:
    """For each of M images, I of the query's regions, each with K neighbours among them."""

    regions: Tensor  # (M, I) nodes of the query
    labels: Tensor  # (M, I) nodes of the image: the likeliest label that is not null
    matched: Tensor  # (M, I) bool
    evidence: Tensor  # (M, I) log likelihood, unary plus mean binary; 0 unless matched
    neighbours: Tensor  # (M, I, K) from 0 to I - 1
    agreement: Tensor  # (M, I, K) log likelihood of the edge, where that is positive and the neighbour labelled


def label_regions(query: Query, gallery: Graphs, images: Tensor, config: Config) -> Labelling:
    unary, labels = (query.unary_fits(gallery, images).transpose(0, 1) + config.unary_gain).topk(config.labels, 2)
    regions = unary[..., 0].topk(min(query.count, config.regions), 1).indices
    unary, labels = (part.take_along_dim(regions[..., None], 1) for part in (unary, labels))
    distances = query.neighbour_distances(config.separation)[regions[:, :, None], regions[:, None]]
    distances, neighbours = distances.topk(min(regions.shape[1], config.neighbours), 2, largest=False)
    binary = _edge_likelihoods(
        query.geometry[regions], gallery.geometry[images[:, None, None], labels], neighbours, config
    )
    shared = labels[:, :, None, :, None] == _of_neighbours(labels, neighbours)[:, :, :, None]
    binary = binary.masked_fill_(shared, _FLOOR).contiguous()  # one region of the image cannot be both

    likelihoods, edges = (
        unary.exp().contiguous().cpu().numpy(),
        neighbours.masked_fill(distances.isinf(), -1).cpu().numpy(),
    )
    relaxed = relax(likelihoods, binary.cpu().numpy(), edges, config.rule == "product", config.iterations)
    probabilities = torch.from_numpy(relaxed).to(images.device)
    certainty, choice = probabilities[..., :-1].max(2)
    labelled = certainty > 0.5
    both = choice[..., None] * config.labels + _of_neighbours(choice, neighbours)
    agreement = binary.flatten(3).gather(3, both[..., None])[..., 0].log().clamp_min(0)
    agreement *= _of_neighbours(labelled, neighbours) & distances.isfinite()
    unary, labels = (part.gather(2, choice[..., None])[..., 0] for part in (unary, labels))
    supporters = agreement.count_nonzero(2)
    evidence = (unary + agreement.sum(2) / supporters.clamp_min(1)).clamp_min(1e-3) * (labelled & (supporters > 0))
    matched = (evidence > 0) & _is_best_claimant(labels, evidence, gallery.biases.shape[1])
    return Labelling(regions, labels, matched, evidence * matched, neighbours, agreement)


def _edge_likelihoods(asked: Tensor, stored: Tensor, neighbours: Tensor, config: Config) -> Tensor:
    """Compare each edge of the query with the pairs of the image that its ends' labels would make.

    Args:
        asked: (M, I, 11), the regions.
        stored: (M, I, L, 11), their labels.

    Returns:
        (M, I, K, L, L), relative to the likelihood of an edge with a null label.
    """

    def pair_attributes(nodes: Tensor) -> dict[str, Tensor]:
        # With the long axes last, as (M, L, L, I, K), torch's loops vectorise.
        ends = nodes.permute(3, 0, 2, 1).contiguous()
        others = ends.gather(3, neighbours.flatten(1)[None, :, None].expand(*ends.shape[:3], -1))
        one, other = ends[:, :, :, None, :, None], others.unflatten(3, neighbours.shape[1:])[:, :, None]
        return binary_attributes(Geometry(*one), Geometry(*other), config.sigmas, config.graph.grey)

    (models, regions, edges), labels = neighbours.shape, stored.shape[2]
    squared = asked.new_zeros(models, labels, labels, regions, edges)
    for mine, theirs in zip(pair_attributes(asked[:, :, None]).values(), pair_attributes(stored).values(), strict=True):
        squared += theirs.sub_(mine).square_()
    # exp is very slow where it underflows.
    return ((config.binary_gain - squared / 2).clamp_min_(math.log(1e-9)).exp_() + _FLOOR).permute(0, 3, 4, 1, 2)


def _of_neighbours(values: Tensor, neighbours: Tensor) -> Tensor:
    """From (M, I, ...) to (M, I, K, ...)."""
    return values[torch.arange(len(values), device=values.device)[:, None, None], neighbours]


def _is_best_claimant(labels: Tensor, evidence: Tensor, nodes: int) -> Tensor:
    """Of the regions with one label, only that with the most evidence, or the first such, keeps it."""
    places = evidence.argsort(dim=1, descending=True, stable=True).argsort(1)
    best = places.new_full((len(labels), nodes), places.shape[1]).scatter_reduce_(1, labels, places, "amin")
    return places == best.gather(1, labels)

"""The likeness of two pictures' patches, in plain torch."""

import torch
from torch import Tensor

BEST = 24  # patches of each picture that count: the rest may be clutter
TYPICAL = 0.5  # the share of a patch's mean cosine that is taken off its best
NEXT_TO, NEAR = 2, 5  # squared distances in cells: of a patch's neighbours, and of their partners from its own
DOUBT = 1.0  # added to the leads of the neighbours, so that a few weak ones prove little


def patch_likeness(cosines: Tensor, counts: Tensor, stored_cells: Tensor, asked_cells: Tensor) -> Tensor:
    """Compare G stored pictures with a query.

    A patch's partner is its likest in the other picture, and its lead is how far that stands out. A patch is coherent
    as far as its neighbours' partners lie around its own, which holds at any angle and seldom by chance.

    Args:
        cosines: (G, n, m) float32, between the stored patches and the query's.
        counts: (G,) int64, from 1: the stored patches that are not padding.
        stored_cells: (G, n, 2) uint8, the column and row of each patch.
        asked_cells: (m, 2) uint8.

    Returns:
        (G, 2) float32: the mean of the best leads, and of the best coherent leads. Each is the mean of both directions.
    """
    is_stored = torch.arange(cosines.shape[1], device=counts.device) < counts[:, None]
    is_asked = is_stored.new_ones(len(cosines), cosines.shape[2])
    stored, asked = stored_cells.float(), asked_cells.float().expand(len(cosines), -1, -1)
    one_way = _one_way(cosines, is_stored, is_asked, stored, asked)
    return (one_way + _one_way(cosines.mT, is_asked, is_stored, asked, stored)) / 2


def _one_way(cosines: Tensor, is_own: Tensor, is_other: Tensor, cells: Tensor, other_cells: Tensor) -> Tensor:
    best, partners = cosines.masked_fill(~is_other[:, None], -2).max(2)
    means = (cosines * is_other[:, None]).sum(2) / is_other.sum(1, keepdim=True)
    leads = (best - TYPICAL * means).clamp_min(0) * is_own
    neighbours = _within(cells, NEXT_TO) * leads[:, None]
    agreeing = neighbours * _within(other_cells.take_along_dim(partners[..., None], 1), NEAR)
    both = torch.stack([leads, leads * agreeing.sum(2) / (neighbours.sum(2) + DOUBT)], 1)
    return both.topk(min(BEST, both.shape[2])).values.sum(2) / is_own.sum(1, keepdim=True).clamp_max(BEST)


def _within(cells: Tensor, reach: int) -> Tensor:
    """(G, n, n): which other cells lie so near."""
    distances = sum((axis[:, :, None] - axis[:, None]).square() for axis in cells.unbind(2))
    return torch.as_tensor((distances > 0) & (distances <= reach))

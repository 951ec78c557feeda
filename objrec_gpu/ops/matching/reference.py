"""Distances, stable matching and score bounds, in plain torch.

A feature's code is six integers: three that stay as they are when its two colours swap, and three that
change sign. Codes are scaled so that the largest distance of a match is `REACH`. All arithmetic is on
integers, so every back end gives the same answers, ties included.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

REACH = 128
TOO_FAR = REACH**2  # squared distances are capped here, and this one is no match
MAX_CODE = 8191  # keeps squared distances within int32

_DISTANCES_AT_ONCE = {"cpu": 1 << 18, "cuda": 1 << 27}


@dataclass(frozen=True)
class Codes:
    """Feature sets of G images, padded to one length n."""

    values: Tensor  # (G, 6, n) int16
    weights: Tensor  # (G, n) int32; 0 marks a feature that is absent

    def __getitem__(self, images: Tensor | slice) -> "Codes":
        return Codes(self.values[images], self.weights[images])


def squared_distances(query: Codes, models: Codes) -> Tensor:
    """Return (G, n, m) int32 from the models' features to those of one query, with the better order of colours."""
    stored, asked = models.values.int()[..., None], query.values.int()[:, :, None]
    symmetric = sum((stored[:, axis] - asked[:, axis]).square() for axis in range(3))
    straight = sum((stored[:, axis] - asked[:, axis]).square() for axis in range(3, 6))
    swapped = sum((stored[:, axis] + asked[:, axis]).square() for axis in range(3, 6))
    distances = (torch.minimum(torch.as_tensor(straight), torch.as_tensor(swapped)) + symmetric).clamp_max(TOO_FAR)
    return distances.masked_fill_((models.weights == 0)[..., None] | (query.weights == 0)[:, None], TOO_FAR)


def gain_bounds(query: Codes, models: Codes, gains: Tensor) -> Tensor:
    """Bound from above what any one-to-one matching of the query with each model can gain.

    A match gains the smaller of its two weights times gains[squared distance]. No feature can gain more than
    its own weight at its nearest neighbour, so the sums of that over rows and over columns are both bounds.
    The smaller is also within the bound from counting the features.

    Args:
        gains: (TOO_FAR + 1,) int32, falling to 0.

    Returns:
        (G,) int64.
    """
    bounds = models.weights.new_zeros(len(models.weights), dtype=torch.int64)
    for part in _parts(len(bounds), query, models):
        distances = squared_distances(query, models[part])
        rows = (gains[distances.amin(2)].long() * models.weights[part]).sum(1)
        columns = (gains[distances.amin(1)].long() * query.weights).sum(1)
        bounds[part] = torch.minimum(rows, columns)
    return bounds


def stable_matches(query: Codes, models: Codes, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """Match the query one-to-one with each of the (R,) chosen models, so that no two features prefer each other.

    Both sides rank by distance, then by index, which makes the stable matching unique: mutual nearest
    neighbours are accepted and taken out until none is within reach.

    Returns:
        partners: (R, n) int64, the query feature of each model feature; 0 where it has none.
        distances: (R, n) int32, squared; `TOO_FAR` where it has none.
    """
    features = torch.arange(models.weights.shape[1], device=chosen.device)
    partners = chosen.new_zeros(len(chosen), len(features))
    matched = torch.full_like(partners, TOO_FAR, dtype=torch.int32)
    for part in _parts(len(chosen), query, models):
        distances = squared_distances(query, models[chosen[part]])
        while True:
            nearest, partner = distances.min(2)
            claimant = distances.argmin(1)
            rows = (claimant.gather(1, partner) == features) & (nearest < TOO_FAR)
            if not rows.any():
                break
            partners[part] = torch.where(rows, partner, partners[part])
            matched[part] = torch.where(rows, nearest, matched[part])
            columns = torch.zeros_like(claimant).scatter_add_(1, partner, rows.long()).bool()
            distances.masked_fill_(rows[..., None] | columns[:, None], TOO_FAR)
    return partners, matched


def _parts(count: int, query: Codes, models: Codes) -> list[slice]:
    each = query.weights.shape[1] * models.weights.shape[1]
    step = max(1, _DISTANCES_AT_ONCE[models.weights.device.type] // each)
    return [slice(start, start + step) for start in range(0, count, step)]

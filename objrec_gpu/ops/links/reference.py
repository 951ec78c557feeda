"""Links between features, in plain torch."""

import torch
from torch import Tensor

_DISTANCES_AT_ONCE = {"cpu": 1 << 19, "cuda": 1 << 27}


def shared_links(model_places: Tensor, query_places: Tensor, matched: Tensor, radius: int) -> Tensor:
    """Count the links between matched features in each of R models, and those that the query has too.

    Two features are linked if any location of one is within `radius` of any location of the other.

    Args:
        model_places: (R, n, L, 2) uint8, L locations for each feature.
        query_places: (R, n, L, 2) uint8, the locations of each model feature's partner.
        matched: (R, n) bool.

    Returns:
        (R, 2) int64: links in the model, and links in both. A link is counted once.
    """
    models, features, locations, _ = model_places.shape
    counts = matched.new_zeros(models, 2, dtype=torch.int64)
    step = max(1, _DISTANCES_AT_ONCE[matched.device.type] // (features**2 * locations))
    for start in range(0, models, step):
        part = slice(start, start + step)
        links = (_linked(model_places[part], radius) & matched[part, :, None] & matched[part, None]).triu(1)
        counts[part, 0] = links.sum((1, 2))
        counts[part, 1] = (links & _linked(query_places[part], radius)).sum((1, 2))
    return counts


def _linked(places: Tensor, radius: int) -> Tensor:
    x, y = places.int().permute(3, 0, 2, 1).unbind()  # (R, L, n) each
    linked = x.new_zeros(len(x), x.shape[2], x.shape[2], dtype=torch.bool)
    for location in range(x.shape[1]):
        across, down = x[:, location, None, :, None] - x[:, :, None], y[:, location, None, :, None] - y[:, :, None]
        linked |= (across.square() + down.square()).amin(1) <= radius**2
    return linked

"""Ordering stored images by unary evidence alone, so that few need relaxing."""

import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.features import Array
from objrec_gpu.methods.arg.graphs import Graphs, Query

_FIRST_LOOK = 160, 64  # the best regions of the query and of each image
_SECOND_LOOK = 24, 1 / 32  # at all regions of this many images, plus this share of them
_FITS_AT_ONCE = {"cpu": 1 << 19, "cuda": 1 << 28}


def by_promise(query: Query, gallery: Graphs, order: Tensor) -> Array:
    """Sort some images, the most promising first."""
    kept = _SECOND_LOOK[0] + int(_SECOND_LOOK[1] * len(order))
    if len(order) > 1.5 * kept:
        order = _by_votes(query, gallery, order, *_FIRST_LOOK)
    else:
        kept = len(order)
    return np.asarray(torch.cat([_by_votes(query, gallery, order[:kept]), order[kept:]]).cpu())


def _by_votes(
    query: Query, gallery: Graphs, images: Tensor, asked: int | None = None, stored: int | None = None
) -> Tensor:
    """A region votes for an image with how much better it fits there than in most. Common blobs so count little."""
    each = (asked or query.count) * (stored or gallery.biases.shape[1])
    parts = images.split(max(1, _FITS_AT_ONCE[images.device.type] // each))
    best = torch.cat([query.unary_fits(gallery, part, asked, stored).amax(2) for part in parts], 1)
    usual = best.kthvalue(max(1, len(images) * 7 // 8), dim=1, keepdim=True).values
    # The second term orders images that no region prefers, such as many views of one object.
    votes = (best - usual).clamp_min(0).square().sum(0) + 1e-3 * best.mean(0)
    return images[votes.argsort(descending=True, stable=True)]

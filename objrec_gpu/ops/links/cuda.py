"""Links between features, in Triton."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_TILE = 32


def shared_links(model_places: Tensor, query_places: Tensor, matched: Tensor, radius: int) -> Tensor:
    models, features, locations, _ = model_places.shape
    counts = matched.new_empty(models, triton.cdiv(features, _TILE), 2, dtype=torch.int32)
    if counts.numel():
        inputs = model_places.contiguous(), query_places.contiguous(), matched.contiguous()
        with torch.cuda.device_of(counts):
            _count_links[counts.shape[:2]](*inputs, counts, features, radius**2, LOCATIONS=locations, TILE=_TILE)
    return counts.sum(1)


@triton.jit
def _count_links(
    model_places: tl.tensor,
    query_places: tl.tensor,
    matched: tl.tensor,
    counts: tl.tensor,
    features: int,
    limit: int,
    LOCATIONS: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """Count the links from one tile of one model's features to all earlier features."""
    model, tile = tl.program_id(0).to(tl.int64), tl.program_id(1)
    matched += model * features
    model_places += model * features * LOCATIONS * 2
    query_places += model * features * LOCATIONS * 2
    # Rows past the end are read as the last one and never counted, so no load needs a mask.
    later = tile * TILE + tl.arange(0, TILE)[None, :]
    i = tl.minimum(later, features - 1)
    counted = tl.load(matched + i) & (later < features)
    links, shared = tl.zeros([TILE, TILE], tl.int32), tl.zeros([TILE, TILE], tl.int32)
    start = 0
    while start <= tile * TILE:
        j = tl.minimum(start + tl.arange(0, TILE)[:, None], features - 1)
        in_model = counted & tl.load(matched + j) & (j < i) & _linked(model_places, i, j, limit, LOCATIONS, TILE)
        links += in_model.to(tl.int32)
        shared += (in_model & _linked(query_places, i, j, limit, LOCATIONS, TILE)).to(tl.int32)
        start += TILE
    counts += (model * tl.num_programs(1) + tile) * 2
    tl.store(counts, tl.sum(links))
    tl.store(counts + 1, tl.sum(shared))


@triton.jit
def _linked(
    places: tl.tensor, i: tl.tensor, j: tl.tensor, limit: int, LOCATIONS: tl.constexpr, TILE: tl.constexpr
) -> tl.tensor:
    points = places.to(tl.pointer_type(tl.uint16))  # x and y in one load
    nearest = tl.full([TILE, TILE], limit + 1, tl.int32)
    for b in range(LOCATIONS):
        there = tl.load(points + j * LOCATIONS + b).to(tl.int32)
        for a in range(LOCATIONS):
            here = tl.load(points + i * LOCATIONS + a).to(tl.int32)
            across, down = (here & 255) - (there & 255), (here >> 8) - (there >> 8)
            nearest = tl.minimum(nearest, across * across + down * down)
    return nearest <= limit

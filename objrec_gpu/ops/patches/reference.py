"""Patches and their histograms, in plain torch. This defines the answer."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

BINS = 8  # directions


@cache
def square_grid(size: int, device: torch.device) -> Tensor:
    """The (size², 2) centres of the cells of the square from -1 to 1, row by row."""
    steps = (torch.arange(size, device=device) + 0.5) * 2 / size - 1
    return torch.cartesian_prod(steps, steps).flip(1)


def cut_patches(images: Tensor, frames: Tensor, limits: Tensor, size: int) -> Tensor:
    """Sample (B, H, W, C) images bilinearly on a square grid. A pixel's centre is at a whole number.

    Args:
        frames: (B, n, 4) float32: x and y of the centre, and of the vector from there to the right edge.
        limits: (B, n, 4) float32: the least x and y, then the greatest. They keep a pixel from the image's far edges.

    Returns:
        (B, n, C, size, size) float32.
    """
    x, y, cos, sin = frames[..., None].unbind(2)
    across, down = square_grid(size, images.device).T
    coordinates = [
        (place.clamp_(limits[..., axis, None], limits[..., 2 + axis, None]) + 0.5) * (2 / images.shape[2 - axis]) - 1
        for axis, place in enumerate([x + cos * across - sin * down, y + sin * across + cos * down])
    ]
    patches = functional.grid_sample(
        images.permute(0, 3, 1, 2).float(), torch.stack(coordinates, 3), align_corners=False
    )
    return patches.transpose(1, 2).reshape(*frames.shape[:2], images.shape[3], size, size)


def pool_directions(places: Tensor, lengths: Tensor, cells: Tensor) -> Tensor:
    """Share each gradient between its two nearest directions, and among the cells.

    Args:
        places, lengths: (N, P) float32. A place is a direction in bins, from 0 up.
        cells: (P, K) float32: the weight of each sample in each cell.

    Returns:
        (N, BINS, K) float32.
    """
    lower, upper_share = places.long()[:, None], places.frac() * lengths
    binned = lengths.new_zeros(len(lengths), BINS, lengths.shape[1])
    binned.scatter_(1, lower % BINS, (lengths - upper_share)[:, None])
    return binned.scatter_(1, (lower + 1) % BINS, upper_share[:, None]) @ cells

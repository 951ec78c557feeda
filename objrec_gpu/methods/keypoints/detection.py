"""Where the keypoints of a batch of atlases are, how large, and which way they point."""

import math
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor

from objrec_gpu.core.devices import Runtime
from objrec_gpu.methods.keypoints.atlas import Spots, octave_at, sample
from objrec_gpu.ops.blobs.reference import SIGMAS, hessian_peaks
from objrec_gpu.ops.dispatch import kernel
from objrec_gpu.ops.patches.reference import square_grid

_LEAST_RESPONSE = 0.004**2  # response; in a picture whose levels run from 0.4 to 1.1
_FAVOUR_LARGE = 0.5  # the power of its size by which a blob's contrast is multiplied: large ones survive blur
_REACH, _SAMPLES, _DIRECTIONS, _FINE = 5.0, 12, 36, 128


def strongest_blobs(levels: Tensor, allowed: Tensor, octaves: Tensor, counts: Tensor, runtime: Runtime) -> Spots:
    """Up to `counts` (B,) blobs of each scale space, the strongest first, not yet turned."""
    places, responses = kernel(hessian_peaks, runtime)(levels, allowed, _LEAST_RESPONSE)
    peak, before, after = responses[:, :1], responses[:, 1::2], responses[:, 2::2]
    # The summit of a parabola along each axis.
    level, y, x = (places[:, 1:] + (after - before) / (2 * (2 * peak - before - after)).clamp_min(1e-20)).unbind(1)
    image, octave = places[:, 0], octave_at(octaves, places[:, 3], places[:, 2])
    sigma = SIGMAS[1] * 2 ** ((level - 1) / 3)
    order = (peak[:, 0].sqrt() * (sigma * 2**octave) ** _FAVOUR_LARGE).argsort(descending=True, stable=True)
    order = order[image[order].argsort(stable=True)]
    found = image.bincount(minlength=len(levels))
    kept = found.minimum(counts)
    rank = torch.arange(int(kept.max()), device=levels.device)
    is_real = rank < kept[:, None]
    chosen = order[((found.cumsum(0) - found)[:, None] + rank) * is_real]
    xy = torch.stack([x, y], 1) + 0.5 - octaves[octave, :2]
    sharper = (level - 2.2).round().clamp_min(0).long()  # blurred by 0.6 of the blob's sigma
    return Spots(xy[chosen], sigma[chosen], torch.zeros_like(sigma[chosen]), octave[chosen], sharper[chosen], is_real)


def turned(spots: Spots, levels: Tensor, octaves: Tensor, second: float, runtime: Runtime) -> Spots:
    """Turn each spot to its commonest gradient, and repeat it for another that is `second` times as common."""
    angles, lengths = gradients(spots, levels, octaves, _REACH, _SAMPLES, runtime)
    window, smoothing = _weights(levels.device)
    bins = (angles * (_DIRECTIONS / (2 * math.pi)) + (_DIRECTIONS + 0.5)).long()
    votes = lengths.new_zeros(*bins.shape[:2], 2 * _DIRECTIONS).scatter_add_(2, bins, lengths * window) @ smoothing
    highest, best = votes.max(2)
    if second >= 1:
        return replace(spots, angle=best * (2 * math.pi / _FINE))
    is_other_peak = (votes > votes.roll(1, 2)) & (votes >= votes.roll(-1, 2)) & (votes < highest[..., None])
    runner_up, other = (votes * is_other_peak).max(2)
    is_real = torch.cat([spots.is_real, spots.is_real & (runner_up > second * highest)], 1)
    order = is_real.byte().argsort(dim=1, descending=True, stable=True)[:, : int(is_real.sum(1).max())]
    rows = torch.arange(len(order), device=order.device)[:, None]
    repeated = Spots(*(column[rows, order % best.shape[1]] for column in vars(spots).values()))
    angle = torch.cat([best, other], 1)[rows, order] * (2 * math.pi / _FINE)
    return replace(repeated, angle=angle, is_real=is_real[rows, order])


def gradients(
    spots: Spots, levels: Tensor, octaves: Tensor, reach: float, size: int, runtime: Runtime
) -> tuple[Tensor, Tensor]:
    """The angles and the lengths, (B, n, size²) each, of the gradient in each spot's own frame."""
    patches = sample(levels[..., None], octaves, spots, reach, size + 1, runtime)[:, :, 0]
    # Differences along the diagonals of a 2x2 block meet in its centre.
    falling, rising = patches[..., 1:, 1:] - patches[..., :-1, :-1], patches[..., :-1, 1:] - patches[..., 1:, :-1]
    across, down = (falling + rising).flatten(2), (falling - rising).flatten(2)
    return torch.atan2(down, across), (across * across).addcmul_(down, down).sqrt_()


@cache
def _weights(device: torch.device) -> tuple[Tensor, Tensor]:
    coarse = torch.arange(2 * _DIRECTIONS, device=device) * (2 * math.pi / _DIRECTIONS)
    fine = torch.arange(_FINE, device=device) * (2 * math.pi / _FINE)
    window = torch.exp(-square_grid(_SAMPLES, device).square().sum(1) / (2 * 0.45**2))
    return window, torch.exp(12 * ((coarse[:, None] - fine).cos() - 1))

"""Clusters of colour pairs, in plain torch."""

import torch
from torch import Tensor

from objrec_gpu.ops.mean_shift import peel

STEPS = 2


def cluster_pairs(
    pairs: Tensor, weights: Tensor, offsets: Tensor, radius: int, seeds: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Cluster each image's pairs by `peel`, with `STEPS` for each seed.

    Args:
        pairs: (N, 6) uint8.
        weights: (N,) int32, positive and at most 4096.
        offsets: (B + 1,) int64, B >= 1; image i owns rows offsets[i]:offsets[i + 1].

    Returns:
        centres: (B, seeds, 6) uint8.
        masses: (B, seeds) int64.
        labels: (N,) int64, each pair's cluster within its image, or -1 if the seeds ran out.
    """
    counts = offsets.diff()
    present = torch.arange(int(counts.max()), device=pairs.device) < counts[:, None]
    padded_pairs, padded_weights = pairs.new_zeros(*present.shape, 6), weights.new_zeros(present.shape)
    padded_pairs[present], padded_weights[present] = pairs, weights
    centres, masses, labels = peel(padded_pairs, padded_weights, radius, STEPS, seeds)
    return centres, masses, labels[present]

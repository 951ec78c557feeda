"""Clusters of colour pairs, in numba."""

import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.features import Array
from objrec_gpu.ops.clusters.reference import STEPS
from objrec_gpu.ops.jit import compiled


def cluster_pairs(
    pairs: Tensor, weights: Tensor, offsets: Tensor, radius: int, seeds: int
) -> tuple[Tensor, Tensor, Tensor]:
    centres = np.zeros((len(offsets) - 1, seeds, 6), np.uint8)
    masses, labels = np.zeros(centres.shape[:2], np.int64), np.full(len(pairs), -1)
    _cluster_pairs(pairs.numpy(), weights.numpy(), offsets.numpy(), radius, centres, masses, labels)
    return torch.from_numpy(centres), torch.from_numpy(masses), torch.from_numpy(labels)


@compiled
def _cluster_pairs(
    pairs: Array, weights: Array, offsets: Array, radius: int, centres: Array, masses: Array, labels: Array
) -> None:
    total = np.empty(6, np.int64)
    for image in range(len(offsets) - 1):
        # The free pairs, one row for each coordinate. A claimed pair's place is taken by the last one.
        first, left = offsets[image], offsets[image + 1] - offsets[image]
        free, source = np.empty((6, left), np.float32), np.empty(left, np.int64)
        for i in range(left):
            source[i] = first + i
            for axis in range(6):
                free[axis, i] = pairs[first + i, axis]
        flags, found = np.zeros(left + 8 - left % 8, np.uint8), np.empty(left, np.int64)

        for seed in range(centres.shape[1]):
            if not left:
                break
            while labels[first] >= 0:
                first += 1
            centre, count = centres[image, seed], 0
            for axis in range(6):
                centre[axis] = pairs[first, axis]
            for _ in range(STEPS):
                count, mass, moved = _find_near(free, left, centre, radius, flags, found), 0, False
                total[:] = 0
                for i in range(count):
                    pair = source[found[i]]
                    mass += weights[pair]
                    for axis in range(6):
                        total[axis] += weights[pair] * np.int64(pairs[pair, axis])
                masses[image, seed] = mass
                for axis in range(6):
                    mean = (2 * total[axis] + mass) // max(1, 2 * mass)
                    moved |= mean != centre[axis]
                    centre[axis] = mean
                if not moved:
                    break
            for i in range(count - 1, -1, -1):
                left -= 1
                labels[source[found[i]]] = seed
                source[found[i]] = source[left]
                for axis in range(6):
                    free[axis, found[i]] = free[axis, left]


@compiled
def _find_near(points: Array, count: int, centre: Array, radius: int, flags: Array, found: Array) -> int:
    """List in `found`, ascending, those of the first `count` points that are near the centre; return their number."""
    limit = np.float32(radius * radius)
    c0, c1, c2 = np.float32(centre[0]), np.float32(centre[1]), np.float32(centre[2])
    c3, c4, c5 = np.float32(centre[3]), np.float32(centre[4]), np.float32(centre[5])
    for i in range(count):
        d0, d1, d2 = points[0, i] - c0, points[1, i] - c1, points[2, i] - c2
        d3, d4, d5 = points[3, i] - c3, points[4, i] - c4, points[5, i] - c5
        flags[i] = d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3 + d4 * d4 + d5 * d5 <= limit
    # Few points are near, so the flags are read eight at a time.
    words, total = flags.view(np.uint64), 0
    for word in range((count + 7) // 8):
        if words[word]:
            for i in range(8 * word, min(8 * word + 8, count)):
                found[total] = i
                total += flags[i]
    return total

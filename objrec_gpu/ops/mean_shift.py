"""Mean shift with a flat kernel, batched: from every point, or from a few seeds."""

import torch
from torch import Tensor

_MAX_STEPS = 300
_SETTLED = 1e-3  # of the radius
_DISTANCES_AT_ONCE = 1 << 22


def peel(
    points: Tensor, weights: Tensor, radius: int, steps: int, seeds: int, min_free: int = 1
) -> tuple[Tensor, Tensor, Tensor]:
    """Sparse mean shift: find a mode, take its points away, and repeat on the rest.

    The first free point is the seed. It shifts `steps` times to the weighted mean of the free points within
    `radius`, and claims the points of the last mean. Means are rounded, so every back end agrees exactly.

    Args:
        points: (B, M, D) uint8.
        weights: (B, M) integers; 0 marks a point that is absent.
        steps: at least 1.
        seeds: the most modes of one problem.
        min_free: a problem ends when fewer points than this are free.

    Returns:
        centres: (B, seeds, D) uint8, zero for a seed that claimed nothing.
        masses: (B, seeds) int64, the summed weights that each seed claimed.
        labels: (B, M) int64, the seed that claimed each point, or -1.
    """
    batch, _, dimensions = points.shape
    coordinates = points.int()
    centres = points.new_zeros(batch, seeds, dimensions)
    labels = torch.full(weights.shape, -1, device=points.device)
    masses = labels.new_zeros(batch, seeds)
    free = weights > 0
    problems = torch.arange(batch, device=points.device)
    for seed in range(seeds):
        free &= free.sum(1, keepdim=True) >= min_free
        if not free.any():
            break
        centre = coordinates[problems, free.byte().argmax(1)]
        for _ in range(steps):
            near = free & ((coordinates - centre[:, None]).square().sum(2, dtype=torch.int32) <= radius**2)
            pull = (weights * near).int()
            mass = pull.sum(1, keepdim=True)
            centre = ((2 * (coordinates * pull[..., None]).sum(1) + mass) // (2 * mass).clamp_min(1)).int()
        centres[:, seed], masses[:, seed] = centre, mass[:, 0]
        labels.masked_fill_(near, seed)
        free &= ~near
    return centres, masses, labels


def mean_shift(points: Tensor, present: Tensor, radius: float) -> tuple[Tensor, Tensor]:
    """Exhaustive mean shift: every point is a seed (Comaniciu and Meer, PAMI 2002).

    End points are taken in order of the points within `radius` of them, then of their coordinates, both
    descending. One becomes a mode if it is farther than `radius` from all modes before it.

    Args:
        points: (B, M, D) with M >= 1.
        present: (B, M) bool.

    Returns:
        modes: (B, K, D) float64, densest first. A problem with fewer than K is padded with zeros.
        labels: (B, M) int64, the nearest mode of each point, or -1 where it is absent.
    """
    points = points.double()
    ends, density = _climb(points, present, radius)
    order = torch.arange(points.shape[1], device=points.device).expand_as(present)
    for key in (*ends.unbind(2)[::-1], density):
        order = order.gather(1, key.gather(1, order).argsort(dim=1, descending=True, stable=True))
    ends = ends.take_along_dim(order[..., None], 1)
    free = present.gather(1, order)

    problems = torch.arange(len(points), device=points.device)
    labels = torch.full_like(order, -1)
    nearest = torch.full_like(density, torch.inf)
    modes = [points[:, :0]]
    while free.any():
        active = free.any(1, keepdim=True)
        mode = (ends[problems, free.byte().argmax(1)] * active)[:, None]
        free &= (ends - mode).norm(dim=2) > radius
        distance = (points - mode).norm(dim=2)
        nearer = active & present & (distance < nearest)
        labels.masked_fill_(nearer, len(modes) - 1)
        nearest = torch.where(nearer, distance, nearest)
        modes.append(mode)
    return torch.cat(modes, 1), labels


def _climb(points: Tensor, present: Tensor, radius: float) -> tuple[Tensor, Tensor]:
    """Shift every point until it settles. Returns the (B, M, D) end points and the (B, M) points near each."""
    batch, count, _ = points.shape
    ends = points.clone()
    density = points.new_zeros(batch, count)
    # The appended 1 makes one product give both the sum and the number of the points nearby.
    summands = torch.cat([points, torch.ones_like(points[..., :1])], 2) * present[..., None]
    norms = points.square().sum(2)[:, None]
    problems_at_once = max(1, _DISTANCES_AT_ONCE // count**2)
    for problems in torch.arange(batch, device=points.device).split(problems_at_once):
        for seeds in torch.arange(count, device=points.device).split(max(1, _DISTANCES_AT_ONCE // count)):
            moving = present[problems[:, None], seeds]
            for _ in range(_MAX_STEPS):
                rows, columns = moving.any(1).nonzero(), moving.any(0).nonzero()[:, 0]
                if not len(rows):
                    break
                which, cells = problems[rows[:, 0]], (problems[rows], seeds[columns])
                here, still = ends[cells], moving[rows, columns]
                offsets = torch.baddbmm(norms[which], here, points[which].mT, alpha=-2)
                near = offsets <= radius**2 - here.square().sum(2, keepdim=True)
                sums = near.double() @ summands[which]
                there = sums[..., :-1] / sums[..., -1:].clamp_min(1)
                ends[cells] = torch.where(still[..., None], there, here)
                density[cells] = torch.where(still, sums[..., -1], density[cells])
                moving[rows, columns] = still & ((there - here).norm(dim=2) > _SETTLED * radius)
    return ends, density

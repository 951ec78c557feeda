"""Ranking the best images again, along chains of images that are like each other (Zhou et al., NIPS 2003).

Two lamps may look nothing alike and yet be joined by a row of lamps in between.
"""

import numpy as np
import torch

from objrec_gpu.core.features import Array

_PERSISTENCE = 0.95  # the share of its score that an image passes on
_LIFT = 0.9  # the most that a score rises, as a share of what it lacks of 1
_HUBNESS = 0.6  # of an image's mean likeness to all, which is taken off its likeness to each
_COMPANY = 0.25  # the worth of having the same neighbours as the query


def diffuse(scores: Array, likeness: Array, neighbours: int, closer: Array | None = None) -> Array:
    """Raise N scores, best first, given the (N, N) likeness of their images.

    The chains start from the best by `closer`, a second opinion on any scale, or else by the scores.
    """
    count = len(scores)
    if count <= neighbours:  # everything is then a neighbour of everything
        return scores
    closer = scores if closer is None else closer
    hubs = _HUBNESS * likeness.mean(1)
    theirs, mine = (_standardised(_nearness(values, 4 * neighbours)) for values in (likeness, closer))
    sources = _nearness(closer - hubs + _COMPANY * theirs @ mine / count, 1.5 * neighbours)
    links = _nearness(likeness - hubs, neighbours)
    links = (links + links.T) * (1 - np.eye(count))
    system = np.diag(links.sum(1) + 1e-9) - _PERSISTENCE * links
    # Not numpy's: from 100 images it starts a pool of threads of its own, which the engine does not limit.
    reached = torch.linalg.solve(torch.from_numpy(system), torch.from_numpy(sources)).numpy()
    return np.asarray(scores + (1 - scores) * _LIFT * np.minimum(1, reached / max(reached[closer.argmax()], 1e-9)))


def _nearness(values: Array, reach: float) -> Array:
    """From 1 for the greatest of each row to 0 at rank `reach`."""
    # Rounded, or the last bits of a matrix product would order equal images.
    ranks = np.argsort(-values.round(4), kind="stable").argsort()
    return np.asarray((1 - ranks / reach).clip(0))


def _standardised(values: Array) -> Array:
    return np.asarray((values - values.mean(-1, keepdims=True)) / values.std(-1, keepdims=True))

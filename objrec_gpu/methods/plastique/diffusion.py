"""Ranking the best images again, along chains of images that are like each other (Zhou et al., NIPS 2003).

Two lamps may look nothing alike and yet be joined by a row of lamps in between.
"""

import numpy as np

from objrec_gpu.core.features import Array

_PERSISTENCE = 0.9  # the share of its score that an image passes on
_LIFT = 0.75  # the most that a score rises, as a share of what it lacks of 1


def diffuse(scores: Array, likeness: Array, neighbours: int) -> Array:
    """Raise N scores, best first, given the (N, N) likeness of their images. The best stays the best."""
    count = len(scores)
    by_rank = (1 - np.arange(count) / neighbours).clip(0)
    # Rounded, or the last bits of a matrix product would order equal images.
    links = by_rank[np.argsort(-likeness.round(4), 1, kind="stable").argsort(1)]
    links = (links + links.T) * (1 - np.eye(count))
    scale = (links.sum(1) + 1e-9) ** -0.5
    reached = np.linalg.solve(np.eye(count) - _PERSISTENCE * links * scale * scale[:, None], by_rank)
    lifts = _LIFT * np.minimum(1, reached / reached[0])
    return np.asarray(scores + (1 - scores) * lifts)

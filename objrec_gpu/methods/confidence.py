"""From a score to the probability that a hit is right."""

from objrec_gpu.core.features import Array


def confidence(scores: Array, match_score: float, sharpness: float) -> Array:
    """A logistic curve in the logarithm of the score, which is 0.5 at `match_score`."""
    odds: Array = (scores / match_score) ** sharpness
    return odds / (1 + odds)

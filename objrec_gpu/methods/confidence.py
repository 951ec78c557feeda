"""From a score to the probability that the hit shows the query's object."""

import math
from typing import NamedTuple

import numpy as np

from objrec_gpu.core.features import Array


class Calibration(NamedTuple):
    """A logistic curve in the logarithm of the score, fitted by scripts/fit_confidence.py.

    Greys match by chance far more often than colours do, so a greyer query needs a higher score.
    """

    match_score: float  # at which a query without any grey is an even bet
    grey_penalty: float  # the logarithm of how many times more an entirely grey query needs
    sharpness: float

    def even_score(self, greyness: float = 0) -> float:
        return self.match_score * math.exp(self.grey_penalty * greyness)

    def confidence(self, scores: Array, greyness: float = 0) -> Array:
        odds: Array = (scores / self.even_score(greyness)) ** self.sharpness
        return np.asarray(odds / (1 + odds))

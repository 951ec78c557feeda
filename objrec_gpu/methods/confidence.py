"""From a score to the probability that the hit shows the query's object."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objrec_gpu.core.errors import UsageError, require_range
from objrec_gpu.core.features import Array


class Calibration(NamedTuple):
    """A logistic curve in the logarithm of the score, fitted by scripts/fit_confidence.py.

    Some queries score well by chance, and so must score more. A method's `chance` says how much a query is of
    that kind: for MNS it is the greyness, for ARG the logarithm of the number of regions, and for PLASTIQUE -1 if
    it is a drawing.
    """

    match_score: float  # that is an even bet at a chance of 0
    penalty: float  # on the logarithm of that score, for each unit of chance
    sharpness: float

    def even_score(self, chance: float = 0) -> float:
        return self.match_score * math.exp(self.penalty * chance)

    def confidence(self, scores: Array, chance: float = 0) -> Array:
        odds = (scores / self.even_score(chance)) ** self.sharpness
        return np.asarray(odds / (1 + odds))


def require_calibration(values: Sequence[float]) -> None:
    if len(values) != len(Calibration._fields):
        raise UsageError("method.calibration takes three numbers: [match score,penalty,sharpness].")
    for value, (low, high) in zip(values, [(0.001, 1000), (-3, 3), (0.1, 50)], strict=True):
        require_range("method.calibration", value, low, high)

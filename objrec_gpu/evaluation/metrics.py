"""The measures, as plain functions of ranks and polygons. All return shares from 0 to 1."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from objrec_gpu.core.features import Array
from objrec_gpu.core.results import Polygon

RECALL_LEVELS = tuple(range(10, 101, 10))  # percent
_Z = 1.959964  # 95% of a normal distribution


def ranks_of(relevant: Array, scores: Array) -> Array:
    """The ranks of the relevant images, from 1, ascending. Ties keep their order. A score of -inf has rank inf."""
    order = np.argsort(-scores, kind="stable")
    places = np.flatnonzero(relevant[order])
    return np.where(scores[order[places]] > -math.inf, places + 1.0, math.inf)


def average_precision(ranks: Array) -> float:
    return float((np.arange(1, len(ranks) + 1) / ranks).mean()) if len(ranks) else 0.0


def precision_at(ranks: Array, levels: Sequence[int] = RECALL_LEVELS) -> Array:
    """PLASTIQUE's measure: the precision of the shortest prefix that holds a percentage of the relevant images."""
    if not len(ranks):
        return np.zeros(len(levels))
    needed = -(-np.array(levels) * len(ranks) // 100)
    return np.asarray(needed / ranks[needed - 1])


def interval(values: Array, groups: Sequence[str]) -> tuple[float, float]:
    """A 95% interval for the mean of values from 0 to 1, of which those in one group may be correlated.

    Views of one object succeed and fail together, so they are worth fewer than their number. This is Wilson's
    interval at the effective sample size that the variance between groups gives (Kish's design effect).
    With no failure, or no success, nothing shows how alike the views are, so each group counts once.
    """
    mean, size = float(values.mean()), float(len(values))
    residuals = np.bincount(np.unique(groups, return_inverse=True)[1], values - mean)
    variance = (residuals**2).sum() / size**2 * len(residuals) / max(1, len(residuals) - 1)
    if mean in (0, 1):
        size = len(residuals)
    elif variance > 1e-12:
        size = min(size, mean * (1 - mean) / variance)
    centre = (mean + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    half = _Z * math.sqrt(mean * (1 - mean) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    return max(0.0, centre - half), min(1.0, centre + half)


class Coverage(NamedTuple):
    overlap: float  # intersection over union
    precision: float  # the share of the found area that is true
    recall: float  # the share of the true area that was found


def coverage(found: Sequence[Polygon], truth: Polygon) -> Coverage:
    found_area = shapely.union_all([shapely.make_valid(shapely.Polygon(polygon)) for polygon in found])
    true_area = shapely.make_valid(shapely.Polygon(truth))
    common = found_area.intersection(true_area).area
    if not common:
        return Coverage(0.0, 0.0, 0.0)
    return Coverage(common / found_area.union(true_area).area, common / found_area.area, common / true_area.area)


def accept_rates(known: Array, right: Array, strangers: Array) -> tuple[Array, Array, Array]:
    """Trace true accepts against false accepts as the threshold on confidence falls.

    Args:
        known: the confidence of the best hit, for each query whose object is stored.
        right: whether that hit shows the object. A known query is truly accepted only then.
        strangers: the confidence of the best hit, for each query whose object is not stored.

    Returns:
        The thresholds, from infinity down, and the rates of false and of true accepts at each.
    """
    thresholds = np.unique(np.concatenate([known, strangers, [math.inf]]))[::-1]

    def reaching(values: Array) -> Array:
        return len(values) - np.searchsorted(np.sort(values), thresholds)

    return thresholds, reaching(strangers) / len(strangers), reaching(known[right]) / len(known)

"""From what the cues measure to log odds: a weighted sum of a few terms for each cue."""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from objrec_gpu.core.features import Array

WEIGHTS = Path(__file__).with_name("weights.json")  # written by scripts/fit_fusion.py

_FITTED_SIZE = 100  # images in an index, about, of the sets that the weights were fitted on

Terms = dict[str, dict[str, Any]]  # by cue and name; numbers, or arrays of them
Weights = dict[str, dict[str, float]]


def quick_terms(measures: Mapping[str, Any]) -> Terms:
    terms = {"keypoints": {"votes": np.log(measures["votes"] + 0.3)}}
    return terms | {cue: {"score": measures[cue]} for cue in ("mns", "histogram", "plastique") if cue in measures}


def verdict_terms(m: Mapping[str, Any]) -> Terms:
    return {"keypoints": {"support": np.log(m["support"] + 0.2)}, "pixels": {"detail": m["detail"]}}


@dataclass(frozen=True)
class Fusion:
    cues: Collection[str]  # beside the keypoints and the pixels
    quick: Weights
    dear: Weights

    @classmethod
    def shipped(cls, cues: Collection[str]) -> Self:
        return cls(tuple(cues), **json.loads(WEIGHTS.read_text())[name_of(cues)])

    def chances(self, measures: Mapping[str, Array]) -> Array:
        """Of each image, by the cues that see them all."""
        odds = sum(_contributions(quick_terms(measures), self.quick).values())
        return np.asarray(1 / (1 + np.exp(-np.clip(odds, -500, 30))))

    def verdict(self, measures: Mapping[str, float], images: int) -> dict[str, float]:
        """What each cue adds to the log odds. The more images there are, the less likely is each one beforehand."""
        cues = {cue: float(odds) for cue, odds in _contributions(verdict_terms(measures), self.dear).items()}
        return cues | {"prior": cues["prior"] - math.log(max(1, images / _FITTED_SIZE))}


def name_of(cues: Collection[str]) -> str:
    return "+".join(["keypoints", *sorted(cues)])


def _contributions(terms: Terms, weights: Weights) -> dict[str, Any]:
    """A cue's `offset` makes it add nothing for a typical wrong image."""
    return {
        cue: own["offset"] + sum(own[name] * value for name, value in terms.get(cue, {}).items())
        for cue, own in weights.items()
    }

"""From what the cues measure to log odds: a weighted sum of a few terms for each cue."""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.methods.auto.cues import SLOW

WEIGHTS = Path(__file__).with_name("weights.json")  # written by scripts/fit_fusion.py

_FITTED_SIZE = 100  # images in an index, about, of the sets that the weights were fitted on
_IDENTICAL = 40.0  # log odds, for the very same pixels
_PIXELS_AGREE = 1.5  # log odds
_TWO_TONE_WORTH, _SHARED_LETTERS = 3.0, 14.0  # log odds
_WIDE_SUPPORT, _LETTERS_ALIKE = 30.0, (8, 12)  # weights of matches: that agree; of the best few, in any order
TWO_TONE = "two_tone"  # lowers the confidence, and not the score

Terms = dict[str, dict[str, Any]]  # by cue and name; numbers, or arrays of them
Weights = dict[str, dict[str, float]]


def quick_terms(m: Mapping[str, Any]) -> Terms:
    """Colour says little until it agrees closely, so it counts by a high power."""
    terms = {"keypoints": {"votes": np.log(m["votes"] + 0.3)}}
    terms |= {cue: {"score": m[cue] ** 4} for cue in ("mns", "histogram", "plastique") if cue in m}
    return terms | _of_embedding(m)


def aligned_terms(m: Mapping[str, Any]) -> Terms:
    """That one picture shows what the other does, where the keypoints say. docs/auto.md explains each term."""
    in_colour, detail = m["in_colour"], m["detail"]
    return {
        "prior": {"in_colour": in_colour},
        "keypoints": {
            "support": np.log(m["support"] + 0.2),
            "disorder": -np.log(m["in_any_order"] + 0.5),
            "of_query": np.sqrt(m["of_query"]),
            "of_image": np.sqrt(m["of_image"]),
        },
        "pixels": {
            "detail": np.maximum(0, -np.log(1.02 - detail) - 0.55),
            "rigid": m["rigid"],
            "alike": np.log1p(m["alike"]),
            "colour": m["colour"] * np.maximum(0, detail),
            # Only where the pictures are aligned. A turned object's colours clash too, and that means nothing.
            "clash": -in_colour * m["clash"] * np.maximum(0, detail - 0.35) * np.log1p(m["support"]),
        },
    } | _of_wholes(m)


def unaligned_terms(m: Mapping[str, Any]) -> Terms:
    """That they show other sides of one object. Its alignment is then chance, and says nothing either way."""
    keypoints = {"in_any_order": np.log(m["in_any_order"] + 0.5)}
    return {"prior": {"in_colour": m["in_colour"]}, "keypoints": keypoints, "pixels": {}} | _of_wholes(m)


def _of_embedding(m: Mapping[str, Any]) -> Terms:
    if "embedding" not in m:
        return {}
    return {"embedding": {"whole": m["embedding"], "patches": m["patches"], "coherent": m["coherent"]}}


def _of_wholes(m: Mapping[str, Any]) -> Terms:
    in_colour, terms = m["in_colour"], Terms()
    for cue, power, usual in (("mns", 2, 0.5), ("histogram", 4, 0.7)):
        if cue in m:
            # Without clutter in either picture, one object has the same colours in both: less speaks against it.
            alone = in_colour * m["both_cut_out"] * (m[cue] - usual)
            terms[cue] = {"score": in_colour * m[cue] ** power, "alone": alone}
    terms |= _of_embedding(m)
    if "arg" in m:
        terms["arg"] = {"score": np.log1p(m["arg"])}
    return terms | ({"plastique": {"score": m["plastique"] ** 2}} if "plastique" in m else {})


@dataclass(frozen=True)
class Fusion:
    cues: Collection[str]  # beside the keypoints and the pixels
    quick: Weights
    aligned: Weights
    unaligned: Weights

    @classmethod
    def shipped(cls, cues: Collection[str]) -> Self:
        return cls(tuple(cues), **json.loads(WEIGHTS.read_text())[name_of(cues)])

    def chances(self, measures: Mapping[str, Array]) -> Array:
        """From 0 to 1 for each image, by the cues that see them all. Not a logistic curve, whose ends would tie."""
        odds = sum(log_odds(quick_terms(measures), self.quick).values()) + _IDENTICAL * measures["is_identical"]
        return np.asarray(0.5 + np.arctan(odds / 10) / math.pi)

    def verdict(self, measures: Mapping[str, float], images: int, is_copy: bool = False) -> dict[str, float]:
        """What each cue adds to the log odds, in the likelier explanation. `prior` has what the other adds.

        The more images there are, the less likely is each one beforehand.
        """
        explanations = [self._explain(measures, aligned_terms(measures), self.aligned)]
        if not is_copy:
            explanations.append(self._explain(measures, unaligned_terms(measures), self.unaligned))
        merits = np.array([sum(cues.values()) for cues, _ in explanations])
        odds = merits - [unproven for _, unproven in explanations]
        likelier, merit = int(odds.argmax()), float(np.logaddexp.reduce(merits))
        cues = explanations[likelier][0]
        cues["prior"] += merit - float(merits[likelier]) - crowding(images)
        if is_copy:  # the cues that see whole pictures cannot vouch for a second place
            cues |= {cue: min(1.0, cues[cue]) for cue in self.cues}
        doubt = float(np.logaddexp.reduce(odds)) - merit
        return cues | ({TWO_TONE: doubt} if doubt else {})

    def pixels_agree(self, measures: Mapping[str, float]) -> bool:
        """Whether they vouch for the alignment."""
        return bool(log_odds(aligned_terms(measures), self.aligned)["pixels"] > _PIXELS_AGREE)

    def _explain(self, measures: Mapping[str, float], terms: Terms, weights: Weights) -> tuple[dict[str, float], float]:
        """The log odds by cue, and how much of them ranks but proves nothing."""
        cues = {cue: float(odds) for cue, odds in log_odds(terms, weights).items()}
        if measures["is_identical"]:
            return cues | {"identical": _IDENTICAL}, 0
        # Pages, logos and tinted photos all have one palette, and look alike as wholes.
        by_looks = sum(cues.get(cue, 0) for cue in self.cues if cue not in SLOW)
        by_looks += weights["pixels"].get("colour", 0) * terms["pixels"].get("colour", 0)
        unproven = measures["two_tone"] * max(0, by_looks - _TWO_TONE_WORTH)
        # And any two prints share letters, which line up here and there. The same print agrees widely, or exactly.
        is_partial = max(0, 1 - measures["support"] / _WIDE_SUPPORT) * (1 - max(0, measures["rigid"]) ** 2)
        letters = float(np.interp(measures["in_any_order"], _LETTERS_ALIKE, (0, _SHARED_LETTERS)))
        return cues, unproven + measures["is_print"] * is_partial * letters


def crowding(images: int) -> float:
    """Log odds. Half of what Bayes' rule asks, since chance agreement thins out faster than the fitted curve says."""
    return math.log(max(1, images / _FITTED_SIZE)) / 2


def name_of(cues: Collection[str]) -> str:
    return "+".join(["keypoints", *sorted(cues)])


def log_odds(terms: Terms, weights: Weights) -> dict[str, Any]:
    """A cue's `offset` makes it add nothing for a typical wrong image."""
    return {
        cue: sum(weight * (1 if name == "offset" else terms[cue][name]) for name, weight in own.items())
        for cue, own in weights.items()
    }

"""The dear stages of the cascade, which look at the shortlist for only as long as the answer is in doubt."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import NamedTuple

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.methods.auto.fusion import TWO_TONE, Fusion, crowding
from objrec_gpu.methods.keypoints.config import Config
from objrec_gpu.methods.keypoints.geometry import votes
from objrec_gpu.methods.keypoints.looks import Looks
from objrec_gpu.methods.keypoints.matching import Probes, probes
from objrec_gpu.methods.keypoints.photometry import Pixels
from objrec_gpu.methods.keypoints.sightings import Sighting, sightings, unseen
from objrec_gpu.methods.keypoints.stored import View

FEW_WORDS, MANY_WORDS = 4, 24  # under which a query's keypoint is filed: to vote, and to be matched

_SURE = 2.0  # log odds
_SECOND_LOOKS = 8  # images
_TINY_SIDE, _TINY_SHARE = 130, 0.06  # pixels of the canvas; of the query
_MOST_COPIES = 200  # of one object in a scene
_STILL_LOOKING = -3.0  # log odds of a copy, down to which there may be a better one among the weaker proposals


class Tilt(NamedTuple):
    """The query as if from another side."""

    few: Probes
    many: Probes
    to_query: Array


class Suspect(NamedTuple):
    view: View
    measures: dict[str, float]  # by the cues that see whole pictures


@dataclass
class Claim:
    """That the object is at one place, or, with no sighting, that the whole pictures show it."""

    sighting: Sighting | None
    measures: dict[str, float]
    cues: dict[str, float]  # what each adds to the log odds

    @property
    def odds(self) -> float:
        return sum(self.cues.values())

    @property
    def merit(self) -> float:
        """The odds by which it ranks."""
        return self.odds - self.cues.get(TWO_TONE, 0)

    @property
    def is_tiny(self) -> bool:
        """Whether it is likely enough, and so small in a scene that a closer look would find more keypoints."""
        if not self.sighting or self.odds < _STILL_LOOKING or self.measures["of_query"] > _TINY_SHARE:
            return False
        return cv2.contourArea(self.sighting.corners[1]) < _TINY_SIDE**2


@dataclass
class Case:
    stored: Pixels
    measures: dict[str, float]
    claims: list[Claim] = field(default_factory=list)

    @property
    def best(self) -> Claim:
        return max(self.claims, key=lambda claim: claim.odds)

    @property
    def copies(self) -> int:
        return sum(claim.odds >= 0 for claim in self.claims)


class Examination:
    """Of one query."""

    def __init__(self, view: View, query: Probes, fusion: Fusion, images: int) -> None:
        self.asked, self._probes, self._fusion, self._images = Pixels(view), query, fusion, images
        self._crowding = crowding(images)  # lowers all odds alike, and so is no reason to look for longer

    def run(self, suspects: Sequence[Suspect], config: Config, looks: Looks, tilts: list[Tilt]) -> list[Case]:
        """Examine the first few suspects, or all. `tilts` is filled when it is first needed."""
        cases = self._walk(suspects, config, self._probes, None)
        if not config.second_look or not len(self._probes.scales):
            return cases
        if any(claim.is_tiny for case in cases for claim in case.claims) and (look := looks.enlarged(self.asked)):
            closer = self._walk(suspects, config, probes(look.points, MANY_WORDS)[0], look.to_query)
            pairs = zip_longest(cases, closer)
            cases = [max(filter(None, pair), key=lambda case: (case.copies, case.best.odds)) for pair in pairs]
        if max(case.best.odds for case in cases) + self._crowding < _SURE:
            self._look_obliquely(cases, tilted(self.asked, looks, tilts))
        return cases

    def _walk(self, suspects: Sequence[Suspect], config: Config, query: Probes, look: Array | None) -> list[Case]:
        cases: list[Case] = []
        best, matches, misses = -math.inf, 0, 0
        for suspect in suspects:
            # Each further match makes it likelier that there are more.
            if misses >= (config.patience + matches - 1 if best >= _SURE else config.depth):
                break
            cases.append(case := Case(Pixels(suspect.view), suspect.measures))
            case.claims = list(self._claims(case, sightings(query, self.asked, case.stored, look)))
            case.stored.forget()
            odds = case.best.odds + self._crowding
            best, matches, misses = max(best, odds), matches + (odds >= 0), 0 if odds >= 0 else misses + 1
        return cases

    def _claims(self, case: Case, found: Iterator[Sighting]) -> Iterator[Claim]:
        """The first sighting, whatever it is worth, and then the other copies."""
        number = -1
        for number, sighting in enumerate(islice(found, _MOST_COPIES)):
            claim = self._claim(case, sighting, is_copy=number > 0)
            if not number or claim.odds >= 0:
                yield claim
            if claim.odds < _STILL_LOOKING or min(claim.measures["of_query"], claim.measures["of_image"]) > 0.6:
                break
        if number < 0:
            yield self._claim(case, None)

    def _claim(self, case: Case, sighting: Sighting | None, is_copy: bool = False) -> Claim:
        measures = case.measures | (sighting.measures if sighting else unseen())
        asked, stored = self.asked, case.stored
        measures |= {
            "both_cut_out": asked.view.is_cut_out and stored.view.is_cut_out,
            "in_colour": asked.palette.has_colour and stored.palette.has_colour,
            "two_tone": min(asked.palette.two_tone, stored.palette.two_tone),
            "is_print": min(asked.palette.is_print, stored.palette.is_print),
            "is_identical": not is_copy and asked.view.digest == stored.view.digest,
        }
        return Claim(sighting, measures, self._fusion.verdict(measures, self._images, is_copy))

    def _look_obliquely(self, cases: list[Case], tilts: list[Tilt]) -> None:
        only = np.zeros(1, np.int64)
        support = np.array([[votes(tilt.few, case.stored.view.points, only)[0] for tilt in tilts] for case in cases])
        for number in np.argsort(-support.max(1), kind="stable")[:_SECOND_LOOKS]:
            case, tilt = cases[number], tilts[support[number].argmax()]
            if sighting := next(sightings(tilt.many, self.asked, case.stored, tilt.to_query), None):
                old, new = case.claims[0], self._claim(case, sighting)
                if new.measures["support"] > old.measures["support"] and not new.odds < 0 <= old.odds:
                    case.claims[0] = new


def tilted(asked: Pixels, looks: Looks, known: list[Tilt]) -> list[Tilt]:
    if not known:
        for look in looks.tilted(asked):
            few, many = probes(look.points, FEW_WORDS, MANY_WORDS)
            known.append(Tilt(few, many, look.to_query))
    return known

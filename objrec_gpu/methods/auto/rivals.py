"""Variants of one package all fit the same place in a scene. The place goes to the one that fits best."""

from collections.abc import Sequence

import cv2
import numpy as np

from objrec_gpu.methods.auto.examination import Case
from objrec_gpu.methods.keypoints.photometry import common_part, compare
from objrec_gpu.methods.keypoints.sightings import Sighting

_SAME_PLACE = 0.5  # intersection over union
_FILLS = 0.8  # of the query: it then shows one object, and every picture of that object is a match
_SAME_DETAIL, _SAME_COLOUR = 0.9, 0.9  # between two copies of one picture


def settle(cases: Sequence[Case]) -> None:
    """Lower the odds of each claim whose place a better one has, to its odds against that one."""
    claims = [
        (claim, sighting)
        for case in cases
        for claim in case.claims
        if claim.odds >= 0 and (sighting := claim.sighting) and not sighting.query_is_object
    ]
    holders: list[tuple[float, Sighting]] = []
    for claim, sighting in sorted(claims, key=lambda pair: -pair[0].odds):
        rival = next(((odds, other) for odds, other in holders if _overlap(sighting, other) > _SAME_PLACE), None)
        if rival is None:
            if sighting.measures["of_query"] < _FILLS:
                holders.append((claim.odds, sighting))
        elif rival[1].stored is sighting.stored or not _is_same_picture(sighting, rival[1]):
            claim.cues["rival"] = -rival[0] - 1e-6


def _overlap(one: Sighting, other: Sighting) -> float:
    ours, theirs = one.corners[1], other.corners[1]
    common = cv2.intersectConvexConvex(ours, theirs)[0]
    return common / max(1, cv2.contourArea(ours) + cv2.contourArea(theirs) - common)


def _is_same_picture(one: Sighting, other: Sighting) -> bool:
    between = np.linalg.inv(other.to_query) @ one.to_query
    if (part := common_part(one.stored.view, other.stored.view, between)) is None:
        return False
    agreement, _ = compare(one.stored, other.stored, between, part)
    in_colour = one.stored.has_colour and other.stored.has_colour
    return agreement.detail > _SAME_DETAIL and (agreement.colour > _SAME_COLOUR or not in_colour)

"""Variants of one package all fit the same place in a scene. The place goes to the one that fits best."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from objrec_gpu.methods.auto.examination import Case
from objrec_gpu.methods.auto.fusion import Fusion
from objrec_gpu.methods.keypoints.photometry import common_part, compare
from objrec_gpu.methods.keypoints.sightings import Sighting

# The more of the query an object fills, the likelier it is that two pictures which fit it are views of one thing.
# Below each share of the query, the intersection over union from which they are rivals:
_SAME_PLACE = {0.3: 0.5, 0.8: 0.85}
_APART = 0.2  # of the smaller. Matches that share less are two objects, and so the query is a scene whatever their size
_BEATEN = 3.0  # log odds. A beaten claim falls no lower, so that it still ranks above unrelated images
_SAME_DETAIL, _SAME_RIGID, _SAME_CLASH = 0.9, 0.95, 0.02  # between two copies of one picture


def settle(cases: Sequence[Case], fusion: Fusion) -> None:
    """Take the match from each claim whose place a better one has."""
    claims = [
        (claim, sighting)
        for case in cases
        for claim in case.claims
        if claim.odds >= 0 and (sighting := claim.sighting) and not sighting.query_is_object
    ]
    holders: list[tuple[float, Sighting]] = []
    claims.sort(key=lambda pair: -pair[0].odds)
    is_scene = any(_are_apart(own, claims[0][1]) and fusion.pixels_agree(claim.measures) for claim, own in claims)
    for claim, sighting in claims:
        rival = next(((odds, other) for odds, other in holders if _is_same_place(sighting, other, is_scene)), None)
        if rival is None:
            holders.append((claim.odds, sighting))
        elif rival[1].stored is sighting.stored or not _is_same_picture(sighting, rival[1]):
            claim.cues["rival"] = -claim.odds - _BEATEN * math.tanh((rival[0] - claim.odds) / _BEATEN) - 1e-6
        sighting.stored.forget()


def _is_same_place(one: Sighting, holder: Sighting, is_scene: bool) -> bool:
    needed = [overlap for share, overlap in _SAME_PLACE.items() if is_scene or holder.measures["of_query"] < share]
    common, ours, theirs = _areas(one, holder)
    return any(common > overlap * (ours + theirs - common) for overlap in needed)


def _are_apart(one: Sighting, other: Sighting) -> bool:
    common, *own = _areas(one, other)
    return common < _APART * min(own)


def _areas(one: Sighting, other: Sighting) -> tuple[float, float, float]:
    """In the query: of their intersection, and of each."""
    ours, theirs = one.corners[1], other.corners[1]
    return cv2.intersectConvexConvex(ours, theirs)[0], cv2.contourArea(ours), cv2.contourArea(theirs)


def _is_same_picture(one: Sighting, other: Sighting) -> bool:
    if one.stored.view.digest == other.stored.view.digest:
        return True
    between = np.linalg.inv(other.to_query) @ one.to_query
    if (part := common_part(one.stored.view, other.stored.view, between)) is None:
        return False
    found, _ = compare(one.stored, other.stored, between, part)
    in_colour = one.stored.palette.has_colour and other.stored.palette.has_colour
    return (found.detail > _SAME_DETAIL or found.rigid > _SAME_RIGID) and (found.clash < _SAME_CLASH or not in_colour)

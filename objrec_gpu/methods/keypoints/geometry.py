"""The map from a stored image to the query that most matches agree on.

Every match proposes a similarity transform by itself, from its keypoints' places, sizes and angles, so two or three
right ones among hundreds are enough. An affine map is written with complex numbers, as a z + b conj(z) + c.
"""

from typing import NamedTuple

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.methods.keypoints.matching import Matches, Probes, match
from objrec_gpu.methods.keypoints.stored import Packed
from objrec_gpu.methods.polygons import is_like, mapped
from objrec_gpu.ops.jit import compiled

_SEED_SLACK = 0.4  # how far a match may miss a proposal, as a share of its distance from the proposing match
_SLACKS = (0.24, 0.16, 0.12, 0.1)  # the same for each refit
_MOST_TILT = 0.6  # |b| / |a|: one axis is squeezed to a quarter. From 1, the map is a mirror image
_FRAME_WEIGHT = 4.0  # of a keypoint's own size and angle beside its place, without which two matches give no map
_FOR_PERSPECTIVE = 12  # matches


class Consensus(NamedTuple):
    support: float  # the summed agreement, in which matches that lie on top of each other count once
    agreement: Array  # for each match: its weight, less what it misses by; 0 for an outlier
    a: complex
    b: complex
    c: complex


@compiled
def votes(query: Probes, gallery: Packed, images: Array) -> Array:
    """A quick estimate of each image's support, from few proposals."""
    supports = np.zeros(len(images))
    for number in range(len(images)):
        supports[number] = consensus(match(query, gallery, images[number], 0.05), 12, 1).support
    return supports


@compiled
def consensus(matches: Matches, seeds: int, tries: int) -> Consensus:
    """Let the first `seeds` matches propose. Refit the `tries` best proposals that differ, and keep the best."""
    count = len(matches.weights)
    best = Consensus(0.0, np.zeros(count, np.float32), 1 + 0j, 0j, 0j)
    agreements, totals = np.empty((min(seeds, count), count), np.float32), np.zeros(min(seeds, count))
    for seed in range(len(totals)):
        a, centre, target = complex(matches.turns[seed]), complex(matches.stored[seed]), complex(matches.asked[seed])
        totals[seed] = _agree(matches, a, 0j, centre, target, _SEED_SLACK, agreements[seed])
    for _ in range(min(tries, len(totals))):
        seed = int(totals.argmax())
        if totals[seed] <= 0:
            break
        agreement, a, b, centre, target = agreements[seed], 1 + 0j, 0j, 0j, 0j
        for other in range(len(totals)):
            if other == seed or agreement[other] > 0.3 * matches.weights[other]:
                totals[other] = 0
        is_sound = True
        for slack in _SLACKS:
            if is_sound:
                a, b, centre, target = _fit(matches, agreement)
                is_sound = abs(b) < _MOST_TILT * abs(a) and _agree(matches, a, b, centre, target, slack, agreement) > 0
        support = _support(matches, agreement) if is_sound else 0.0
        if support > best.support:
            best = Consensus(support, agreement, a, b, target - a * centre - b * centre.conjugate())
    return best


@compiled
def _squared(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@compiled
def _agree(
    matches: Matches, a: complex, b: complex, centre: complex, target: complex, slack: float, out: Array
) -> float:
    total = 0.0
    for k in range(len(out)):
        offset, turn = matches.stored[k] - centre, matches.turns[k]
        moved = a * offset + b * offset.conjugate()
        miss = _squared(moved + target - matches.asked[k]) / (slack**2 * _squared(moved) + matches.sizes[k] ** 2 + 4)
        twist = 4.5 * _squared(turn - a) / (_squared(turn) + _squared(a))
        out[k] = matches.weights[k] * max(0.0, 1 - miss) * max(0.0, 1 - twist)
        total += out[k]
    return total


@compiled
def _fit(matches: Matches, weights: Array) -> tuple[complex, complex, complex, complex]:
    """Weighted least squares. Returns a, b, and the centroids in the stored image and in the query."""
    total, centre, target = 0.0, 0j, 0j
    for k in range(len(weights)):
        total += weights[k]
        centre += weights[k] * matches.stored[k]
        target += weights[k] * matches.asked[k]
    centre, target = centre / total, target / total
    spread, skew, along, against = 0.0, 0j, 0j, 0j
    for k in range(len(weights)):
        if weights[k] > 0:
            z, u = matches.stored[k] - centre, matches.asked[k] - target
            frame = 2 * _FRAME_WEIGHT * matches.sizes[k] ** 2 / _squared(matches.turns[k])
            spread += weights[k] * (_squared(z) + frame)
            skew += weights[k] * z * z
            along += weights[k] * (u * z.conjugate() + frame * matches.turns[k])
            against += weights[k] * u * z
    determinant = spread**2 - _squared(skew)
    a, b = along * spread - against * skew.conjugate(), against * spread - along * skew
    return a / determinant, b / determinant, centre, target


@compiled
def _support(matches: Matches, agreement: Array) -> float:
    inliers, support = np.flatnonzero(agreement), 0.0
    for k in inliers:
        crowd = 0.0
        for j in inliers:
            near = min(
                _squared(matches.asked[k] - matches.asked[j]),
                _squared((matches.stored[k] - matches.stored[j]) * matches.turns[k]),
            ) / (9 * matches.sizes[k] * matches.sizes[j])
            if near < 1:
                ratio = matches.sizes[k] / matches.sizes[j]
                crowd += (1 - near) * min(ratio, 1 / ratio) * min(1.0, agreement[j] / agreement[k])
        support += agreement[k] / crowd
    return support


def as_xy(places: Array) -> Array:
    return np.ascontiguousarray(places).view(np.float32).reshape(-1, 2)


def homography(found: Consensus, matches: Matches, box: Array, query_box: Array) -> Array:
    """The (3, 3) map from the stored canvas to the query's: in perspective if enough matches show that, else affine."""
    a, b, c = found.a, found.b, found.c
    affine = np.array([[(a + b).real, (b - a).imag, c.real], [(a + b).imag, (a - b).real, c.imag], [0, 0, 1]])
    inliers = found.agreement > 0.3 * matches.weights
    if np.count_nonzero(inliers) < _FOR_PERSPECTIVE or found.support < 1:
        return affine
    stored, asked = as_xy(matches.stored[inliers]), as_xy(matches.asked[inliers])
    refined, agree = cv2.findHomography(
        stored, asked, cv2.USAC_FAST, 1.5 + float(np.median(matches.sizes[inliers])) / 2
    )
    if refined is None or agree.sum() < max(_FOR_PERSPECTIVE, len(stored) / 2):
        return affine
    # The corners of the smaller picture are the ones that must stay sound.
    if cv2.contourArea(mapped(box, affine)) < cv2.contourArea(query_box):
        old, new = mapped(box, affine), mapped(box, refined)
    else:
        old, new = mapped(query_box, np.linalg.inv(affine)), mapped(query_box, np.linalg.pinv(refined))
    return refined if is_like(new, old) else affine

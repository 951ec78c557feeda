"""Tentative matches between the keypoints of a query and those of a stored image."""

from typing import NamedTuple

import numpy as np
import torch

from objrec_gpu.core.features import Array, offsets_from
from objrec_gpu.methods.keypoints.codes import decode, decode_row, dot
from objrec_gpu.methods.keypoints.description import WORDS, shipped_descriptor
from objrec_gpu.methods.keypoints.stored import PLACE_STEPS, SIZES, TURNS, Packed, word_keys
from objrec_gpu.ops.jit import compiled

_CHANCE = np.float32(0.5)  # the cosine between descriptors from which a match is worth anything


class Probes(NamedTuple):
    """A query's keypoints, each filed under its nearest few words. Only those that share a word are compared."""

    points: Packed
    decoded: Array  # (n, D) int16
    scales: Array  # (n,) float32: what makes each descriptor a unit vector
    starts: Array  # (WORDS + 1,): the word w has the keypoints rows[starts[w]:starts[w + 1]]
    rows: Array


def probes(points: Packed, *counts: int) -> list[Probes]:
    """File the keypoints once for each number of words."""
    descriptors = decode(points.code)
    keys = word_keys(torch.from_numpy(descriptors), shipped_descriptor(torch.device("cpu")).words).numpy()
    nearest = (np.sort(np.partition(keys, -max(counts), 1)[:, -max(counts) :], 1) & WORDS - 1).astype(np.int16)
    decoded, scales, filed = descriptors.astype(np.int16), 1 / np.linalg.norm(descriptors, axis=1), []
    for count in counts:
        words = nearest[:, -count:].ravel()
        rows = (np.argsort(words, kind="stable") // count).astype(np.uint32)
        filed.append(Probes(points, decoded, scales, offsets_from(np.bincount(words, minlength=WORDS)), rows))
    return filed


class Matches(NamedTuple):
    """The likeliest first. A place on a canvas is a complex number, and so is a similarity transform."""

    asked: Array  # complex64: the places in the query
    stored: Array
    turns: Array  # complex64: the scale and rotation from the stored keypoint to the query's
    sizes: Array  # float32, of the query's keypoints
    weights: Array  # float32, from 0 to 1

    def only(self, chosen: Array | slice) -> "Matches":
        return Matches(*(column[chosen] for column in self))


@compiled
def match(query: Probes, gallery: Packed, image: int, least: float) -> Matches:
    """Pair each keypoint of either image with its nearest in the other, since either may show several copies.

    Matches with a weight below `least` are left out.
    """
    first, asked_count = gallery.offsets[image], len(query.scales)
    count = asked_count + gallery.offsets[image + 1] - first
    # The query's keypoints, then the image's.
    enough = np.float32(_CHANCE + np.sqrt(least) * (1 - _CHANCE))
    best, partners = np.full(count, enough, np.float32), np.full(count, -1, np.int64)
    decoded, scales, starts, rows = query.decoded, query.scales, query.starts, query.rows
    theirs = np.empty((1, decoded.shape[1]), np.int16)
    for own in range(asked_count, count):
        j = first + own - asked_count
        decode_row(gallery.code, j, theirs)
        word, scale = gallery.word[j], np.float32(1) / np.sqrt(np.float32(dot(theirs, 0, theirs, 0)))
        for entry in range(np.uint64(starts[word]), np.uint64(starts[word + 1])):
            row = rows[entry]
            cosine = np.float32(dot(decoded, row, theirs, 0)) * scales[row] * scale
            if cosine > enough:
                if cosine > best[row]:
                    best[row], partners[row] = cosine, own
                if cosine > best[own]:
                    best[own], partners[own] = cosine, row
    owners, leads, found = np.empty(count, np.int64), np.empty(count, np.float32), 0
    for own in range(count):
        partner = partners[own]
        if partner >= 0 and (own < asked_count or partners[partner] != own):
            # A match is worth less if the partner has a better one.
            owners[found], leads[found] = own, best[own] - (best[partner] - best[own]) / 2
            found += leads[found] > enough
    asked, stored, turns = np.empty(found, np.complex64), np.empty(found, np.complex64), np.empty(found, np.complex64)
    sizes, weights, points = np.empty(found, np.float32), np.empty(found, np.float32), query.points
    for rank, number in enumerate(np.argsort(-leads[:found])):
        own = owners[number]
        i, j = min(own, partners[own]), max(own, partners[own]) - asked_count + first
        asked[rank] = complex(points.xy[i, 0] / PLACE_STEPS, points.xy[i, 1] / PLACE_STEPS)
        stored[rank] = complex(gallery.xy[j, 0] / PLACE_STEPS, gallery.xy[j, 1] / PLACE_STEPS)
        sizes[rank], weights[rank] = SIZES[points.size[i]], ((leads[number] - _CHANCE) / (1 - _CHANCE)) ** 2
        turns[rank] = TURNS[(points.angle[i] - gallery.angle[j]) & 255] * (sizes[rank] / SIZES[gallery.size[j]])
    return Matches(asked, stored, turns, sizes, weights)

"""Distances, stable matching and score bounds."""

from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import pad
from torch.testing import assert_close

from objrec_gpu.ops.matching.reference import (
    MAX_CODE,
    REACH,
    TOO_FAR,
    Codes,
    gain_bounds,
    squared_distances,
    stable_matches,
)

GAINS = torch.arange(TOO_FAR, -1, -1, dtype=torch.int32)  # strictly falling, so that any wrong distance shows
FIRST = torch.tensor([0])

# Coordinates of few values give many ties, and distances on both sides of the reach and exactly on it.
TIED = [-64, 0, 0, 64]
EXTREME = [-MAX_CODE, -MAX_CODE + 60, MAX_CODE]
SPREAD = list(range(-90, 91))
SHAPES = pytest.mark.parametrize(
    ("count", "n", "m", "coordinates"),
    [
        (0, 32, 32, SPREAD),
        (1, 1, 1, [0, 1]),
        (3, 1, 7, TIED),
        (3, 7, 1, TIED),
        (3, 33, 19, SPREAD),
        (2, 21, 35, TIED),
        (1, 9, 11, [0]),
        (2, 70, 45, EXTREME),
        (1, 1024, 6, SPREAD),
        (1, 3, 1024, SPREAD),
    ],
)


def draw_codes(random, count, width, coordinates):
    values = torch.tensor(coordinates)[random(0, len(coordinates) - 1, count, 6, width)]
    present = (random(0, 4, count, width) > 0) | (width == 1)
    return Codes(values.short(), (random(1, 1 << 19, count, width) * present).int())  # gains pass 2**32


def as_codes(features):
    rows = torch.tensor(features)
    return Codes(rows[None, :, :6].mT.short().contiguous(), rows[None, :, 6].int())


signatures = st.lists(st.tuples(*[st.sampled_from(TIED)] * 6, st.integers(0, 3)), min_size=1, max_size=7).map(as_codes)


def plain_distances(query, model):
    """Map each (model feature, query feature) within reach to its squared distance."""
    within_reach = {}
    for (i, a), (j, b) in product(present_features(model), present_features(query)):
        orders = b, b[:3] + [-value for value in b[3:]]
        distance = min(sum((x - y) ** 2 for x, y in zip(a, order, strict=True)) for order in orders)
        if distance < TOO_FAR:
            within_reach[i, j] = distance
    return within_reach


def present_features(codes):
    return [(i, code) for i, code in enumerate(codes.values[0].T.tolist()) if codes.weights[0, i]]


def greedy(distances):
    partners = {}
    for i, j in sorted(distances, key=lambda pair: (distances[pair], *pair)):
        if i not in partners and j not in partners.values():
            partners[i] = j
    return partners


def gale_shapley(distances):
    wishes = {i: sorted((d, j) for (owner, j), d in distances.items() if owner == i) for i, _ in distances}
    held, single = {}, list(wishes)
    while single:
        i = single.pop()
        if wishes[i]:
            distance, j = wishes[i].pop(0)
            held[j], *rejected = sorted([(distance, i), *([held[j]] if j in held else [])])
            single += [loser for _, loser in rejected]
    return {i: j for j, (_, i) in held.items()}


def matches(run, query, model):
    partners, distances = (part[0].tolist() for part in run(stable_matches, query, model, FIRST))
    return {i: j for i, j in enumerate(partners) if distances[i] < TOO_FAR}


@SHAPES
def test_matches_are_greedy_by_distance_then_index(run, random, count, n, m, coordinates):
    query, models = draw_codes(random, 1, m, coordinates), draw_codes(random, count, n, coordinates)
    chosen = torch.arange(count).flip(0)
    partners = torch.zeros(count, n, dtype=torch.int64)
    matched = torch.full([count, n], TOO_FAR, dtype=torch.int32)
    for result, model in enumerate(chosen.tolist()):
        distances = plain_distances(query, models[model : model + 1])
        for i, j in greedy(distances).items():
            partners[result, i], matched[result, i] = j, distances[i, j]
    assert (matched < TOO_FAR).any() or not count

    assert_close(run(stable_matches, query, models, chosen), (partners, matched), rtol=0, atol=0)


@SHAPES
def test_bound_is_the_smaller_sum_of_gains_at_nearest_neighbours(run, random, count, n, m, coordinates):
    query, models = draw_codes(random, 1, m, coordinates), draw_codes(random, count, n, coordinates)
    expected = torch.zeros(count, dtype=torch.int64)
    for index in range(count):
        model, rows, columns = models[index : index + 1], {}, {}
        for (i, j), distance in plain_distances(query, model).items():
            gain = int(GAINS[distance])
            rows[i] = max(rows.get(i, 0), gain * int(model.weights[0, i]))
            columns[j] = max(columns.get(j, 0), gain * int(query.weights[0, j]))
        expected[index] = min(sum(rows.values()), sum(columns.values()))

    assert_close(run(gain_bounds, query, models, GAINS), expected, rtol=0, atol=0)


@given(query=signatures, model=signatures)
def test_matching_is_gale_shapley_and_has_no_blocking_pair(run, query, model):
    distances, partners = plain_distances(query, model), matches(run, query, model)
    assert partners == gale_shapley(distances) == greedy(distances)
    of_model = {i: (distances[i, j], j) for i, j in partners.items()}
    of_query = {j: (distances[i, j], i) for i, j in partners.items()}
    for (i, j), distance in distances.items():
        assert (distance, j) >= of_model.get(i, (TOO_FAR, 0)) or (distance, i) >= of_query.get(j, (TOO_FAR, 0))


@given(query=signatures, model=signatures)
def test_bound_lies_between_the_exact_gain_and_the_count_of_features(run, query, model):
    distances = plain_distances(query, model)
    exact = sum(
        min(model.weights[0, i], query.weights[0, j]) * GAINS[distances[i, j]] for i, j in greedy(distances).items()
    )
    assert exact <= run(gain_bounds, query, model, GAINS) <= min(model.weights.sum(), query.weights.sum()) * GAINS[0]


@given(one=signatures, other=signatures)
def test_distance_is_symmetric_and_ignores_swapped_colours(one, other):
    swapped = Codes(one.values * torch.tensor([1, 1, 1, -1, -1, -1]).short()[:, None], one.weights)
    distances = squared_distances(one, other)
    assert torch.equal(distances, squared_distances(other, one).mT)
    assert torch.equal(distances, squared_distances(swapped, other))


def test_padding_changes_nothing(run, random):
    query, model = draw_codes(random, 1, 9, TIED), draw_codes(random, 1, 13, TIED)
    padded = [Codes(pad(codes.values, (0, 23)), pad(codes.weights, (0, 23))) for codes in (query, model)]
    assert matches(run, *padded) == matches(run, query, model) != {}
    assert run(gain_bounds, *padded, GAINS) == run(gain_bounds, query, model, GAINS) > 0


def test_features_exactly_the_reach_apart_do_not_match(run):
    query = as_codes([(0, 0, 0, 0, 0, 0, 1)])
    assert matches(run, query, as_codes([(REACH, 0, 0, 0, 0, 0, 1)])) == {}
    assert matches(run, query, as_codes([(REACH - 1, 0, 0, 0, 0, 0, 1)])) == {0: 0}


def test_model_chosen_twice_is_matched_afresh(run):
    codes = as_codes([(0, 0, 0, 0, 0, 0, 1), (9, 0, 0, 0, 0, 0, 1)])
    partners, distances = run(stable_matches, codes, codes, torch.tensor([0, 0]))
    assert (partners.tolist(), distances.tolist()) == ([[0, 1]] * 2, [[0, 0]] * 2)

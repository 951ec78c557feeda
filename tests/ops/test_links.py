"""Links between features."""

from itertools import combinations, product

import pytest
import torch
from torch.testing import assert_close

from objrec_gpu.ops.links.reference import shared_links


def plain_links(places, matched, radius):
    return {
        (i, j)
        for i, j in combinations([i for i, counts in enumerate(matched) if counts], 2)
        if any((x - u) ** 2 + (y - v) ** 2 <= radius**2 for (x, y), (u, v) in product(places[i], places[j]))
    }


@pytest.mark.parametrize(
    ("models", "features", "locations", "extent", "radius"),
    [
        (0, 32, 3, 255, 26),
        (1, 1, 1, 255, 26),
        (3, 33, 3, 255, 26),
        (2, 97, 2, 6, 2),
        (2, 64, 1, 3, 0),
        (1, 20, 16, 255, 8),
        (2, 31, 1, 255, 255),
    ],
)
def test_counts_are_those_of_trying_every_two_features(run, random, models, features, locations, extent, radius):
    in_model, in_query = random(0, extent, 2, models, features, locations, 2).byte()
    matched = random(0, 3, models, features) > 0
    expected = torch.zeros(models, 2, dtype=torch.int64)
    for model in range(models):
        links, others = (plain_links(side[model].tolist(), matched[model], radius) for side in (in_model, in_query))
        expected[model] = torch.tensor([len(links), len(links & others)])

    assert_close(run(shared_links, in_model, in_query, matched, radius), expected, rtol=0, atol=0)


def test_link_on_the_radius_counts_once_and_only_between_matched_features(run):
    in_model = torch.tensor([[0, 0], [3, 4], [0, 1]]).byte().view(1, 3, 1, 2).repeat(3, 1, 2, 1)
    in_query = in_model.clone()
    in_query[1, 1] += 1
    matched = torch.tensor([[True, True, False], [True, True, False], [False] * 3])
    assert run(shared_links, in_model, in_query, matched, 5).tolist() == [[1, 1], [1, 0], [0, 0]]

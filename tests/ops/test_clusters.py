"""Clusters of colour pairs."""

from itertools import accumulate, pairwise

import pytest
import torch
from torch.testing import assert_close

from objrec_gpu.ops.clusters.reference import STEPS, cluster_pairs


@pytest.mark.parametrize(
    ("sizes", "kinds", "noise", "radius", "seeds"),
    [
        ([0], 3, 10, 20, 4),
        ([1], 3, 10, 20, 1),
        ([7, 0, 33, 1, 0], 4, 8, 20, 13),
        ([90], 2, 1, 1, 20),
        ([60, 5], 9, 128, 255, 3),
        ([2100, 1024, 1025], 5, 7, 20, 6),
    ],
)
def test_clusters_are_those_of_plain_peeling(run, random, plain_peel, sizes, kinds, noise, radius, seeds):
    count, offsets = sum(sizes), [0, *accumulate(sizes)]
    pairs = random(0, 255, kinds, 6)[random(0, kinds - 1, count)] + random(-noise, noise, count, 6)
    pairs, weights = pairs.clamp(0, 255).byte(), random(1, 4096, count).int()
    centres = torch.zeros(len(sizes), seeds, 6, dtype=torch.uint8)
    masses, labels = torch.zeros(len(sizes), seeds, dtype=torch.int64), torch.full([count], -1)
    for image, (start, end) in enumerate(pairwise(offsets)):
        found = plain_peel(pairs[start:end].tolist(), weights[start:end].tolist(), radius, STEPS, seeds)
        for seed, (centre, mass, members) in enumerate(found):
            centres[image, seed], masses[image, seed] = torch.tensor(centre), mass
            labels[[start + member for member in members]] = seed

    found = run(cluster_pairs, pairs, weights, torch.tensor(offsets), radius, seeds)
    assert_close(found, (centres, masses, labels), rtol=0, atol=0)


def test_heavy_cluster_does_not_overflow_or_hide_the_pair_after_it(run):
    heavy = 5000  # its weighted sums pass 2**32
    pairs = torch.tensor([[255] * 6] * heavy + [[9] * 6]).byte()
    weights = torch.full([heavy + 1], 4096, dtype=torch.int32)
    centres, masses, labels = run(cluster_pairs, pairs, weights, torch.tensor([0, heavy + 1]), 20, 3)
    assert centres.tolist() == [[[255] * 6, [9] * 6, [0] * 6]]
    assert masses.tolist() == [[heavy * 4096, 4096, 0]]
    assert labels.tolist() == [0] * heavy + [1]


def test_pairs_left_when_the_seeds_run_out_have_no_label(run):
    pairs = torch.tensor([[shade] * 6 for shade in (0, 100, 200, 100)]).byte()
    _, masses, labels = run(cluster_pairs, pairs, torch.tensor([1, 2, 4, 8]).int(), torch.tensor([0, 4]), 20, 2)
    assert masses.tolist() == [[1, 10]]
    assert labels.tolist() == [0, 1, -1, 1]

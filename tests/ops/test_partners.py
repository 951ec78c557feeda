"""The likeness of patches, on every back end."""

import pytest
import torch

from objrec_gpu.ops.partners.reference import BEST, DOUBT, TYPICAL, patch_likeness


def grid(columns, rows):
    return torch.cartesian_prod(torch.arange(columns), torch.arange(rows)).byte()


def plain_way(cosines, cells, other_cells):
    def distance(one, other):
        return sum((a - b) ** 2 for a, b in zip(one, other, strict=True))

    leads = [max(0, max(row) - TYPICAL * sum(row) / len(row)) for row in cosines]
    partners, coherent = [other_cells[row.index(max(row))] for row in cosines], []
    for lead, cell, partner in zip(leads, cells, partners, strict=True):
        around = [k for k, other in enumerate(cells) if distance(cell, other) in (1, 2)]
        agreeing = [k for k in around if 0 < distance(partner, partners[k]) <= 5]
        coherent.append(lead * sum(leads[k] for k in agreeing) / (sum(leads[k] for k in around) + DOUBT))
    return torch.tensor([sum(sorted(own)[-BEST:]) / min(BEST, len(own)) for own in (leads, coherent)])


@pytest.mark.parametrize("counts", [[], [1], [35, 3, 25]])
def test_it_is_the_plain_statement_whatever_the_padding_holds(run, random, counts):
    cosines, stored, asked = random(-8, 8, len(counts), 35, 27) / 8, grid(5, 7), grid(9, 3)
    found = run(patch_likeness, cosines, torch.tensor(counts).long(), stored.expand(len(counts), -1, -1), asked)
    assert found.shape == (len(counts), 2)
    for own, count, likeness in zip(cosines, counts, found, strict=True):
        there = plain_way(own[:count].tolist(), stored[:count].tolist(), asked.tolist())
        back = plain_way(own[:count].T.tolist(), asked.tolist(), stored[:count].tolist())
        assert torch.allclose(likeness, (there + back) / 2, atol=1e-5)


def test_a_turned_picture_is_coherent_and_a_shuffled_one_is_not(run):
    cells, cosines = grid(8, 8), torch.eye(64).expand(3, -1, -1)
    shuffled = cells[torch.randperm(64, generator=torch.Generator().manual_seed(0))]
    stored = torch.stack([cells, torch.stack([cells[:, 1], 7 - cells[:, 0]], 1), shuffled])
    same, turned, jumbled = run(patch_likeness, cosines, torch.tensor([64] * 3), stored, cells).tolist()
    assert turned == pytest.approx(same) and jumbled[0] == pytest.approx(same[0]) and jumbled[1] < same[1] / 2

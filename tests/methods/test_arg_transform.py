"""The affine map that matched regions agree on."""

import pytest
import torch

from objrec_gpu.methods.arg.matching import Labelling
from objrec_gpu.methods.arg.transform import fit_affine

COUNT = 12
VIEW = torch.tensor([[0.9, -0.7, 95], [0.5, 1.1, 25]])
CENTRES = torch.rand(COUNT, 2, generator=torch.Generator().manual_seed(0)) * 100


def regions(centres, view):
    """Discs of one size, as the view shows them."""
    axes = 3 * view[:, :2]
    frames = torch.cat([axes.flatten(), axes.det().abs()[None], torch.ones(4)])
    return torch.cat([centres @ view[:, :2].T + view[:, 2], frames.expand(COUNT, -1)], 1)


def fit(centres, stored):
    """Every region is matched, and agrees with the two after it."""
    own, ones = torch.arange(COUNT)[None], torch.ones(1, COUNT)
    neighbours = (own[..., None] + torch.tensor([1, 2])) % COUNT
    labelling = Labelling(own, own, ones.bool(), ones, neighbours, torch.full(neighbours.shape, 5.0))
    maps, inliers = fit_affine(regions(centres, torch.eye(2, 3))[None], stored[None], labelling, torch.tensor([3.0]))
    return maps[0].float(), inliers[0]


@pytest.mark.parametrize("centres", [CENTRES, CENTRES[:, [0, 0]]], ids=["scattered", "on a line"])
def test_map_is_that_of_the_regions_which_agree_in_place_and_in_size(centres):
    stored = regions(centres, VIEW)
    stored[3, :2] += 20
    stored[7, 6] *= 4
    found, inliers = fit(centres, stored)
    assert (~inliers).nonzero()[:, 0].tolist() == [3, 7]
    torch.testing.assert_close(found, VIEW, atol=1e-3, rtol=0)  # the regions are in single precision


@pytest.mark.parametrize(("width", "sound"), [(1 / 7, True), (1 / 9, False), (-1, False)])
def test_map_that_mirrors_or_squeezes_more_than_eightfold_has_no_inliers(width, sound):
    _, inliers = fit(CENTRES, regions(CENTRES, torch.tensor([[width, 0, 0], [0, 1.0, 0]])))
    assert inliers.tolist() == [sound] * COUNT

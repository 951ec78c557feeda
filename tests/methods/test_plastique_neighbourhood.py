"""Contour maps, compared again by what a query's best images have in common."""

import numpy as np
import pytest
import torch

from objrec_gpu.methods.plastique.maps import SHAPE, at_every_turn, likeness
from objrec_gpu.methods.plastique.neighbourhood import Neighbourhood

CLOSE = 1e-4  # sums in float32


def random_maps(count, seed):
    maps = torch.randn(count, *SHAPE, generator=torch.Generator().manual_seed(seed))
    maps[:, 0, 1] = 0  # a mean has no phase
    return maps / maps.square().sum((1, 2, 3, 4), keepdim=True).sqrt()


def poses(one):
    return at_every_turn(one[None]).view(-1, *SHAPE)


def test_image_is_wholly_like_itself_and_no_turn_or_mirror_of_the_query_changes_anything():
    maps = random_maps(20, 0)
    around = Neighbourhood(maps)
    found = np.array([around.likeness_of(query[None]) for query in poses(maps[3])[::5]])
    assert found[:, 3] == pytest.approx(1, abs=CLOSE) and np.delete(found, 3, 1).max() < 0.5
    assert np.ptp(found, axis=0).max() < CLOSE


def test_what_few_images_share_with_the_query_counts_more_than_what_all_do():
    (common, rare), own = random_maps(2, 0), random_maps(40, 1)
    maps, query = 0.8 * common + 0.6 * own, (0.8 * common + 0.6 * rare)[None]
    maps[7] = 0.6 * rare + 0.8 * own[7]
    assert likeness(query, maps).argmin() == 7
    assert Neighbourhood(maps).likeness_of(query).argmax() == 7


@pytest.mark.parametrize(("most_are_upright", "loss"), [(True, 0.18), (False, 0)])
def test_turned_copy_is_doubted_only_among_images_that_stand_the_same_way_up(most_are_upright, loss):
    maps, turn = random_maps(20, 0), 0 if most_are_upright else 6
    copies = [poses(one)[6 if number == 0 else turn] for number, one in enumerate(maps)]
    between = Neighbourhood(torch.cat([maps, torch.stack(copies)])).between()
    assert between[0, 20] == pytest.approx(1 - loss, abs=0.01) and between[1, 21] == pytest.approx(1, abs=CLOSE)
    assert between == pytest.approx(between.T, abs=CLOSE)


def test_object_that_faces_the_other_way_is_upright_and_one_on_its_head_is_not(plastique, drawn):
    lamp, tee = drawn("lamp", degrees=30, side=100), drawn("T", side=100)
    pictures = [lamp, lamp[:, ::-1].copy(), lamp[::-1].copy(), *[tee] * 4]
    between = Neighbourhood(plastique("plastique").gallery(pictures).maps).between()
    assert between[0, 1] > 0.95 > between[0, 2]

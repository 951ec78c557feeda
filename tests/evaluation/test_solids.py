"""The set of solids shows whole objects, agrees with its masks, and is the same every time."""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest

from objrec_gpu.evaluation.datasets import solids
from objrec_gpu.evaluation.datasets.loading import load_dataset
from objrec_gpu.evaluation.rendering import assembled
from objrec_gpu.evaluation.rendering.assembled import KINDS, Snapshot, photograph
from objrec_gpu.evaluation.rendering.assembled.meshes import ellipsoid, tube
from objrec_gpu.evaluation.rendering.assembled.raster import rasterise
from objrec_gpu.evaluation.settings import DatasetConfig


def areas(mask):
    """The areas of a mask's pieces, without the specks that the tip of a needle leaves."""
    found = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    return found[found > 10]


@pytest.fixture
def seeds(monkeypatch):
    """Record the seed of each photograph in place of taking it."""
    asked = []

    def record(kind, seed):
        asked.append(seed)
        return Snapshot(np.zeros((2, 2, 3), np.uint8), np.zeros((2, 2), bool))

    monkeypatch.setattr(assembled, "photograph", record)
    return asked


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("kind", KINDS)
def test_one_whole_object_stands_out_where_its_mask_says(kind, seed):
    shot = photograph(kind, seed)
    assert (shot.pixels.shape, shot.pixels.dtype, shot.mask.dtype) == ((480, 480, 3), np.uint8, bool)
    assert len(areas(shot.mask)) == 1 and shot.mask[5:-5, 5:-5].sum() == shot.mask.sum()
    outside = cv2.dilate(shot.mask.astype(np.uint8), np.ones((5, 5))) == 0
    contrast = np.abs(shot.pixels - np.median(shot.pixels[outside], axis=0)).max(axis=-1)
    # The backdrop's gradient reaches 12 levels, and its noise about 8.
    assert contrast[outside].max() <= 20 < np.median(contrast[shot.mask])


@pytest.mark.parametrize("kind", ["cup", "stool", "watering-can"])
def test_the_backdrop_shows_through_handles_and_between_rungs(kind):
    assert all(len(areas(~photograph(kind, seed).mask)) > 1 for seed in range(3))


def test_the_seed_decides_the_picture():
    first, again, other = (photograph("lamp", seed) for seed in (7, 7, 8))
    assert np.array_equal(first.pixels, again.pixels) and not np.array_equal(first.mask, other.mask)


def test_an_unknown_kind_is_refused_with_the_choices():
    with pytest.raises(ValueError, match="airplane, stool"):
        photograph("sofa", 0)


def test_normals_point_out_and_are_smooth_on_a_ball_but_not_over_the_edges_of_a_box():
    ball, box = ellipsoid((0, 0, 0), 1), tube([(-1, 0, 0), (1, 0, 0)], 1, sides=4)
    for mesh, cosine in ((ball, 1), (box, 3**-0.5)):
        corners = mesh[np.abs(mesh[..., 1]) > 0.1]  # not the middles of the caps
        outward = corners[:, :3] / np.linalg.norm(corners[:, :3], axis=1, keepdims=True)
        # Flat facets on this ball would be off by 0.01.
        assert (outward * corners[:, 3:]).sum(axis=1) == pytest.approx(cosine, abs=0.005)


@pytest.mark.parametrize("nearest", [0, 1])
def test_the_nearest_triangle_is_seen_in_perspective(nearest):
    screen = np.array([[(0, 0, 0.1), (8, 0, 0.1), (0, 8, 0.1)]] * 2)
    screen[nearest, :, 2] = 1, 0.25, 1
    owner, depth = rasterise(screen, 1 / screen[..., 2:], 8)
    assert np.array_equal(owner, np.where(np.add.outer(range(8), range(8)) < 8, nearest, -1))
    assert 1 / depth[0, :, 0] == pytest.approx(1 - 0.75 * (np.arange(8) + 0.5) / 8)


def test_the_set_has_135_images_of_six_kinds_and_says_that_they_are_not_the_papers(seeds):
    dataset = load_dataset(DatasetConfig("solids"), Path("cache").absolute())
    assert (dataset.name, dataset.note) == ("solids", solids.NOTE) and dataset.stored == dataset.queries
    assert sorted(Counter(one.label for one in dataset.stored).values()) == [22, 22, 22, 23, 23, 23]


def test_each_seed_gives_new_images_and_is_rendered_once(seeds):
    for seed in (0, 1, 0):
        load_dataset(DatasetConfig(layout="solids", seed=seed), Path("cache").absolute())
    assert len(seeds) == len(set(seeds)) == 2 * 135


def test_a_set_beside_dataset_solids_is_refused(objrec):
    assert "dataset=solids takes no SET" in objrec("eval", ".", "dataset=solids", code=2)[1]

"""Exhaustive mean shift, against scikit-learn's."""

import numpy as np
import pytest
import torch
from sklearn.cluster import MeanShift

from objrec_gpu.ops.mean_shift import mean_shift
from objrec_gpu.ops.windows.reference import Windows, all_window_modes, unpack


def blobs(random, problems, count, dimensions):
    """Overlapping clouds of real points: none lies exactly on a radius, and no two means are equal."""
    centres = random(30, 130, problems, 4, dimensions).take_along_dim(random(0, 3, problems, count, 1), 1)
    return centres + random(-14_000, 14_000, problems, count, dimensions).double() / 1000


@pytest.mark.parametrize(("count", "dimensions"), [(1, 3), (64, 3), (90, 6)])
def test_modes_and_labels_agree_with_scikit_learn(random, count, dimensions):
    points = blobs(random, 3, count, dimensions)
    present = (random(0, 5, 3, count) > 0) | (count == 1)
    for cloud, counted, modes, labels in zip(points, present, *mean_shift(points, present, 20), strict=True):
        fitted = MeanShift(bandwidth=20).fit(cloud[counted].numpy())
        found = len(fitted.cluster_centers_)
        # Both end on the mean of the same points, added in another order.
        np.testing.assert_allclose(modes[:found], fitted.cluster_centers_, atol=1e-9)
        assert not modes[found:].any()
        assert labels[counted].tolist() == fitted.labels_.tolist()
        assert (labels[~counted] == -1).all()


def test_problem_with_no_points_has_no_modes():
    modes, labels = mean_shift(torch.ones(1, 5, 3), torch.zeros(1, 5, dtype=torch.bool), 20)
    assert modes.shape == (1, 0, 3)
    assert labels.tolist() == [[-1] * 5]


def test_exhaustive_window_modes_are_the_well_supported_ones_of_scikit_learn(random):
    colours = blobs(random, 4, 64, 3).byte()
    colours[3] = 90  # a flat window
    pixels = torch.cat([colours, torch.ones_like(colours[..., :1])], 2).flatten(0, 1)
    windows = Windows(pixels, torch.arange(4) * 64, torch.full([4], 8), 8, torch.arange(64))
    modes, counts = all_window_modes(windows, 20, 14)

    expected = []
    for window in colours.double().numpy():
        # scikit-learn is given a hair more, so that rounding cannot lose it a pixel exactly on the radius.
        fitted = MeanShift(bandwidth=20 + 1e-9).fit(window)
        rows = np.column_stack([fitted.cluster_centers_.round(), np.bincount(fitted.labels_)])
        kept = rows[rows[:, 3] >= 14].tolist()
        expected.append(kept if len(kept) > 1 else [])
    assert any(expected)
    assert counts.tolist() == [len(kept) for kept in expected]
    assert [[mode for mode in row if any(mode)] for row in torch.stack(unpack(modes), 2).tolist()] == expected

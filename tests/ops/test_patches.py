"""Patches and their histograms, on every back end."""

import pytest
import torch

from objrec_gpu.ops.patches.reference import BINS, cut_patches, pool_directions

WHOLE = [0, 0, 18, 18]


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_a_patch_is_the_image_around_its_centre_turned_and_held_within_its_limits(run, random, dtype):
    images = random(0, 255, 2, 20, 20, 3).to(dtype)
    frames = torch.tensor([[6, 9, 2.5, 0], [6, 9, 0, 2.5], [6, 9, 2.5, 0], [6.5, 9, 2.5, 0]]).expand(2, -1, -1)
    limits = torch.tensor([WHOLE, WHOLE, [6, 0, 18, 18], WHOLE]).float().expand(2, -1, -1)
    plain, turned, held, between = run(cut_patches, images, frames, limits, 5)[1]
    image = images[1].permute(2, 0, 1).float()[:, 7:12]
    expected = [image[..., 4:9], image[..., 4:9].rot90(1, (1, 2)), image[..., [6, 6, 6, 7, 8]]]
    for patch, truth in zip(
        [plain, turned, held, between], [*expected, (image[..., 4:9] + image[..., 5:10]) / 2], strict=True
    ):
        assert torch.allclose(patch, truth, atol=0.01)  # of 255: coordinates are float32


@pytest.mark.parametrize("count", [0, 1, 101])
def test_a_gradient_is_shared_between_the_two_nearest_directions(run, random, count):
    places, lengths, cells = random(0, 1299, count, 9) / 100, random(0, 9, count, 9).float(), random(0, 3, 9, 4).float()
    distances = (places[:, None] - torch.arange(BINS)[:, None] + BINS / 2) % BINS - BINS / 2
    expected = ((1 - distances.abs()).clamp_min(0) * lengths[:, None]) @ cells
    assert torch.allclose(run(pool_directions, places, lengths, cells), expected, atol=1e-3)

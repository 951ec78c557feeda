"""Scale space and its peaks, on every back end."""

import pytest
import torch

from objrec_gpu.ops.blobs.reference import SIGMAS, hessian_peaks, scale_space


def blob(x, y, sigma, size=(40, 56)):
    down, across = torch.meshgrid(*(torch.arange(side) for side in size), indexing="ij")
    return torch.exp(-((across - x) ** 2 + (down - y) ** 2) / (2 * sigma**2))


def test_a_blob_is_found_at_its_place_and_scale_whether_light_or_dark(run):
    pictures = torch.stack([blob(20, 15, SIGMAS[2]), -blob(30, 22, SIGMAS[4]), torch.zeros(40, 56)])
    places, _ = run(hessian_peaks, run(scale_space, pictures), torch.ones(3, 40, 56, dtype=bool), 1e-3)
    assert places.tolist() == [[0, 2, 15, 20], [1, 4, 22, 30]]


def test_no_peak_is_found_where_none_is_allowed(run):
    levels, allowed = scale_space((blob(15, 15, 1.7) + blob(40, 25, 1.7))[None]), torch.ones(1, 40, 56, dtype=bool)
    allowed[..., :28] = False
    assert run(hessian_peaks, levels, allowed, 1e-3)[0][:, 2:].tolist() == [[25, 40]]


@pytest.mark.parametrize("shape", [(2, 37, 61), (1, 8, 8)])
def test_back_ends_agree_on_noise(run, random, shape):
    pictures, allowed = random(0, 255, *shape) / 255, torch.ones(shape, dtype=bool)
    levels = scale_space(pictures)
    assert torch.allclose(run(scale_space, pictures), levels, atol=1e-5)  # float32 sums in another order
    places, responses = run(hessian_peaks, levels, allowed, 1e-6)
    expected_places, expected_responses = hessian_peaks(levels, allowed, 1e-6)
    assert places.tolist() == expected_places.tolist() and (len(places) > 10 or shape[1] == 8)
    assert torch.allclose(responses, expected_responses, atol=1e-6)

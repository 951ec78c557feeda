"""Colour modes of windows."""

import pytest
import torch
from torch.testing import assert_close

from objrec_gpu.ops.windows.reference import Windows, unpack, window_modes

RED, BLUE = (200, 30, 40), (20, 60, 220)


def one_window(*runs):
    """An 8 x 8 window from runs of (colour, pixels, alpha)."""
    pixels = torch.tensor([[*colour, alpha] for colour, length, alpha in runs for _ in range(length)]).byte()
    return Windows(pixels, torch.tensor([0]), torch.tensor([8]), 8, torch.arange(64))


def modes_of(run, windows):
    modes, counts = run(window_modes, windows, 22, 3, 5, 7)
    found = [(tuple(mode[:3]), mode[3]) for mode in torch.stack(unpack(modes[0]), 1).tolist() if any(mode)]
    assert counts.tolist() == [len(found)]
    return found


def scattered_windows(random, count, side, colours, noise):
    """Windows over images of two widths, of a few noisy colours with black and white among them."""
    size = (side + 9) ** 2
    palette = torch.cat([torch.tensor([[0] * 3, [255] * 3]), random(0, 255, colours - 2, 3)])
    rgb = (palette[random(0, colours - 1, size)] + random(-noise, noise, size, 3)).clamp(0, 255)
    alpha = torch.tensor([0, 1, 128, 255, 255, 255])[random(0, 5, size, 1)]
    starts, strides = random(0, 5 * side, count), side + 3 * random(0, 1, count)
    return Windows(torch.cat([rgb, alpha], 1).byte(), starts, strides, side, random(0, 9999, side**2).argsort())


@pytest.mark.parametrize(
    ("count", "side", "colours", "noise", "radius", "steps", "seeds", "min_support"),
    [
        (0, 8, 3, 10, 22, 3, 5, 7),
        (1, 8, 3, 10, 22, 3, 5, 7),
        (19, 8, 5, 18, 22, 3, 5, 7),
        (37, 2, 3, 10, 22, 3, 2, 1),
        (33, 3, 2, 1, 1, 2, 3, 2),
        (17, 5, 4, 30, 40, 1, 4, 3),
        (9, 6, 3, 60, 70, 300, 5, 4),
        (5, 11, 30, 4, 22, 2, 16, 1),
        (5, 11, 2, 0, 255, 3, 2, 40),
    ],
)
def test_modes_are_those_of_plain_peeling(
    run, random, plain_peel, count, side, colours, noise, radius, steps, seeds, min_support
):
    windows = scattered_windows(random, count, side, colours, noise)
    pixels, order = windows.pixels.tolist(), windows.order.tolist()
    modes, counts = torch.zeros(count, seeds, dtype=torch.int32), torch.zeros(count, dtype=torch.int32)
    for i, (start, stride) in enumerate(zip(windows.starts.tolist(), windows.strides.tolist(), strict=True)):
        cells = [pixels[start + cell // side * stride + cell % side] for cell in order]
        found = plain_peel([cell[:3] for cell in cells], [cell[3] > 0 for cell in cells], radius, steps, seeds)
        kept = [int.from_bytes([*centre, mass], "little") for centre, mass, _ in found if mass >= min_support]
        if len(kept) > 1:
            modes[i, : len(kept)], counts[i] = torch.tensor(kept), len(kept)
    assert counts.any() or not count

    assert_close(run(window_modes, windows, radius, steps, seeds, min_support), (modes, counts), rtol=0, atol=0)


def test_flat_window_has_no_modes(run):
    assert modes_of(run, one_window((RED, 64, 255))) == []


def test_colour_on_six_pixels_is_dropped_and_on_seven_kept(run):
    assert modes_of(run, one_window((RED, 58, 255), (BLUE, 6, 255))) == []
    assert modes_of(run, one_window((RED, 57, 255), (BLUE, 7, 255))) == [(RED, 57), (BLUE, 7)]


def test_masked_pixels_give_no_support(run):
    assert modes_of(run, one_window((BLUE, 20, 0), (RED, 34, 255), (BLUE, 10, 255))) == [(RED, 34), (BLUE, 10)]
    assert modes_of(run, one_window((RED, 32, 0), (BLUE, 32, 0))) == []


def test_colour_on_the_radius_joins_and_the_mean_rounds_half_up(run):
    windows = one_window(((0, 0, 0), 24, 255), ((22, 0, 0), 8, 255), (BLUE, 32, 255))
    assert modes_of(run, windows) == [((6, 0, 0), 32), (BLUE, 32)]

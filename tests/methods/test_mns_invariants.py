"""What each invariant of a colour pair survives."""

import pytest
import torch

from objrec_gpu.methods.mns.invariants import INVARIANTS
from objrec_gpu.ops.matching.reference import REACH, Codes, squared_distances

TINT = torch.tensor([1.25, 1.0, 0.6])
LIGHTS = {
    "same": lambda a, b: (a, b),
    "swapped": lambda a, b: (b, a),
    "dimmer": lambda a, b: (0.6 * a, 0.6 * b),
    "shaded": lambda a, b: (1.2 * a, 0.6 * b),
    "tinted": lambda a, b: (TINT * a, TINT * b),
    "tinted and shaded": lambda a, b: (1.2 * TINT * a, 0.6 * TINT * b),
    "one side tinted": lambda a, b: (TINT * a, b),
}
SURVIVES = {
    "6d": [],
    "5d": ["dimmer"],
    "4d": ["dimmer", "shaded"],
    "3d": ["dimmer", "tinted"],
    "2d": ["dimmer", "shaded", "tinted", "tinted and shaded"],
}


def distances(name, one, other):
    """Between corresponding pairs, as a share of the largest distance of a match."""
    invariant = INVARIANTS[name]
    values = [invariant.codes(torch.cat(pair, 1)[None], invariant.max_distance) for pair in (one, other)]
    codes = [Codes(value, torch.ones_like(value[:, 0], dtype=torch.int32)) for value in values]
    return squared_distances(*codes)[0].diagonal().sqrt() / REACH


@pytest.fixture
def pairs():
    return torch.randint(40, 170, (2, 200, 3), generator=torch.Generator().manual_seed(0)).float().unbind()


@pytest.mark.parametrize("light", LIGHTS)
@pytest.mark.parametrize("name", SURVIVES)
def test_invariant_survives_its_own_changes_of_light_and_no_others(pairs, name, light):
    moved = distances(name, pairs, LIGHTS[light](*pairs))
    if light in ("same", "swapped", *SURVIVES[name]):
        assert moved.max() <= 2 / REACH  # codes are rounded
    else:
        assert moved.median() > 0.3


def test_soft_invariant_tolerates_dimming_more_than_tinting(pairs):
    assert distances("soft", pairs, LIGHTS["swapped"](*pairs)).max() == 0
    assert distances("soft", pairs, LIGHTS["dimmer"](*pairs)).max() < 0.3
    assert distances("soft", pairs, LIGHTS["tinted"](*pairs)).median() > 0.6


def test_soft_invariant_tells_light_greys_from_dark_ones_in_the_same_ratio():
    light = torch.full((1, 3), 240.0), torch.full((1, 3), 120.0)
    dark = light[0] / 8, light[1] / 8
    assert distances("5d", light, dark) == 0 and distances("soft", light, dark) > 0.7


@pytest.mark.parametrize("name", INVARIANTS)
def test_black_and_saturated_colours_have_finite_invariants(name):
    corners = torch.cartesian_prod(*[torch.tensor([0.0, 255.0])] * 6)
    kept, negated = INVARIANTS[name].parts(*corners.split(3, 1))
    assert torch.cat([*kept, *negated], 1).isfinite().all()

"""PLASTIQUE's rules, from templates to volumetric primitives."""

from itertools import product

import numpy as np
import pytest

from objrec_gpu.methods.plastique.config import TemplateConfig
from objrec_gpu.methods.plastique.rules import PRIMITIVES, RULES, hypotheses

PAIRS = ["".join(pair) for pair in product("LXV", repeat=2)]
FOUR = list(product(PAIRS, PAIRS, [True, False]))
THREE = list(product(PAIRS, "LXV", [False]))
BULGES = {"L": 0, "X": 0.4, "V": -0.4}


def read(templates, soft=False):
    """A triangle's first end is a point."""
    curves = [(sides[0], ends[0] if len(ends) == 2 else "L", sides[1], ends[-1]) for sides, ends, _ in templates]
    bulges = np.array([[BULGES[letter] for letter in four] for four in curves])
    tapers = np.array([float(parallel) for *_, parallel in templates])
    return hypotheses(bulges, tapers, np.array([len(ends) == 1 for _, ends, _ in templates]), TemplateConfig(), soft)


def test_each_template_fires_exactly_one_rule_and_each_rule_has_a_template():
    assert (len(FOUR), len(THREE)) == (162, 27)
    fired = [[rule.number for rule in RULES if rule.fires(*template)] for template in FOUR + THREE]
    assert all(len(numbers) == 1 for numbers in fired)
    assert {number for (number,) in fired} == set(range(1, 50))


def test_each_primitive_appears_and_each_rule_has_a_likeliest():
    assert len(set(PRIMITIVES)) == 18
    assert {name for rule in RULES for name in rule.hypotheses} == set(PRIMITIVES)
    for rule in RULES:
        best, *others = rule.hypotheses.values()
        assert best == 1 and others == sorted(others, reverse=True) and all(0 < value < 1 for value in others)


@pytest.mark.parametrize("soft", [False, True])
def test_clear_template_gets_the_hypotheses_of_its_rule(soft):
    for template, number, values in zip(FOUR + THREE, *read(FOUR + THREE, soft), strict=True):
        rule = RULES[number - 1]
        assert rule.fires(*template)
        assert values == pytest.approx([rule.hypotheses.get(name, 0) for name in PRIMITIVES])


@pytest.mark.parametrize(
    ("template", "number", "primitive"),
    [
        (("LL", "LL", True), 1, "box"),
        (("LL", "XX", True), 2, "cylinder"),
        (("LL", "VX", False), 8, "cone"),
        (("VX", "LL", True), 11, "bent bar"),
        (("XX", "XX", False), 22, "ellipsoid"),
        (("VL", "VV", True), 40, "half horn"),
        (("LL", "L", False), 41, "pyramid"),
        (("XL", "X", False), 48, "horn"),
    ],
)
def test_rules_are_numbered_by_sides_and_then_by_ends(template, number, primitive):
    (found,), (values,) = read([template])
    assert (found, PRIMITIVES[values.argmax()]) == (number, primitive)


@pytest.mark.parametrize("swept", ["bulge", "taper"])
def test_soft_rules_change_gradually_where_hard_ones_jump(swept):
    bulges, tapers = np.zeros((101, 4)), np.ones(101)
    if swept == "bulge":
        bulges[:, 1] = np.linspace(0, 0.4, 101)
    else:
        tapers = np.linspace(0, 1, 101)
    hard, soft = (hypotheses(bulges, tapers, np.zeros(101, bool), TemplateConfig(), one)[1] for one in (False, True))
    assert abs(np.diff(soft, axis=0)).max() < 0.1 * abs(np.diff(hard, axis=0)).max()
    np.testing.assert_allclose(soft[[0, -1]], hard[[0, -1]])

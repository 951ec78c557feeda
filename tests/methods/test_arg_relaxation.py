"""Relaxation on likelihoods, against the formulas in logarithms."""

import numpy as np
import pytest

from objrec_gpu.methods.arg.relaxation import relax

PRUNED = SETTLED = 1e-3
VETO = 0.05

both_rules = pytest.mark.parametrize("product", [False, True], ids=["sum", "product"])


def problems(seed, models=6, regions=9, labels=3, edges=4, spread=2.0):
    """Random likelihoods, with absent labels, absent neighbours, and a first region that has no neighbour."""
    random = np.random.default_rng(seed)
    unary = np.exp(random.normal(0, spread, (models, regions, labels))).astype(np.float32)
    unary[random.random(unary.shape) < 0.15] = 0
    binary = VETO + np.exp(random.normal(-1, spread, (models, regions, edges, labels, labels))).astype(np.float32)
    neighbours = (np.arange(regions)[:, None] + random.integers(1, regions, (models, regions, edges))) % regions
    neighbours[random.random(neighbours.shape) < 0.2] = -1
    neighbours[:, 0] = -1
    return unary, binary, neighbours


def log_softmax(values):
    return values - np.logaddexp.reduce(values, -1, keepdims=True)


def relaxed_in_logarithms(unary, binary, neighbours, product, iterations):
    """One model, with the null label as one more whose log likelihoods are all 0."""
    with np.errstate(divide="ignore"):
        log_p = log_softmax(np.pad(np.log(unary, dtype=float), [(0, 0), (0, 1)]))
    log_edges = np.pad(np.log(binary, dtype=float), [(0, 0), (0, 0), (0, 1), (0, 1)])
    for _ in range(iterations):
        log_q = np.zeros_like(log_p)
        for i, around in enumerate(neighbours):
            each = [np.logaddexp.reduce(log_p[j] + log_edges[i, k], 1) for k, j in enumerate(around) if j >= 0]
            if each:
                log_q[i] = np.sum(each, 0) if product else np.logaddexp.reduce(each, 0) - np.log(len(each))
        updated = log_softmax(log_p + log_q)
        updated[:, :-1][updated[:, :-1] < np.log(PRUNED)] = -np.inf
        before, log_p = log_p, log_softmax(updated)
        if np.abs(np.exp(log_p) - np.exp(before)).max() < SETTLED:
            break
    return np.exp(log_p)


def star(*edges):
    """Region 0 is undecided. Its neighbours are all but sure of their labels, which fit its own as `edges` say."""
    unary = np.float32([1] + [1e6] * len(edges)).reshape(1, -1, 1)
    binary = np.ones((1, len(edges) + 1, len(edges), 1, 1), np.float32)
    neighbours = np.full(binary.shape[:3], -1)
    binary[0, 0, :, 0, 0], neighbours[0, 0] = edges, range(1, len(edges) + 1)
    return unary, binary, neighbours


@both_rules
@pytest.mark.parametrize("iterations", [0, 1, 3, 30])
@pytest.mark.parametrize("seed", range(3))
def test_direct_form_agrees_with_the_logarithmic_one(seed, iterations, product):
    batch = problems(seed)
    expected = [relaxed_in_logarithms(*model, product, iterations) for model in zip(*batch, strict=True)]
    # Both are in double precision, and the iterations amplify its rounding.
    np.testing.assert_allclose(relax(*batch, product, iterations), expected, atol=1e-9)


@both_rules
@pytest.mark.parametrize("iterations", [0, 1, 30])
def test_probabilities_sum_to_one(iterations, product):
    probabilities = relax(*problems(0), product, iterations)
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(2), 1, rtol=1e-12)  # rounding


@both_rules
def test_strongest_likelihoods_that_the_settings_allow_overflow_nothing_and_leave_the_null_label(product):
    unary, binary, neighbours = problems(0, edges=64)
    strongest = np.float32(np.exp(50))
    probabilities = relax(np.sign(unary) * strongest, np.full_like(binary, strongest), neighbours, product, 30)
    assert (probabilities[..., -1] > 0).all()
    np.testing.assert_allclose(probabilities.sum(2), 1, rtol=1e-12)  # rounding


@both_rules
def test_absent_or_pruned_label_never_returns(product):
    batch = problems(1)
    gone = np.array([relax(*batch, product, iterations) == 0 for iterations in range(15)])
    assert np.array_equal(gone[0, ..., :-1], batch[0] == 0)
    assert (gone[1:] >= gone[:-1]).all() and gone[-1].sum() > 2 * gone[0].sum()


def test_pruned_label_stays_away_when_its_support_arrives_late():
    # Region 2 is sure and convinces region 1, which only then would convince region 0.
    binary, neighbours = np.float32([100, 1000, 1]).reshape(1, 3, 1, 1, 1), np.array([[[1], [2], [-1]]])

    def first_region(likelihood):
        return relax(np.float32([likelihood, 1e-3, 1e6]).reshape(1, 3, 1), binary, neighbours, False, 30)[0, 0, 0]

    assert first_region(2 * PRUNED) > 0.99 and first_region(PRUNED / 2) == 0


@both_rules
def test_region_without_support_takes_the_null_label(product):
    assert relax(*star(VETO, VETO, VETO), product, 30)[0, 0].tolist() == [0, 1]


def test_one_wrong_neighbour_vetoes_under_the_product_rule_only():
    batch = star(3, 3, VETO)
    assert relax(*batch, False, 30)[0, 0, 0] > 0.99 and relax(*batch, True, 30)[0, 0, 0] == 0


@both_rules
def test_batch_equals_single_models_though_they_settle_at_different_times(product):
    batch = problems(2)
    singles = [relax(*(part[[model]] for part in batch), product, 30)[0] for model in range(len(batch[0]))]
    assert np.array_equal(relax(*batch, product, 30), singles)

"""The measures give the values of worked examples."""

import math
from collections import Counter

import numpy as np
import pytest

from objrec_gpu.evaluation import metrics
from objrec_gpu.evaluation.datasets.dataset import Sample
from objrec_gpu.evaluation.figures import summarise
from objrec_gpu.evaluation.trials import Placing, Trial

SQUARE = [(0, 0), (10, 0), (10, 10), (0, 10)]


def test_hits_at_ranks_1_2_5_8_give_the_papers_precisions():
    ranks = np.array([1.0, 2, 5, 8])
    assert metrics.precision_at(ranks, [25, 50, 75, 100]).tolist() == [1, 1, 0.6, 0.5]
    assert metrics.average_precision(ranks) == pytest.approx((1 + 1 + 0.6 + 0.5) / 4)


def test_a_perfect_ranking_has_full_precision_at_every_level():
    assert metrics.precision_at(np.arange(1.0, 24)).tolist() == [1] * 10


def test_recall_levels_round_up_in_integers():
    # 70% of 10 is 7, although 0.7 * 10 is a little more in floating point.
    assert metrics.precision_at(np.array([1.0, 2, 3, 4, 5, 6, 7, 50, 60, 70]), [70, 71]).tolist() == [1, 8 / 50]


def test_ties_keep_their_order_and_an_image_never_returned_has_no_rank():
    ranks = metrics.ranks_of(np.array([False, True, True, True]), np.array([0.5, 0.5, -math.inf, 0.9]))
    assert ranks.tolist() == [1, 3, math.inf]
    assert metrics.average_precision(ranks) == pytest.approx((1 + 2 / 3) / 3)


def test_independent_queries_get_wilsons_interval():
    # Newcombe (1998) gives 0.2553 to 0.3662 for 81 of 263.
    low, high = metrics.interval(np.arange(263) < 81, [str(i) for i in range(263)])
    assert (low, high) == pytest.approx((0.2553, 0.3662), abs=3e-4)


def test_copies_of_a_query_do_not_narrow_the_interval():
    values, groups = (np.arange(40) < 30).astype(float), [str(i) for i in range(40)]
    assert metrics.interval(np.tile(values, 9), groups * 9) == pytest.approx(metrics.interval(values, groups))


@pytest.mark.parametrize("views", [1, 10])
def test_without_a_failure_or_a_success_each_label_counts_once(views):
    labels = list("abcdef") * views
    # Wilson's lower bound for n of n is n / (n + 1.96²).
    assert metrics.interval(np.ones(len(labels)), labels) == pytest.approx((0.6097, 1), abs=1e-4)
    assert metrics.interval(np.zeros(len(labels)), labels) == pytest.approx((0, 0.3903), abs=1e-4)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([SQUARE], (1, 1, 1)),
        ([[(5, 0), (25, 0), (25, 10), (5, 10)]], (50 / 250, 50 / 200, 50 / 100)),
        ([[(0, 0), (10, 0), (0, 10)], [(10, 10), (10, 0), (0, 10)]], (1, 1, 1)),
        ([[(0, 0), (10, 10), (10, 0), (0, 10)]], (0.5, 1, 0.5)),  # folded
        ([[(20, 20), (30, 20), (30, 30)]], (0, 0, 0)),
        ([], (0, 0, 0)),
    ],
)
def test_coverage_is_by_area(found, expected):
    assert metrics.coverage(found, SQUARE) == pytest.approx(expected)


def test_a_sure_but_wrong_answer_is_no_true_accept():
    known, right, strangers = np.array([0.9, 0.8, 0.3, 0.95]), np.array([True, True, True, False]), np.array([0.8, 0.1])
    thresholds, false, true = metrics.accept_rates(known, right, strangers)
    assert thresholds.tolist() == [math.inf, 0.95, 0.9, 0.8, 0.3, 0.1]
    assert false.tolist() == [0, 0, 0, 0.5, 0.5, 1]
    assert true.tolist() == [0, 0, 0.25, 0.5, 0.75, 0.75]


def test_means_over_angles_are_means_of_their_rows():
    ranks_by_angle = {-18: [1, 1, 1, 2], 54: [4], 60: [1, 3], 90: [9, 1]}
    trials = [
        Trial(Sample("", "a", "queries", angle), placing=Placing.of(np.array([float(rank)])))
        for angle, ranks in ranks_by_angle.items()
        for rank in ranks
    ]
    figures = summarise(trials, Counter(a=1, b=8), ()).figures
    assert figures["rank1"] == pytest.approx(100 * 5 / 9, abs=0.01)
    assert figures["rank1_all_angles"] == (75 + 0 + 50 + 50) / 4
    assert (figures["rank1_within_20"], figures["rank1_beyond_60"]) == (75, 50)
    assert figures["top3_within_60"] == pytest.approx(200 / 3, abs=0.01)

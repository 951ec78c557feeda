"""PLASTIQUE's vote, against a count of all subgraphs that uses no keys and no index."""

from collections import Counter
from dataclasses import replace
from itertools import combinations, permutations, product

import numpy as np
import pytest

from objrec_gpu.core.features import Table, offsets_from
from objrec_gpu.methods.plastique.config import ShapeConfig
from objrec_gpu.methods.plastique.graph import Graph
from objrec_gpu.methods.plastique.keys import SIZE_SHIFT, detail_classes, subgraph_keys
from objrec_gpu.methods.plastique.voting import Ballot, Postings

PUBLISHED = ShapeConfig(soft=False, weighted=False, min_value=0.0)
CRITERIA = [list(chosen) for count in range(5) for chosen in combinations([1, 2, 3, 4], count)]
either_weighting = pytest.mark.parametrize("config", [PUBLISHED, ShapeConfig()], ids=["published", "default"])


def invent(seed):
    """Of 1 to 5 parts. Few primitives occur, so that graphs have much in common; the last needs the most bits."""
    rng, count = np.random.default_rng(seed), 1 + seed % 5
    primitives, connections = np.zeros((count, 18)), np.zeros((count, count, 4))
    for values in primitives:
        values[rng.choice([0, 1, 17], 2, replace=False)] = 1, rng.choice([0.4, 0.8])
    for i, j in combinations(range(count), 2):
        if rng.random() < 0.7:
            connections[i, j, rng.choice(4, 2, replace=False)] = 1, rng.choice([0, 0.5, 0.9])
            connections[j, i] = connections[i, j, [0, 2, 1, 3]]
    shares, elongations = rng.dirichlet(np.full(count, 2)), np.exp(rng.uniform(0, 2, count))
    return Graph(None, None, None, shares, elongations, None, primitives, connections)


GRAPHS = [invent(seed) for seed in range(15)]


def votes(graphs, config, criteria):
    """Of each graph for each, through the inverted file."""
    keys, weights = zip(*(subgraph_keys([graph], config) for graph in graphs), strict=True)
    columns = {"key": np.concatenate(keys), "weight": np.concatenate(weights)}
    postings = Postings.of(Table(columns, offsets_from([len(own) for own in keys])))
    own = list(zip(keys, weights, strict=True))
    totals = np.array([np.bincount(key >> SIZE_SHIFT, weight, 4) for key, weight in own], np.int32)
    return np.array([Ballot.of(*one, detail_classes(criteria)).similarities(postings, totals) for one in own])


def readings(graph, size, criteria):
    def ways(i, j):
        return [(way, value) for way, value in enumerate(graph.connections[i, j]) if value] or [(-1, 1)]

    def described(order, kinds, joins):
        pairs, detail = list(combinations(order, 2)), []
        if size == 1:
            detail += [np.digitize(graph.elongations[order[0]], [1.5, 4])] * (1 in criteria)
            detail += [np.digitize(graph.shares[order[0]], [0.1, 0.45])] * (4 in criteria)
        elif size in criteria:
            detail = [np.digitize(graph.shares[i] / graph.shares[j], [0.5, 2]) for i, j in pairs]
        turned = [joins[i, j] if i < j else {1: 2, 2: 1}.get(joins[j, i], joins[j, i]) for i, j in pairs]
        return *(kinds[part] for part in order), *turned, *detail

    found = Counter()
    for parts in combinations(range(len(graph.shares)), size):
        pairs = list(combinations(parts, 2))
        if sum(graph.connections[pair].any() for pair in pairs) < size - 1:
            continue
        for chosen in product(*(np.flatnonzero(graph.primitives[part]) for part in parts)):
            for joined in product(*(ways(*pair) for pair in pairs)):
                kinds = dict(zip(parts, chosen, strict=True))
                joins = {pair: way for pair, (way, _) in zip(pairs, joined, strict=True)}
                key = min(described(order, kinds, joins) for order in permutations(parts))
                found[key] += min([*graph.primitives[parts, chosen], *(value for _, value in joined)])
    return found


@pytest.mark.parametrize("criteria", [[], [1], [2], [3], [4], [1, 2], [1, 2, 3, 4]], ids=str)
def test_inverted_file_equals_brute_force(criteria):
    counted = [[readings(graph, size, criteria) for size in (1, 2, 3)] for graph in GRAPHS]
    expected = [
        [
            np.mean([(a & b).total() / (a | b).total() for a, b in zip(one, other, strict=True) if a or b])
            for other in counted
        ]
        for one in counted
    ]
    # Weights are stored in thousandths, and these are whole ones.
    np.testing.assert_allclose(votes(GRAPHS, PUBLISHED, criteria), expected, atol=1e-9)


@either_weighting
def test_vote_is_symmetric_and_one_for_self_alone(config):
    for criteria in CRITERIA:
        found = votes(GRAPHS, config, criteria)
        np.testing.assert_allclose(found, found.T)
        assert found.diagonal() == pytest.approx(1) and found.min() >= 0 and found[0, 1:5].max() < 1


@either_weighting
def test_no_criterion_raises_a_vote_and_each_lowers_some(config):
    found = {frozenset(criteria): votes(GRAPHS, config, criteria) for criteria in CRITERIA}
    for fewer, more in permutations(found, 2):
        if fewer < more:
            assert (found[more] <= found[fewer] + 1e-12).all() and (found[more] < found[fewer]).any()


@either_weighting
def test_order_of_the_parts_changes_no_key(config):
    for graph in GRAPHS:
        order = np.random.default_rng(0).permutation(len(graph.shares))
        moved = {name: getattr(graph, name)[order] for name in ("shares", "elongations", "primitives")}
        shuffled = replace(graph, **moved, connections=graph.connections[np.ix_(order, order)])
        (keys, weights), (same_keys, same_weights) = (subgraph_keys([one], config) for one in (graph, shuffled))
        assert keys.tolist() == same_keys.tolist()
        np.testing.assert_allclose(weights.astype(int), same_weights, atol=1)  # a half may round either way


def test_soft_classes_give_a_part_just_across_a_threshold_nearly_the_full_vote():
    below, above = (replace(GRAPHS[0], elongations=np.array([value])) for value in (3.99, 4.01))
    assert votes([below, above], PUBLISHED, [1])[0, 1] == 0
    assert votes([below, above], ShapeConfig(), [1])[0, 1] > 0.98


def test_weighting_makes_a_large_part_count_for_more_than_a_small_one():
    def apart(*kinds):
        return Graph(
            None, None, None, np.array([0.9, 0.1]), np.ones(2), None, np.eye(18)[[*kinds]], np.zeros((2, 2, 4))
        )

    graphs = [apart(0, 1), apart(0, 2), apart(2, 1)]
    assert votes(graphs, PUBLISHED, [])[0] == pytest.approx([1, 1 / 3, 1 / 3])
    assert votes(graphs, ShapeConfig(), [])[0] == pytest.approx([1, 3 / 5, 1 / 7], abs=1e-3)  # roots of areas, rounded


@pytest.mark.parametrize("name", ["plastique", "plastique_vote", "plastique_published"])
def test_scores_of_pictures_are_symmetric_one_for_self_and_the_same_in_any_company(plastique, drawn, name):
    method, images = plastique(name).method, [drawn(shape) for shape in drawn.SHAPES]
    features, numbers = {"plastique": plastique(name).extract(images)}, np.arange(len(images))
    queries, gallery = method.queries(features), method.prepare(features)
    scores = np.array([method.score(query, gallery, numbers, 0) for query in queries])
    np.testing.assert_allclose(scores, scores.T, atol=1e-5)  # float32 sums
    np.testing.assert_allclose(scores.diagonal(), 1, atol=1e-3)  # maps are stored as float16
    assert plastique(name).scores(images[5], images[:2:-1]) == pytest.approx(scores[5, :2:-1], abs=1e-5)
    assert method.score(queries[5], gallery, numbers[[6, 1]], 0) == pytest.approx(scores[5, [6, 1]], abs=1e-5)
    assert (method.candidates(queries[5], gallery, numbers)[1] >= scores[5]).all()

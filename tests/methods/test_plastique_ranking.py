"""Ranking the best images again by their likeness to each other, through the engine."""

import shutil

import numpy as np
import pytest
from PIL import Image

from objrec_gpu import Index
from objrec_gpu.engine.exhaustive import Exhaustive
from objrec_gpu.methods.plastique.diffusion import diffuse
from objrec_gpu.store.manifest import read_manifest

QUICK = ["method.shape.figure.side=64", "method.shape.figure.rescale=false"]
SHALLOW = ["method.neighbourhood=16", "method.neighbours=3"]  # so that 40 images do not all fit
CLOSE = 1e-4  # float32 sums differ with the batch, and the diffusion magnifies that


@pytest.fixture(scope="module")
def photos(tmp_path_factory, drawn):
    """200 files: the shapes in turn, each time stretched and turned in another way. The folder is the label."""
    folder, rng, paths = tmp_path_factory.mktemp("shapes"), np.random.default_rng(0), []
    for number, (name, polygons) in enumerate(list(drawn.SHAPES.items()) * 25):
        stretch, degrees = rng.uniform(0.6, 1), rng.uniform(0, 360)
        image = drawn([one.real + 1j * stretch * one.imag for one in polygons], degrees=degrees, side=80)
        paths.append(folder / name / f"{number:03}.png")
        paths[-1].parent.mkdir(exist_ok=True)
        Image.fromarray(image).save(paths[-1])
    return paths


def build(folder, paths, overrides=SHALLOW, **settings):
    index = Index.create(folder, "plastique", [*QUICK, *overrides], device="cpu", **settings)
    index.add(paths, label=[path.parent.name for path in paths])
    return index


@pytest.fixture(scope="module")
def index(tmp_path_factory, photos):
    return build(tmp_path_factory.mktemp("index"), photos[:40])


def assert_same(hits, expected):
    assert [hit.path for hit in hits] == [hit.path for hit in expected]
    assert [hit.score for hit in hits] == pytest.approx([hit.score for hit in expected], abs=CLOSE)


def test_only_the_neighbourhood_is_raised_and_no_confidence_changes(index, photos):
    plain = Index.open(index.path, overrides=["method.neighbourhood=0"], device="cpu").query(photos[45], top=40).hits
    raised = index.query(photos[45], top=40).hits
    assert_same(raised[16:], plain[16:])
    before = {hit.path: hit for hit in plain}
    assert raised[1].score > plain[1].score + 10 * CLOSE
    assert all(before[hit.path].score - CLOSE < hit.score <= 1 for hit in raised[:16])
    assert [hit.confidence for hit in raised] == pytest.approx(
        [before[hit.path].confidence for hit in raised], abs=CLOSE
    )


@pytest.mark.parametrize("top", [1, 5, 16, 17, 30])
def test_shorter_list_is_the_start_of_the_longer(index, photos, top):
    for query in photos[44:47]:
        assert_same(index.query(query, top=top).hits, index.query(query, top=40).hits[:top])


def test_segments_and_order_of_adding_change_nothing(index, photos, tmp_path):
    other = build(tmp_path, photos[39:19:-1], shard_images=7, cache_mb=0)
    other.add(photos[:20], label=[path.parent.name for path in photos[:20]])
    assert len(read_manifest(other.path).segments) > 2
    for mine, theirs in zip(*(one.query_many(photos[40:48], top=25) for one in (other, index)), strict=True):
        assert_same(mine.hits, theirs.hits)


@pytest.mark.parametrize(("removed", "rows"), [(5, 40), (27, 13)], ids=["tombstones", "compacted"])
def test_removed_images_are_as_if_never_added(index, photos, tmp_path, removed, rows):
    emptied = Index.open(shutil.copytree(index.path, tmp_path / "emptied"), device="cpu")
    emptied.remove(photos[:removed])
    assert sum(segment.rows for segment in read_manifest(emptied.path).segments) == rows
    fresh = build(tmp_path / "fresh", photos[removed:40])
    for mine, theirs in zip(*(one.query_many(photos[:8], top=40) for one in (emptied, fresh)), strict=True):
        assert_same(mine.hits, theirs.hits)


@pytest.mark.parametrize("top", [2, 8])
def test_grouping_keeps_the_best_of_each_label_after_raising(index, photos, top):
    for query in photos[40:48]:
        best = {}
        for hit in index.query(query, top=40).hits:
            best.setdefault(hit.label, hit)
        assert_same(index.query(query, top=top, group="label").hits, list(best.values())[:top])


@pytest.mark.parametrize("group", ["image", "label"])
def test_matches_are_exactly_the_hits_that_match(index, photos, group):
    for query in photos[40:48]:
        matching = [hit for hit in index.query(query, top=40, group=group).hits if hit.match]
        assert 0 < len(matching) < 40
        assert_same(index.query(query, top="matches", group=group).hits, matching)


@pytest.mark.parametrize("count", [1, 11, 200])
def test_search_equals_the_exhaustive_ranking_and_a_stored_query_is_first(photos, tmp_path, count):
    """With the shipped neighbourhood: 11 is the least that is raised, and 200 do not all fit."""
    index = build(tmp_path, photos[:count], overrides=[], shard_images=90)
    exhaustive = Exhaustive(index)
    queries = {path: query for segment in exhaustive.as_queries() for path, query in segment.items()}
    for path in list(queries)[:: 1 + count // 7]:
        scores, hits = exhaustive.rank(queries[path]).scores, index.query(path, top=150).hits
        order = np.argsort(-scores, kind="stable")[:150]
        assert [hit.path for hit in hits] == [exhaustive.paths[number] for number in order]
        assert [hit.score for hit in hits] == pytest.approx(scores[order], abs=CLOSE)
        assert hits[0].path == path and hits[0].match


def test_image_at_the_end_of_a_chain_overtakes_a_nearer_stranger():
    """The query is at 0. A row of images leads away to the right, and a cluster lies nearer on the left."""
    places = np.r_[np.linspace(0.1, 1.2, 12), np.linspace(-1.1, -1.15, 12)]
    places = places[np.argsort(abs(places))]
    raised = diffuse(np.exp(-abs(places)), np.exp(-abs(places - places[:, None])), 3)
    assert places[-1] > 0 and raised[-1] > raised[places < 0].max()


def test_second_opinion_chooses_the_cluster_that_leads_and_lowers_no_score():
    cluster, scores = np.arange(24) % 2, np.linspace(0.6, 0.5, 24)
    likeness = np.where(cluster == cluster[:, None], 0.9, 0.1) - 0.01 * abs(scores - scores[:, None])
    for wanted in (0, 1):
        raised = diffuse(scores, likeness, 3, scores + 0.2 * (cluster == wanted))
        assert raised.argmax() == wanted and (raised >= scores).all()


@pytest.mark.filterwarnings("error")
def test_copies_of_one_image_get_finite_scores_and_the_first_stays_first():
    raised = diffuse(np.full(20, 0.5), np.ones((20, 20)), 3)
    assert np.isfinite(raised).all() and raised.argmax() == 0

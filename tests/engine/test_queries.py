"""Rankings, and queries that cannot have one."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from objrec_gpu import ImageError, Index, UsageError
from objrec_gpu.engine.workers import Workers
from objrec_gpu.store.manifest import read_manifest
from objrec_gpu.store.shards import Shards

OBJECTS, VIEWS = 12, 4


@pytest.fixture(scope="module")
def shelf(tmp_path_factory, index_at, paint):
    """Several segments of 12 objects in 4 views: two the same, and two in part covered by the next object."""
    folder = tmp_path_factory.mktemp("shelf")
    paths = []
    for seed in range(OBJECTS):
        (folder / f"{seed:02}").mkdir()
        for view, covered in enumerate([0, 0, 32, 80]):
            paths.append(folder / f"{seed:02}" / f"{view}.png")
            Image.fromarray(np.hstack([paint(seed + 1)[:, :covered], paint(seed)[:, covered:]])).save(paths[-1])
    index = index_at(folder / "index", shard_images=12)
    for part in np.random.default_rng(0).permutation(len(paths)).reshape(4, -1):  # so storage is not in path order
        index.add([paths[number] for number in part], labels="folder")
    index.remove(folder / "05" / "0.png")
    assert len(read_manifest(index.path).segments) == 4
    return index


@pytest.fixture(scope="module")
def scenes(paint):
    return [paint(2), paint(5, (120, 150)), np.hstack([paint(3), paint(9)]), paint(99)]


@pytest.fixture(scope="module")
def rankings(shelf, scenes):
    """With room for every image, nothing can be pruned."""
    return [result.hits for result in shelf.query_many(scenes, top=1000)]


def test_a_top_above_the_size_of_the_index_gives_each_image_once(rankings):
    for hits in rankings:
        assert len({hit.path for hit in hits}) == len(hits) == OBJECTS * VIEWS - 1
        assert hits == sorted(hits, key=lambda hit: (-hit.score, hit.path))


@pytest.mark.parametrize("top", [1, 2, 3, 7, 20, "matches"])
@pytest.mark.parametrize("group", ["image", "label"])
def test_a_pruned_search_equals_the_exhaustive_one(shelf, scenes, rankings, top, group):
    for result, hits in zip(shelf.query_many(scenes, top=top, group=group), rankings, strict=True):
        if group == "label":
            hits = [hit for rank, hit in enumerate(hits) if hit.label not in {one.label for one in hits[:rank]}]
        assert result.hits == ([hit for hit in hits if hit.match] if top == "matches" else hits[:top])


def test_a_stored_image_ranks_first_and_ties_go_by_path(shelf, paint):
    for seed, result in enumerate(shelf.query_many(map(paint, range(OBJECTS)), top=1)):
        assert result.hits[0].path.endswith(f"{seed:02}/{int(seed == 5)}.png")


def test_several_objects_match_at_once_and_a_stranger_matches_nothing(shelf, scenes):
    pair, stranger = shelf.query_many(scenes[2:], top="matches")
    assert {"03", "09"} <= {hit.label for hit in pair.hits}
    assert (stranger.match, stranger.error, stranger.hits) == (False, None, [])


@pytest.mark.parametrize(("cache_mb", "reads_again"), [(0, True), (64, False)])
def test_an_index_larger_than_the_cache_is_streamed(
    shelf, index_at, scenes, rankings, monkeypatch, cache_mb, reads_again
):
    index, reads, read = index_at(shelf.path, cache_mb=cache_mb), [], Shards.read
    index.query(scenes[0])
    monkeypatch.setattr(Shards, "read", lambda *arguments: reads.append(1) or read(*arguments))
    assert index.query(scenes[2]).hits == rankings[2][:5]
    assert bool(reads) == reads_again


def test_threads_share_an_index(shelf, index_at, scenes, rankings):
    before, index = (torch.get_num_threads(), cv2.getNumThreads()), index_at(shelf.path)
    with ThreadPoolExecutor(4) as pool:
        assert [result.hits for result in pool.map(index.query, scenes * 3)] == [hits[:5] for hits in rankings] * 3
    assert (torch.get_num_threads(), cv2.getNumThreads()) == before


def test_a_query_needs_no_original(index, fill, paint):
    (path,) = fill("a", [0])
    index.add("a")
    path.unlink()
    (hit,) = index.query(paint(0), explain=True).hits
    assert hit.match and hit.evidence.correspondences
    assert cv2.imdecode(np.frombuffer(hit.preview.jpeg, np.uint8), cv2.IMREAD_COLOR).shape == (96, 128, 3)


@pytest.mark.parametrize("how", ["box", "mask"])
def test_a_selection_picks_one_object_and_polygons_are_in_full_size_pixels(shelf, paint, how):
    scene, mask = np.hstack([paint(3, (480, 640)), paint(9, (480, 640))]), np.zeros((480, 1280), np.uint8)
    mask[:, 640:] = 255
    result = shelf.query(scene, top="matches", **{how: mask if how == "mask" else [640, 0, 1280, 480]})
    assert result.hits[0].label == "09" and "03" not in {hit.label for hit in result.hits}
    (instance,) = result.hits[0].instances
    across = [x for x, _ in instance.in_query]
    assert 640 <= min(across) < 960 < max(across) <= 1280
    assert np.max(instance.in_image) <= 128


@pytest.mark.parametrize(
    "options",
    [
        {"box": [200, 0, 300, 50]},
        {"box": [50, 50, 10, 10]},
        {"box": [0, 0, float("nan"), 10]},
        {"mask": np.zeros((96, 128), np.uint8)},
        {"mask": np.ones((10, 10), np.uint8)},
        {"top": 0},
        {"group": "folder"},
    ],
)
def test_a_wrong_option_is_refused(shelf, paint, options):
    with pytest.raises(UsageError):
        shelf.query(paint(0), **options)


@pytest.mark.parametrize("shape", [(96, 128, 3), (1, 1, 3)], ids=["blank", "tiny"])
def test_an_unusable_query_says_why_and_ranks_nothing(shelf, shape):
    result = shelf.query(np.full(shape, (200, 30, 30), np.uint8))
    assert result.error and not result.hits and not result.match


def test_a_grey_query_gets_a_warning(shelf, paint):
    grey, colour = shelf.query_many([paint(0)[..., 0], paint(0)])
    assert "grey" in grey.warnings[0] and not colour.warnings


def test_a_query_without_hits_says_why(tmp_path, paint):
    index = Index.create(tmp_path / "blanks", method="arg", device="cpu")
    index.add([np.zeros((64, 64, 3), np.uint8)])
    result = index.query(paint(0))
    assert not result.hits and "nothing that the query shares" in result.warnings[0]
    assert not index.query(paint(0), top="matches").warnings


def test_a_bad_file_is_an_error_among_several_and_raises_alone(shelf, index_at, fill):
    paths = fill("q", range(6))
    for path in (paths[0], paths[1], paths[4]):
        path.write_bytes(b"")
    results = list(index_at(shelf.path, batch_size=2).query_many("q"))
    assert [result.query for result in results] == list(map(str, paths))
    answers = [result.error or result.hits[0].label for result in results]
    assert answers == ["empty file", "empty file", "02", "03", "empty file", "05"]
    with pytest.raises(ImageError, match=r"00\.png: empty file"):
        shelf.query(paths[0])
    with pytest.raises(UsageError, match="query_many"):
        shelf.query("q")


def test_a_query_opens_nothing_for_writing(shelf, index_at, paint):
    def stamps():
        return {path: path.stat().st_mtime_ns for path in [shelf.path, *shelf.path.rglob("*")]}

    # The modes bind an ordinary user, and the times would give root away.
    modes, before = {path: path.stat().st_mode for path in stamps()}, stamps()
    try:
        for path, mode in modes.items():
            os.chmod(path, mode & ~0o222)
        index = index_at(shelf.path)
        assert index.query(paint(0), explain=True).match and index.info()["labels"] == OBJECTS
    finally:
        for path, mode in modes.items():
            os.chmod(path, mode)
    assert stamps() == before and not list(Path().iterdir())


def test_workers_stay_near_their_consumer_and_stop_with_it():
    started, threads = [], threading.active_count()
    results = Workers(threads=2, batch_size=1).map(lambda item: started.append(item) or item, range(1000))
    assert [next(results) for _ in range(5)] == [0, 1, 2, 3, 4]
    results.close()
    assert len(started) < 20 and threading.active_count() <= threads

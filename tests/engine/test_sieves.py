"""Candidate stages: they find what an exhaustive search finds, and follow the index."""

import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from objrec_gpu import DamagedIndexError
from objrec_gpu.core.features import take
from objrec_gpu.engine import search, sieving
from objrec_gpu.engine.library import Library
from objrec_gpu.evaluation.rendering import make_objects, render
from objrec_gpu.methods.histogram.sieve import HistogramSieve
from objrec_gpu.store.manifest import read_manifest
from objrec_gpu.store.shards import Shards

METHODS = ["auto", "arg", "mns", "histogram", "plastique", "plastique_vote"]


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    """A folder of 60 objects and a blank picture, and some of the objects, smaller and turned, by their labels."""
    folder, queries = tmp_path_factory.mktemp("objects"), {}
    for number, solid in enumerate(make_objects(60, 40, seed=3)):
        Image.fromarray(render(solid, 0, (200, 250)).pixels).save(folder / f"{number:02}.png")
        if number % 10 == 0:
            queries[f"{number:02}"] = cv2.rotate(render(solid, 8, (180, 225)).pixels, cv2.ROTATE_90_CLOCKWISE)
    Image.new("RGB", (50, 50), "white").save(folder / "blank.png")
    return folder, queries


@pytest.fixture
def visited(monkeypatch):
    """How many images searches have read: by whole segments, and singly."""
    counts, gallery, gather = {"whole": 0, "singly": 0}, Library.gallery, Library.gather

    def counted(kind, read, size):
        return lambda self, what: counts.update({kind: counts[kind] + size(what)}) or read(self, what)

    monkeypatch.setattr(Library, "gallery", counted("whole", gallery, lambda segment: segment.images))
    monkeypatch.setattr(Library, "gather", counted("singly", gather, len))
    return counts


@pytest.fixture
def sifted(index_at, monkeypatch):
    """sifted(**settings) is an index of histograms with blocks of 16 images, which begin at 8."""
    monkeypatch.setattr(HistogramSieve, "block_images", 16)
    small = {"sieve_from": 8, "shard_images": 4, "batch_size": 4, "candidates": 4, "workers": 1}
    return lambda **settings: index_at("shop", "method=histogram", "method.bins.values=2", **small | settings)


def _blocks(index):
    return [block for blocks in read_manifest(index.path).sieves.values() for block in blocks]


def _best(index, queries, **options):
    return [[(hit.label, hit.score) for hit in result.hits] for result in index.query_many(queries, **options)]


@pytest.mark.parametrize("method", METHODS)
def test_a_few_candidates_give_the_best_hit_of_an_exhaustive_search(index_at, objects, visited, monkeypatch, method):
    few = {"auto": ["method.depth=2"], "plastique": ["method.neighbourhood=0", "method.contours=1"]}.get(method, [])
    settings = {"sieve_from": 10, "shard_images": 32, "candidates": 12, "top": 1}
    index = index_at("shop", f"method={method}", *few, **settings)
    index.add(objects[0])
    queries = list(objects[1].values())
    found = _best(index, queries)
    assert not visited["whole"] and visited["singly"] <= 20 * len(queries)
    expected = _best(index_at("shop", f"method={method}", *few, **settings, search="exhaustive"), queries)
    assert visited["whole"] and found == [[(label, pytest.approx(score, rel=1e-3))] for ((label, score),) in expected]

    # Every table that the method stores can be read image by image, a blank one's too.
    shards = Shards(index.path)
    for shard in read_manifest(index.path).segments[-1].features.values():
        whole = shards.read(shard)
        rows = np.arange(len(next(iter(whole.values()))))[::-3]
        for name, table in shards.gather((shard, row) for row in rows.tolist()).items():
            expected = take(whole, rows)[name]
            assert all(np.array_equal(table[key], own) for key, own in expected.columns.items())

    # The blocks of a large index are read without their checksum, so nothing in them may lead out of an array.
    for block in _blocks(index):
        arrays = {name: own.copy() for name, own in shards.mapped(block.shard).items()}
        path, random = index.path / "shards" / block.shard, np.random.default_rng(0)
        content = bytearray(path.read_bytes())
        for own in arrays.values():
            if own.dtype.kind in "iu":
                start = content.rindex(own.tobytes())
                content[start : start + own.nbytes] = random.bytes(own.nbytes)
        path.unlink(), path.write_bytes(content)
    with pytest.raises(DamagedIndexError, match="checksum"):
        _best(index_at("shop", f"method={method}", *few, **settings), queries[:1])
    monkeypatch.setattr("objrec_gpu.engine.library._VERIFIED_BYTES", 0)
    reader = index_at("shop", f"method={method}", *few, **settings)  # as a server is, which outlasts the repair
    assert len(_best(reader, queries[:1])) == 1
    assert len(index.check()) == len(_blocks(index)) and _best(index, queries) == _best(reader, queries) == found


def test_sieves_begin_by_themselves_and_new_images_are_found_at_once(sifted, fill, paint, visited):
    index = sifted()
    index.add(fill("a", range(7)))
    assert not _blocks(index)
    for seed in range(7, 40):
        index.add(fill("a", [seed]))
        visited["whole"] = 0
        assert index.query(paint(seed), top=1).hits[0].label == f"{seed:02}"
        assert visited["whole"] <= 2 * 7  # the loose images, to score and to verify
    assert all(sum(block.rows) <= 16 for block in _blocks(index))


def test_adding_and_removing_leave_full_blocks_alone_and_no_removed_image_is_returned(sifted, fill, paint):
    index, paths = sifted(), fill("a", range(32))
    index.add("a")
    before = _blocks(index)
    assert [sum(block.rows) for block in before] == [16, 16]
    index.add(fill("a", range(32, 42)))
    index.remove([paths[1], *paths[4:7]])  # a tombstone, and a segment that is rewritten
    assert _blocks(index)[:2] == before
    left = [seed for seed in range(42) if seed not in (1, 4, 5, 6)]
    assert sorted(int(label) for label, _ in _best(index, [paint(1)], top=99)[0]) == left
    assert [int(hits[0][0]) for hits in _best(index, map(paint, left), top=1)] == left


def test_a_block_that_is_mostly_gone_is_built_again_and_compaction_leaves_nothing_loose(sifted, fill, paint, visited):
    index, paths = sifted(), fill("a", range(35))
    index.add("a")
    index.remove(paths[:12])
    index.add()
    assert sum(sum(block.rows) for block in _blocks(index)) == 32 - 12
    index.remove(paths[13]), index.add(fill("a", [50]))
    index.compact()
    assert sum(sum(block.rows) for block in _blocks(index)) == len(index) == 23
    assert index.query(paint(50), top=1).hits[0].label == "50" and not visited["whole"]
    assert set(os.listdir("shop/shards")) == read_manifest(index.path).shards


def test_a_long_run_builds_full_blocks_as_it_goes(sifted, fill, monkeypatch):
    index, seen, cover = sifted(), [], sieving.cover
    monkeypatch.setattr(
        "objrec_gpu.engine.indexing.cover", lambda *a, **k: [cover(*a, **k), seen.append(len(_blocks(index)))]
    )
    index.add(fill("a", range(40)))
    assert seen == [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3]


def test_copies_of_a_folder_share_a_shard_and_are_told_apart(sifted, fill, paint):
    index = sifted()
    fill("a", range(8)), shutil.copytree("a", "b")
    index.add(["a", "b"])
    index.remove([f"a/0{seed}.png" for seed in range(4)])
    for seed, folders in [(1, ["b"]), (5, ["a", "b"])]:
        hits = index.query(paint(seed), top=len(folders)).hits
        assert [os.path.relpath(hit.path) for hit in hits] == [f"{folder}/0{seed}.png" for folder in folders]


@pytest.mark.parametrize("copies", [7, 70])
def test_all_matches_are_returned_however_few_the_candidates(sifted, fill, save, paint, copies):
    fill("a", range(1, 90))
    for number in range(copies):
        save(Path(f"a/same/{number}.png"), 0)
    sifted().add("a")
    found, expected = (
        _best(sifted(search=way, candidates=1), [paint(0)], top="matches") for way in ("auto", "exhaustive")
    )
    assert found == expected and len(found[0]) >= copies
    labels = [label for label, _ in _best(sifted(), [paint(0)], top=3, group="label")[0]]
    assert labels[0] == "same" and len(set(labels)) == 3


def test_a_colour_that_the_sample_of_a_block_lacks_is_found(index_at, paint, monkeypatch):
    monkeypatch.setattr("objrec_gpu.methods.vector_sieve._SAMPLE", 2)
    index, plain = (
        index_at("shop", "method=histogram", sieve_from=8, candidates=4),
        np.full((9, 9, 3), (0, 0, 200), "u1"),
    )
    os.mkdir("a")
    for seed in range(40):
        Image.fromarray(plain if seed == 20 else paint(seed) * np.uint8([1, 1, 0])).save(f"a/{seed:02}.png")
    index.add("a")
    assert index.query(plain, top=1).hits[0].label == "20"


def test_small_commits_are_joined_before_they_go_into_a_block(sifted, fill, monkeypatch):
    built, build = [], HistogramSieve.build
    monkeypatch.setattr(HistogramSieve, "build", lambda self, own: built.append(sum(own.rows)) or build(self, own))
    monkeypatch.setattr("objrec_gpu.engine.indexing._COMMIT_SECONDS", -1)
    index = sifted(batch_size=1)
    index.add(fill("a", range(48)))
    assert len(built) == 3 and built == [sum(block.rows) for block in _blocks(index)]


def test_a_lost_sieve_is_named_and_built_from_the_shards_alone(sifted, fill, paint, decoded):
    index = sifted()
    index.add(fill("a", range(32)))
    before = _blocks(index)
    shutil.rmtree("a"), decoded.clear()
    (index.path / "shards" / before[0].shard).unlink()
    with pytest.raises(DamagedIndexError, match=before[0].shard):
        index.query(paint(0))
    assert index.check() == [before[0].shard]
    assert sorted(_blocks(index), key=str) == sorted(before, key=str) and not decoded


@pytest.mark.parametrize("reads_before", range(0, 25, 4))
def test_a_query_overtaken_by_a_compaction_sees_one_whole_version(sifted, fill, paint, monkeypatch, reads_before):
    writer, paths = sifted(), fill("a", range(24))
    writer.add("a")
    writer.remove(paths[::4])
    expected, reads, reading = _best(sifted(), [paint(1)], top=99), [], Shards._open

    def overtaken(*arguments):
        reads.append(arguments)
        if len(reads) == reads_before + 1:
            writer.compact()
        return reading(*arguments)

    monkeypatch.setattr(Shards, "_open", overtaken)
    assert _best(sifted(), [paint(1)], top=99) == expected and len(expected[0]) == 18
    assert all(segment.rows == segment.images for segment in read_manifest(writer.path).segments)


def test_settings_that_no_sieve_serves_search_all_and_say_how_to_mend_that(index_at, fill, paint, caplog, monkeypatch):
    monkeypatch.setattr(search, "_SMALL", 0)
    index_at("shop", sieve_from=4).add(fill("a", range(6)))
    other = index_at("shop", "method.invariant=3d", sieve_from=4)
    assert other.query(paint(2)).hits[0].label == "02"
    assert "objrec index" in caplog.text and "method=mns method.invariant=3d" in caplog.text
    other.add()
    assert len(read_manifest(other.path).sieves) == 2


def test_an_iterator_of_queries_is_read_only_a_little_ahead(index, fill, paint, monkeypatch):
    monkeypatch.setattr("objrec_gpu.engine.querying._ROUND", 4)
    index.add(fill("a", range(3)))
    drawn = []
    results = index.query_many(drawn.append(number) or paint(number % 3) for number in range(9))
    assert next(results).query == "<image 0>" and len(drawn) == 4
    assert [(one.query, one.hits[0].label) for one in results] == [(f"<image {i}>", f"0{i % 3}") for i in range(1, 9)]

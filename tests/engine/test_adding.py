"""What gets into an index, and under which label."""

import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from objrec_gpu import Index, UsageError
from objrec_gpu.store.skipped import read_skipped

SHOP = ("shop/loose.png", "shop/tea/front.png", "shop/tea/old/back.png")


@pytest.fixture
def shop(save):
    for seed, path in enumerate(SHOP):
        save(Path(path), seed)


def test_the_documented_example_finds_the_object(shop, paint):
    Index.create("shop.objrec").add("shop/")
    result = Index.open("shop.objrec").query(paint(1, (150, 200)), top=2)
    assert result.match and result.error is None
    assert [(hit.label, hit.match) for hit in result.hits] == [("tea", True), (result.hits[1].label, False)]
    assert result.hits[0].path == os.path.realpath(SHOP[1])


def test_create_refuses_an_index_and_open_refuses_anything_else(index, paint):
    index.add(paint(0))
    with pytest.raises(UsageError, match="already"):
        Index.create(index.path)
    with pytest.raises(UsageError, match="does not exist"):
        Index.open("absent")
    with pytest.raises(UsageError, match="colour is not a setting"):
        Index.open(index.path, colour=1)


@pytest.mark.parametrize(
    ("named", "options", "expected"),
    [
        ("shop", {}, ["loose", "tea", "old"]),
        (SHOP, {}, ["loose", "tea", "old"]),
        (["shop", "shop/tea"], {}, ["loose", "front", "old"]),
        ("shop", {"labels": "stem"}, ["loose", "front", "back"]),
        ("shop", {"labels": "folder"}, ["shop", "tea", "old"]),
        ("shop", {"labels": "sheet.csv"}, ["loose", "thé, vert", "old"]),
        ("shop", {"label": "all"}, ["all", "all", "all"]),
        ([SHOP[0], "shop/tea"], {"label": ["a", "b"]}, ["a", "b", "b"]),
    ],
)
def test_labels_follow_the_rule(index, shop, labels, named, options, expected):
    Path("sheet.csv").write_text('path,label\ntea/front.png,"thé, vert"\n', "utf-8")
    index.add(named, **options)
    assert labels(index) == dict(zip(SHOP, expected, strict=True))


def test_a_new_rule_relabels_without_extraction_and_is_remembered(index, shop, save, labels, decoded):
    index.add("shop")
    decoded.clear()
    index.add("shop", labels="stem")
    save(Path("shop/tea/side.png"), 5)
    index.add("shop")
    assert sorted(labels(index).values()) == ["back", "front", "loose", "side"]
    assert decoded == ["side.png"]


def test_the_callers_label_survives_a_sync_and_an_edit(index, shop, save, labels):
    index.add(SHOP[1], label="mine")
    index.add("shop")
    save(Path(SHOP[1]), 9, (80, 80))
    assert index.add("shop").updated == 1
    assert labels(index)[SHOP[1]] == "mine"


def test_an_edited_sheet_relabels_even_one_of_its_folders(index, fill, labels):
    fill("a", [0]), fill("b", [1])
    Path("sheet.csv").write_text("path,label\n00.png,x\n01.png,y\n")
    index.add(["a", "b"], labels="sheet.csv")
    Path("sheet.csv").write_text("path,label\n00.png,z\n01.png,y\n")
    index.add("a")
    assert labels(index) == {"a/00.png": "z", "b/01.png": "y"}


@pytest.mark.parametrize(
    ("images", "options", "complaint"),
    [
        ("absent", {}, "no such file"),
        (["shop", "absent"], {}, "no such file"),
        ("empty", {}, "Found no image"),
        ("broken", {}, "no usable image.*x.jpg"),
        ("shop", {"label": ["a", "b"]}, "1 images and 2 labels"),
        ("shop", {"labels": ["a"]}, "as label="),
        ("shop", {"labels": "stems"}, "neither"),
    ],
)
def test_a_wrong_call_leaves_no_index_behind(index, shop, images, options, complaint):
    Path("empty").mkdir(), Path("broken").mkdir(), Path("broken/x.jpg").touch()
    with pytest.raises(UsageError, match=complaint):
        index.add(images, **options)
    assert not index.path.exists()


def test_every_file_is_an_image_of_its_own_whatever_its_name(index, save, paint):
    names = ["a/1.jpg", "b/1.jpg", "a/1.png", "2.JPG", "[2024]/x.png", "new\nline.png", os.fsdecode(b"caf\xe9.png")]
    paths = [save(Path("[ab]*", name), seed) for seed, name in enumerate(names)]
    save(Path("a-decoy/1.png"), 99)
    assert index.add("[ab]*").added == len(index) == len(names)
    found = [result.hits[0].path for result in index.query_many(map(paint, range(len(names))))]
    assert found == list(map(os.path.realpath, paths))
    assert index.add("[ab]*").unchanged == len(names)


def test_one_file_named_in_several_ways_is_indexed_once(index, fill):
    fill("a", [0])
    os.symlink("a", "link")
    index.add(["a", "./a/", "link", "link/00.png"])
    assert index.add(os.path.abspath("a/../a/00.png")).unchanged == len(index) == 1


def test_litter_outputs_and_the_index_itself_are_not_indexed(index_at, fill, save, paint, labels):
    fill("a", [0])
    for litter in ("._x.jpg", "@eaDir/x.jpg", "outputs/run/plot.png"):
        save(Path("a", litter), 1)
    Path("a/outputs/run/.hydra").mkdir()
    os.symlink(".", "a/loop"), os.symlink("nowhere", "a/dead.jpg"), os.mkfifo("a/pipe.jpg")
    index = index_at("a/inside")
    index.add(paint(2), label="upload")
    assert index.add("a").added == 1
    assert sorted(labels(index).values()) == ["00", "upload"]


def test_bad_files_are_skipped_even_a_whole_batch_and_the_rest_keep_their_features(index_at, fill, paint):
    paths = fill("a", range(7))
    for path in (paths[0], paths[1], paths[4]):
        path.write_bytes(path.read_bytes()[:60])
    index = index_at("shop", batch_size=2)
    summary = index.add("a")
    assert (summary.added, len(summary.skipped), index.info()["skipped"]) == (4, 3, 3)
    assert [index.query(paint(seed)).hits[0].label for seed in (2, 3, 5, 6)] == ["02", "03", "05", "06"]

    fill("a", [0]), fill("b", [9]), paths[1].unlink()
    index.add("b")
    assert index.info()["skipped"] == 3
    index.add("a")
    assert list(read_skipped(index.path)) == [os.path.realpath(paths[4])]


def test_an_image_without_features_is_indexed_and_matches_nothing(index, paint):
    assert index.add([np.full((50, 50, 3), 128, np.uint8), np.zeros((1, 1, 3), np.uint8)]).added == 2
    result = index.query(paint(0))
    assert not result.match and all(hit.score == 0 for hit in result.hits)


def _as_file(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        Image.fromarray,
        _as_file,
        lambda pixels: torch.from_numpy(pixels).permute(2, 0, 1),
        lambda pixels: torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255,
    ],
    ids=["array", "PIL", "bytes", "tensor", "float batch"],
)
def test_a_picture_in_memory_is_as_good_as_its_file(index, fill, paint, convert):
    fill("a", [0, 1])
    index.add(["a"])
    index.add(convert(paint(1)), label="memory")
    first, second, _ = index.query(convert(paint(1))).hits
    assert {first.label, second.label} == {"01", "memory"}
    assert first.score == second.score == pytest.approx(1)
    assert index.add(convert(paint(1))).unchanged == 1


def test_a_bad_array_is_skipped_by_position_and_the_labels_stay_in_step(index, paint):
    summary = index.add([paint(0), np.zeros(5), paint(2)], label=["a", "b", "c"])
    assert list(summary.skipped) == ["<image 1>"]
    assert [index.query(paint(seed)).hits[0].label for seed in (0, 2)] == ["a", "c"]


def test_pictures_from_memory_move_with_the_index(index, index_at, paint):
    index.add(paint(0))
    shutil.move(index.path, "elsewhere")
    moved = index_at("elsewhere", "method=histogram")
    assert moved.add().completed == 1
    assert np.array_equal(Image.open(moved.query(paint(0)).hits[0].path), paint(0))


def test_features_depend_on_neither_batch_nor_threads(index_at, save, contents):
    for seed, size in enumerate([(96, 128), (400, 300), (20, 500), (9, 9), (1, 1), (130, 70)]):
        save(Path(f"a/{seed}.png"), seed, size)
    alone, together = index_at("alone", batch_size=1, workers=3), index_at("together", workers=1)
    alone.add("a"), together.add("a")
    assert contents(alone) == contents(together)

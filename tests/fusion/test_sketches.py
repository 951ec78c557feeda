"""`auto` hands a sketch to the shape features."""

import json
import shlex
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from objrec_gpu import Index, UsageError
from objrec_gpu.cli.main import main

SHAPES = {
    "cross": [(2, 0), (4, 0), (4, 2), (6, 2), (6, 4), (4, 4), (4, 6), (2, 6), (2, 4), (0, 4), (0, 2), (2, 2)],
    "wedge": [(0, 0), (6, 3), (0, 5)],
    "hook": [(0, 0), (1.5, 0), (1.5, 4.5), (6, 4.5), (6, 6), (0, 6)],
}


def picture(name, is_filled):
    corners, pixels = [np.int32(np.array(SHAPES[name]) * 35 + 25)], np.full((260, 260, 3), 255, np.uint8)
    return cv2.fillPoly(pixels, corners, (200, 60, 30)) if is_filled else cv2.polylines(pixels, corners, True, 0, 2)


def sketch(name):
    return json.dumps([{"polyline": [*SHAPES[name], SHAPES[name][0]]}]).encode()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in SHAPES:
        for part in ("models", "sketches"):
            Path("set", part, name).mkdir(parents=True)
        Image.fromarray(picture(name, is_filled=True)).save(f"set/models/{name}/photo.png")
        Path(f"set/sketches/{name}/drawn.json").write_bytes(sketch(name))
    return "set"


def test_without_shape_features_the_message_has_the_command_that_adds_them(folder, poster):
    index = Index.create("index", device="cpu")
    index.add(["set/models", poster(0)])
    with pytest.raises(UsageError, match="is a sketch") as refusal:
        index.query(sketch("hook"))
    unusable, drawn, photo = index.query_many([sketch("hook"), picture("hook", is_filled=False), poster(0)])
    assert "method=plastique" in unusable.error and "method=plastique" in drawn.warnings[0]
    assert photo.match and not photo.warnings

    assert main(shlex.split(str(refusal.value).partition("with: ")[2])[1:]) == 0
    queries = [sketch("hook"), poster(0), picture("cross", is_filled=False)]
    hook, photo, cross = index.query_many(queries)
    by_shape = Index.open("index", "plastique", device="cpu").query(queries[0])
    assert hook.hits == by_shape.hits and photo.hits[0].cues
    assert (hook.hits[0].label, cross.hits[0].label) == ("hook", "cross") and "by shape" in cross.warnings[0]

    index.add(poster(1))
    assert index.query(sketch("hook")).hits[0].label == "hook"


def test_a_stored_vector_sketch_finds_itself_without_shape_features(folder):
    index = Index.create("index", device="cpu")
    index.add("set/sketches")
    assert index.query(sketch("hook")).labels == ["hook"]


def test_settings_under_plastique_reach_a_sketch(folder):
    Index.create("index", "plastique", device="cpu").add("set/models")
    Index.open("index", "auto", device="cpu").add()

    def scores(method, *overrides):
        return [hit.score for hit in Index.open("index", method, overrides, device="cpu").query(sketch("hook")).hits]

    assert scores("auto", "method.plastique.criteria=[]") == scores("plastique", "method.criteria=[]") != scores("auto")


def test_a_page_of_text_is_no_drawing(index_of, poster):
    page = np.full((400, 400, 3), 255, np.uint8)
    for row in range(12):
        cv2.putText(page, "a page of many small words", (20, 40 + 28 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 0, 1)
    assert not index_of([poster(0)]).query(page).warnings


def test_a_drawing_that_is_stored_is_found_as_any_picture_is(index_of):
    drawings = [picture(name, is_filled=False) for name in SHAPES]
    result = index_of(drawings).query(drawings[2])
    assert (result.hits[0].label, result.match, result.warnings) == ("2", True, [])


def test_evaluation_routes_sketches_too(folder, capsys):
    for method in ("auto", "plastique"):
        assert main(["eval", folder, "format=jsonl", f"method={method}", f"hydra.run.dir={method}"]) == 0
        line = json.loads(capsys.readouterr().out)
        assert (line["method"], line["kind"], line["rank1"]) == (method, "sketches", 100)
    assert Path("auto/queries.csv").read_text() == Path("plastique/queries.csv").read_text()


def test_deep_fuses_shape_with_its_own_embedding(folder, tiny_model):
    index = Index.create("index", "deep", [f"method.embedding.network.model='{tiny_model}'"], device="cpu")
    index.add("set/models")
    with pytest.raises(UsageError, match=r"objrec index \S+ method=plastique$"):
        index.query(sketch("wedge"))
    Index.open("index", "plastique", device="cpu").add()
    best = index.query(sketch("wedge"), explain=True).hits[0]
    assert best.label == "wedge" and "contours" in best.evidence.summary and "patches" in best.evidence.summary

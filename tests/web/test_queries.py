"""POST /api/query."""

import base64
import io
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from objrec_gpu import Index
from objrec_gpu.web import schemas
from objrec_gpu.web.batching import Batcher


def opened(picture):
    return Image.open(io.BytesIO(base64.b64decode(picture["url"].removeprefix("data:image/jpeg;base64,"))))


def test_the_answer_is_that_of_python_with_ids(ask, ids, index, picture):
    answer = ask(picture(1), "café 1.png", top=3).json()
    assert schemas.Result.model_validate(answer).hits[0].label == "rice"
    assert [hit.pop("id") for hit in answer["hits"]] == [ids()[hit["label"]] for hit in answer["hits"]]
    assert answer == index.query(picture(1), top=3).to_json() | {"query": "café 1.png", "lacks": None}


def test_a_box_or_a_mask_chooses_the_object(ask, client, shelf, encoded):
    def labels(response):
        return {hit["label"] for hit in response.json()["hits"]}

    assert labels(ask(shelf, top="matches")) == {"tea", "rice"}
    assert labels(ask(shelf, top="matches", box="[20, 20, 300, 260]")) == {"tea"}
    assert labels(ask(shelf, top="matches", box="340,20,620,260")) == {"rice"}
    files = {"image": shelf, "mask": encoded(np.tile(np.arange(640) > 320, (280, 1)))}
    assert labels(client.post("/api/query", files=files, data={"top": "matches"})) == {"rice"}


@pytest.mark.parametrize(
    ("method", "stages"),
    [
        ("auto", ["keypoints", "colour pairs", "colours"]),
        ("keypoints", ["keypoints"]),
        ("mns", ["colour pairs"]),
        ("histogram", ["colours"]),
        ("arg", ["regions"]),
        ("plastique", ["edges", "lines and arcs", "outline", "parts", "templates", "primitives", "graph"]),
    ],
)
def test_every_method_shows_its_stages(ask, index, picture, encoded, method, stages):
    Index.open(index.path, method, device="cpu").add()
    answer = ask(picture(0), method=method, explain=True, top=100).json()
    schemas.Result.model_validate(answer)
    best = answer["hits"][0]
    for side in (answer, best):
        assert [stage["name"] for stage in side["stages"]] == stages
        assert all(np.std(opened(stage["picture"])) > 5 for stage in side["stages"])
    assert best["evidence"]["summary"] and (best["evidence"]["correspondences"] or method == "plastique")
    for size in [(1, 1), (3, 2000), (90, 90)]:
        blank = ask(encoded(np.zeros((*size, 3), np.uint8)), method=method, explain=True)
        assert blank.status_code == 200 and blank.json()["error"] and not blank.json()["hits"]


def test_criteria_hold_for_one_request_alone(ask, index, picture):
    Index.open(index.path, "plastique", device="cpu").add()
    scores = {}
    for criteria in ["[]", "[1,2,3,4]", None]:
        own = Index.open(index.path, "plastique", [f"method.criteria={criteria}"] * bool(criteria), device="cpu")
        scores[criteria] = [
            hit["score"] for hit in ask(picture(0), method="plastique", criteria=criteria).json()["hits"]
        ]
        assert scores[criteria] == [hit["score"] for hit in own.query(picture(0)).to_json()["hits"]]
    assert scores["[]"] != scores["[1,2,3,4]"]


def test_a_stored_image_is_a_query_even_when_its_file_has_changed(client, ids, index, save, tmp_path):
    path = save(tmp_path / "oil.png", 9, (240, 320))
    index.add(path)
    answer = client.post("/api/query", data={"id": ids()["oil"]}).json()
    assert (answer["query"], answer["hits"][0]["label"], answer["warnings"]) == (str(path), "oil", [])
    save(path, 0)
    answer = client.post("/api/query", data={"id": ids()["oil"], "box": "0,0,320,240"}).json()
    assert answer["hits"][0]["label"] == "oil" and "thumbnail" in answer["warnings"][0]


def test_what_is_no_picture_and_wrong_fields_are_refused_with_the_cause(ask, client, picture):
    good = picture(0)
    for response, cause in [
        (ask(b"hello", "notes.txt"), "notes.txt: not an image"),
        (ask(b""), "empty file"),
        (ask(good[:200]), "truncated"),
        (client.post("/api/query"), "image"),
        (client.post("/api/query", content=good), "image"),
        (client.post("/api/query", data={"image": "a.png"}), "image"),
        (client.post("/api/query?top=1", files={"image": good}), "top is in the URL"),
        (ask(good, id="0" * 16), "either"),
        (ask(good, tpo=3), "tpo: not a field"),
        (ask(good, top=0), "top"),
        (ask(good, box="1,2,3"), "x0,y0,x1,y1"),
        (ask(good, box="a,b,c,d"), "not a list of numbers"),
        (ask(good, box="900,900,990,990"), "outside"),
        (ask(good, method="${oc.env:HOME}"), "Use one of: arg"),
        (ask(good, criteria="1"), "has no criteria"),
        (ask(good, method="plastique", criteria="7"), "[1,2,3,4]"),
    ]:
        assert response.status_code == 422 and cause in schemas.Problem(**response.json()).error, response.text


def test_queries_that_wait_go_together_and_each_gets_its_own_answer(ask, shelf, picture, monkeypatch):
    queries = [(picture(seed), None) for seed in range(4)] + [(shelf, "20,20,300,260"), (shelf, "340,20,620,260")]
    queries += [(b"no picture", None), (picture(0), "900,900,990,990")]

    def answer(query):
        response = ask(query[0], box=query[1])
        return response.status_code, response.json()

    alone, sizes, all_wait = [*map(answer, queries)], [], threading.Event()
    take, deadline = Batcher._take, time.monotonic() + 60

    def take_once_all_wait(batcher):
        while not all_wait.wait(0.01):
            if len(batcher._waiting) == len(queries) or time.monotonic() > deadline:
                all_wait.set()
        sizes.append(len(batch := take(batcher)))
        return batch

    monkeypatch.setattr(Batcher, "_take", take_once_all_wait)
    with ThreadPoolExecutor(len(queries)) as pool:
        assert [*pool.map(answer, queries)] == alone
    assert max(sizes) == len(queries) // 2 and [status for status, _ in alone] == [200] * 6 + [422] * 2


def test_queries_and_sketches_are_answered_while_another_writer_commits(ask, index, picture, circle, save, tmp_path):
    Index.open(index.path, "plastique", device="cpu").add()
    for seed in range(10, 22):
        save(tmp_path / "more" / f"{seed}.png", seed, (240, 320))
    writer, between = Index.open(index.path, device="cpu", shard_images=2, batch_size=2), set()

    def check(*progress):
        between.add(len(index))
        assert ask(picture(2)).json()["hits"][0]["label"] == "soap"
        assert ask(circle).json()["hits"][0]["label"] == "ball"

    writer.add(tmp_path / "more", progress=check)
    assert len(between) > 3 and ask(picture(21)).json()["hits"][0]["label"] == "21"


def test_a_preview_is_upright_and_has_the_full_size(client, paint):
    photo, file, exif = Image.fromarray(paint(0, (1000, 3000))), io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    photo.save(file, "JPEG", exif=exif)
    preview = client.post("/api/preview", files={"image": file.getvalue()}).json()
    assert (preview["width"], preview["height"]) == (1000, 3000) and opened(preview).size == (427, 1280)

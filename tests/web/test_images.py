"""Browsing, adding and removing images, and adding features."""

import io
import os
import threading
import time

import pytest
from PIL import Image

from objrec_gpu import Index
from objrec_gpu.engine import describing
from objrec_gpu.store.lock import writing
from objrec_gpu.store.manifest import read_manifest
from objrec_gpu.web import schemas


def upload(client, *files, **fields):
    return client.post("/api/images", files=[("image", file) for file in files], data=fields)


def labels(client, **parameters):
    page = schemas.Page(**client.get("/api/images", params=parameters).json())
    return page.total, [image.label for image in page.images]


def finished_job(client):
    while (job := client.get("/api/index").json()["job"])["state"] == "running":
        time.sleep(0.05)
    return job


def test_pages_run_across_segments_and_past_removed_images(client, index, photos, paint):
    index.add([paint(7), paint(8)], label=["Café noir", "rice cake"])
    index.remove(photos / "jam.png")
    everything = ["ball", "crate", "rice", "soap", "tea", "Café noir", "rice cake"]
    assert index.info()["segments"] == 2 and labels(client) == (7, everything)
    assert labels(client, start=4, count=2) == (7, everything[4:6])
    assert labels(client, start=1, count=3, order="newest") == (7, everything[::-1][1:4])
    assert client.get("/api/images?txt=a").status_code == 422
    assert labels(client, start=10**30) == (7, [])
    assert labels(client, text="RICE") == (2, ["rice", "rice cake"])
    assert labels(client, text="rice", start=1) == (2, ["rice cake"])
    assert labels(client, text="cafe\u0301") == (1, ["Café noir"])
    assert labels(client, text="soap.png") == (1, ["soap"])
    assert labels(client, text="jam") == labels(client, text="\0") == (0, [])


def test_an_id_outlasts_compaction_and_is_the_only_way_to_a_picture(client, ids, index, photos):
    before = ids()
    index.remove(photos / "ball.png")
    index.compact()
    assert client.get(f"/api/images/{before['tea']}").json()["path"] == str(photos / "tea.png")
    for size, pixels in [("thumbnail", (160, 120)), ("picture", (320, 240))]:
        assert Image.open(io.BytesIO(client.get(f"/api/images/{before['tea']}/{size}").content)).size == pixels
        assert client.get(f"/api/images/{before['ball']}/{size}").json()["kind"] == "not_found"
        assert client.get(f"/api/images/tea.png/{size}").status_code == 422


def test_a_name_that_is_not_utf8_is_listed_found_and_removed(client, ask, ids, index, save, picture, tmp_path):
    name = os.fsdecode(b"caf\xe9 <b>")
    index.add(path := save(tmp_path / f"{name}.png", 9, (240, 320)))
    assert ask(picture(9)).json()["hits"][0]["path"] == str(path)
    assert client.delete(f"/api/images/{ids()[name]}").json() == {"removed": 1}
    assert name not in ids() and path.exists()


def test_uploads_are_kept_as_they_are_until_they_are_removed(client, ask, index, picture, paint, encoded):
    jpeg = encoded(paint(8, (240, 320)), "JPEG")
    files = ("../../oil.png", picture(7)), ("bad.png", b"nothing"), ("C:\\photos\\salt.jpg", jpeg)
    added = schemas.Added(**upload(client, *files).json())
    oil, bad, salt = added.images
    assert (added.added, oil.label, salt.label, bad.id) == (2, "oil", "salt", None) and "bad.png: not an" in bad.error
    assert {path.read_bytes() for path in (index.path / "pictures").iterdir()} == {picture(7), jpeg}
    assert ask(picture(8)).json()["hits"][0]["id"] == salt.id

    assert [one["label"] for one in upload(client, ("a.jpg", jpeg), ("b.jpg", jpeg)).json()["images"]] == ["salt"] * 2
    again = upload(client, jpeg, label=" =sea salt ").json()
    assert (again["added"], again["unchanged"]) == (0, 1) and labels(client, text="salt") == (1, ["=sea salt"])
    assert client.delete("/api/images", params={"id": [oil.id, "0" * 16]}).status_code == 404 and len(index) == 8
    assert client.delete("/api/images", params={"id": [oil.id, salt.id]}).json() == {"removed": 2}
    assert not ask(picture(8)).json()["match"] and not any((index.path / "pictures").iterdir())


def test_a_box_adds_that_part_alone(client, ids, shelf):
    upload(client, shelf, label="left", box="40,50,280,230")
    image = client.get(f"/api/images/{ids()['left']}").json()
    assert (image["width"], image["height"], image["is_upload"]) == (240, 180, True)


def test_a_refused_upload_changes_nothing(client, index, picture, circle):
    for response in [
        upload(client, b"nothing"),
        upload(client, picture(7), label="a\0b"),
        upload(client, picture(7), label="a" * 201),
        upload(client, picture(7), box="0.1,0.1,0.2,0.2"),
        upload(client, circle, box="0,0,90,90"),
    ]:
        assert response.status_code == 422, response.text
    assert upload(client, ("a", b"?"), ("b", b"?")).json()["error"].count("not an image") == 2
    assert len(index) == 6 and not (index.path / "pictures").exists()


@pytest.mark.parametrize("has_features", [False, True])
def test_an_upload_keeps_every_method_whole_whatever_the_server_is_set_to(serve, index, picture, has_features):
    Index.open(index.path, "arg", device="cpu").add()
    other = Index.open(index.path, overrides=["method.points.count=300"], device="cpu")
    if has_features:
        other.add()
    upload(serve(method=other.settings.method), picture(7), label="oil")
    assert index.info()["methods"] == ["auto", "arg"] and index.query(picture(7)).labels == ["oil"]
    assert read_manifest(index.path).images_without(other.pipeline.feature_sets) == (0 if has_features else 7)


def test_changes_are_refused_while_another_process_writes(client, ask, ids, index, picture):
    with writing(index.path, wait=False):
        for response in [
            upload(client, picture(7)),
            client.delete(f"/api/images/{ids()['tea']}"),
            client.post("/api/features", data={"method": "arg"}),
        ]:
            assert response.status_code == 409 and f"process {os.getpid()}" in response.json()["error"]
        assert ask(picture(0)).json()["match"]


def test_a_sketch_names_the_features_that_it_lacks_and_the_server_adds_them(client, ask, circle):
    refusal = ask(circle)
    assert (refusal.status_code, refusal.json()["lacks"]) == (409, "plastique")
    status = schemas.Status(**client.get("/api/index").json())
    assert {one.name for one in status.methods if not one.missing} == {"auto", "keypoints", "mns", "histogram"}
    assert client.post("/api/features", data={"method": "plastique"}).status_code == 202
    job = schemas.Job(**finished_job(client))
    assert (job.state, job.done, job.total) == ("done", 6, 6)
    assert ask(circle).json()["hits"][0]["label"] == "ball"


def test_a_job_can_be_stopped_and_started_again(client, index, monkeypatch):
    go, read = threading.Event(), describing.read
    monkeypatch.setattr(describing, "read", lambda path: go.wait() and read(path))
    assert client.post("/api/features", data={"method": "arg"}).json()["state"] == "running"
    assert client.post("/api/features", data={"method": "plastique"}).json()["kind"] == "busy"
    assert "are being added" in client.delete(f"/api/images/{'0' * 16}").json()["error"]
    threading.Timer(2, go.set).start()
    assert client.delete("/api/features").json()["job"]["state"] == "cancelled"
    client.post("/api/features", data={"method": "arg"})
    assert finished_job(client)["state"] == "done" and "arg" in index.info()["methods"]


def test_a_job_that_fails_says_why(client, index, save, tmp_path):
    index.add(path := save(tmp_path / "oil.png", 9))
    path.unlink()
    client.post("/api/features", data={"method": "arg"})
    assert f"{path} is needed" in finished_job(client)["error"]


@pytest.mark.parametrize("damage", ["shards", "manifest.json"])
def test_a_damaged_index_is_named_as_the_cause(serve, index, picture, damage):
    for path in index.path.glob("shards/keypoints*"):
        path.unlink()
    client = serve()
    if damage == "manifest.json":
        (index.path / damage).write_text("{")
    response = client.post("/api/query", files={"image": picture(0)})
    assert response.status_code == 500 and str(index.path / damage) in response.json()["error"]
    assert client.get("/api/health").status_code == (200 if damage == "shards" else 503)

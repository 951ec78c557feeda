"""Each command's output and exit code."""

import csv
import io
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from objrec_gpu.store.lock import writing

RICE = "photos/rice.png"
NO_GPU = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a CUDA device")


def _files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_the_demo_recognises_its_objects_and_writes_a_report(objrec):
    results = objrec("demo", "format=jsonl").records
    strangers = [result for result in results if "not-indexed" in result["query"]]
    known = [result for result in results if result not in strangers]
    assert strangers and not any(result["match"] for result in strangers)
    assert known and all(Path(result["query"]).name.startswith(result["hits"][0]["label"]) for result in known)
    (report,) = Path("outputs").rglob("report.html")
    assert known[0]["hits"][0]["label"] in report.read_text("utf-8")


def test_index_reports_on_stderr_and_skipped_files_are_no_failure(objrec, photos):
    Path("photos/empty.jpg").touch()
    code, out, err = objrec("index", "shop", "photos")
    assert (code, out) == (0, "")
    assert all(text in err for text in ("3 added", "3 images with 2 labels", "Skipped 1 file"))
    assert sorted(os.listdir()) == ["photos", "shop"]
    (info,) = objrec("info", "shop", "format=jsonl").records
    assert (info["images"], info["methods"], info["skipped"]) == (3, ["auto"], 1)


def test_index_syncs_prunes_and_keeps_out_what_was_removed(objrec, shop):
    assert objrec("remove", "shop", "photos/tea/back.png")[:2] == (0, "")
    os.unlink(RICE)
    (summary,) = objrec("index", "shop", "photos", "prune=true", "labels=stem", "format=jsonl").records
    assert (summary["images"], summary["dropped"], summary["kept_out"]) == (1, 1, 1)
    assert [hit.label for hit in shop.query("photos/tea/back.png").hits] == ["front"]


def test_index_and_query_default_to_the_method_that_the_index_was_created_with(objrec, photos):
    objrec("index", "shop", RICE, "method=histogram", "method.bins.hues=9")
    (summary,) = objrec("index", "shop", "photos", "format=jsonl").records
    assert (summary["methods"], summary["added"], summary["completed"]) == (["histogram"], 2, 0)
    assert objrec("query", "shop", RICE, "format=jsonl").records[0]["hits"][0]["label"] == "rice"


def test_jsonl_has_one_line_for_each_query_in_path_order(objrec, shop, save):
    save(Path("q/a/known.jpg"), 2), save(Path("q/a-b/stranger.jpg"), 99), Path("q/empty.jpg").touch()
    Image.fromarray(np.zeros((50, 50, 3), np.uint8)).save("q/flat.png")
    known, stranger, *unusable = objrec("query", "shop", "q/flat.png", "q", "format=jsonl", "top=2").records
    assert (known["query"], known["match"], known["error"]) == ("q/a/known.jpg", True, None)
    best, other = known["hits"]
    assert (best["path"], best["label"], best["match"]) == (os.path.realpath(RICE), "rice", True)
    assert best["score"] > other["score"] and best["confidence"] > 0.5 > other["confidence"]
    assert best["instances"][0].keys() == {"in_query", "in_image"} and isinstance(other["instances"], list)
    assert (stranger["match"], stranger["error"], len(stranger["hits"])) == (False, None, 2)
    assert [(result["query"], bool(result["error"]), result["hits"]) for result in unusable] == [
        ("q/empty.jpg", True, []),
        ("q/flat.png", True, []),
    ]


def test_the_table_says_what_matched_and_no_match_is_no_error(objrec, shop, save):
    code, out, _ = objrec("query", "shop", RICE, save(Path("stranger.png"), 99), "top=matches")
    assert code == 0 and f"{RICE} -> rice" in out and "stranger.png -> no match" in out
    assert "tea" not in out


def test_csv_and_a_report_come_from_one_call(objrec, shop):
    _, out, err = objrec("query", "shop", RICE, "format=csv", "group=label", "box=[0,0,100,90]", "report=out/r.html")
    assert [(row["rank"], row["label"]) for row in csv.DictReader(io.StringIO(out))] == [("1", "rice"), ("2", "tea")]
    assert "out/r.html" in err and "rice" in Path("out/r.html").read_text("utf-8")


@pytest.mark.parametrize("format", ["table", "csv"])
def test_info_prints_the_counts(objrec, shop, format):
    out = objrec("info", "shop", f"format={format}").out
    rows = csv.reader(io.StringIO(out))
    info = dict(zip(*rows, strict=True)) if format == "csv" else dict(line.split(None, 1) for line in out.splitlines())
    assert (info["images"], info["labels"], info["methods"]) == ("3", "2", "mns")


@pytest.mark.parametrize(
    ("call", "code", "complaint"),
    [
        ("index", 2, "Expected: objrec index"),
        ("index new", 2, "does not exist"),
        ("index new absent", 2, "no such file"),
        ("index new empty.jpg", 2, "no usable image"),
        ("index photos shop", 2, "not an objrec index"),
        (f"index {RICE} photos", 2, "The index comes first"),
        ("index new photos devcie=cpu", 2, "Did you mean device"),
        pytest.param("index new photos device=cuda", 2, "device=cpu", marks=NO_GPU),
        ("index new photos device=cuda:99", 2, "device=cpu"),
        ("index new photos --prune", 2, "not an option"),
        ("index new photos box=[0,0,1,1]", 2, "setting of query"),
        ("query shop", 2, "Expected: objrec query"),
        (f"query photos {RICE}", 2, "not an objrec index"),
        ("query shop absent.jpg", 2, "no such file"),
        ("query shop empty.jpg", 1, "empty file"),
        (f"query shop {RICE} box=[500,500,600,600]", 2, "outside"),
        (f"query shop {RICE} box=[500,500,600,600] format=csv", 2, "outside"),
        (f"query shop {RICE} method.signature.side=99", 2, "objrec index .*method.signature.side=99"),
        (f"query shop {RICE} report={RICE}", 2, "not a web page"),
        ("remove shop absent.jpg", 2, "Nothing was removed"),
        ("info shop -m", 2, "-m works with"),
    ],
)
def test_a_refusal_is_one_line_on_stderr_and_changes_nothing(objrec, shop, call, code, complaint):
    Path("empty.jpg").touch()
    before = _files()
    outcome = objrec(*call.split())
    assert outcome[:2] == (code, "")
    assert re.fullmatch(f"error: .*{complaint}.*", outcome.err.splitlines()[-1])
    assert _files() == before


@pytest.mark.parametrize(("call", "code"), [("--help", 0), ("query shop -h", 0), ("", 2), ("search", 2)])
def test_help_goes_to_stdout_only_when_it_is_asked_for(objrec, call, code):
    outcome = objrec(*call.split())
    assert outcome.code == code
    assert ("objrec query INDEX" in outcome.out, "objrec query INDEX" in outcome.err) == (not code, bool(code))


def test_a_second_writer_is_refused_while_queries_go_on(objrec, shop):
    with writing(shop.path, wait=False):
        code, _, err = objrec("index", "shop", "photos")
        assert code == 1 and f"process {os.getpid()}" in err
        assert objrec("query", "shop", RICE).code == 0


def test_the_command_that_an_error_names_rebuilds_lost_shards(objrec, shop):
    before = shop.query(RICE)
    shutil.rmtree("shop/shards")
    code, _, err = objrec("query", "shop", RICE)
    assert code == 1
    assert objrec(*shlex.split(err.partition("Rebuild it with: objrec")[2])).code == 0
    assert shop.query(RICE) == before


def test_check_names_a_damaged_shard_and_compact_frees_space(objrec, shop):
    assert "Every shard is sound" in objrec("check", "shop").err
    (shard,) = Path("shop/shards").glob("mns*")
    shard.write_bytes(shard.read_bytes()[:-1])
    assert "objrec check" in objrec("query", "shop", "photos/rice.png").err
    repaired = objrec("check", "shop")
    assert repaired.code == 0 and shard.name in repaired.err and "Replaced 1 damaged shard" in repaired.err
    objrec("remove", "shop", "photos/rice.png")
    before = shop.info()["feature_bytes"]
    assert objrec("compact", "shop").code == 0 and shop.info()["feature_bytes"] < before


def test_a_list_of_queries_gives_an_error_line_for_a_missing_file(objrec, shop):
    Path("queries.txt").write_text("photos/rice.png\nphotos/gone.png\n")
    records = objrec("query", "shop", "queries.txt", "format=jsonl").records
    assert [(one["query"], one["match"]) for one in records] == [("photos/gone.png", False), ("photos/rice.png", True)]
    assert "No such file" in records[0]["error"]

"""`objrec eval` measures what `objrec query` returns, and leaves a run that can be read and repeated."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from objrec_gpu.engine.exhaustive import Exhaustive
from objrec_gpu.evaluation.fingerprints import versions


def figures_of(results, leave_out=False):
    """Rank-1, top-3 and mAP from whole rankings, in which a query's label is its folder."""
    rows = []
    for result in results:
        query = Path(result["query"])
        hits = [hit for hit in result["hits"] if not (leave_out and Path(hit["path"]) == query)]
        ranks = [rank for rank, hit in enumerate(hits, start=1) if hit["label"] == query.parent.name]
        rows.append(
            [ranks[0] == 1, ranks[0] <= 3, np.mean([found / rank for found, rank in enumerate(ranks, start=1)])]
        )
    return pytest.approx((100 * np.mean(rows, 0)).tolist(), abs=0.006)  # eval rounds to two places


def table(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("method", ["mns", "histogram"])
def test_eval_agrees_with_figures_computed_from_query(objrec, shop, method):
    (line,), _ = objrec("eval", shop, f"method={method}", "shard_images=4", "batch_size=2")
    objrec("index", "index", shop / "models", f"method={method}")
    results, _ = objrec("query", "index", shop / "queries", "top=99")
    assert line["kind"] == "queries" and 0 < line["rank1"] < 100
    assert [line["rank1"], line["top3"], line["map"]] == figures_of(results)
    accepted = [one["match"] and one["hits"][0]["label"] == Path(one["query"]).parent.name for one in results]
    assert line["true_accepts"] == pytest.approx(100 * np.mean(accepted), abs=0.006)


def test_retrieval_is_measured_with_the_query_left_in_and_left_out(objrec, shop, tmp_path):
    shutil.copytree(shop / "queries", "set/images")
    shutil.copytree(shop / "models", "set/sketches")
    (images, sketches), _ = objrec("eval", "set", "experiment=precision_recall", "hydra.run.dir=run")
    objrec("index", "index", "set/images")
    results, _ = objrec("query", "index", (tmp_path / "set/images").resolve(), "top=99")
    assert [images[name] for name in ("rank1", "top3", "map")] == figures_of(results)
    assert [images[f"{name}_left_out"] for name in ("rank1", "top3", "map")] == figures_of(results, leave_out=True)
    assert images["rank1"] == 100 > images["rank1_left_out"]
    assert sketches["kind"] == "sketches" and "map_left_out" not in sketches
    assert len(table("run/images_precision_recall_by_label.csv")) == 8 * 10


def test_the_open_set_counts_matches_for_withheld_objects_as_false(objrec, shop):
    (line,), _ = objrec("eval", shop, "experiment=open_set", "hydra.run.dir=run")
    kept = {row["label"] for row in table("run/queries.csv") if row["withheld"] == "false"}
    objrec("index", "index", *(shop / "models" / label for label in kept))
    results, _ = objrec("query", "index", *(path for path in (shop / "queries").iterdir() if path.name not in kept))
    assert (line["stored"], line["queries"], line["strangers"]) == (8, 12, 12)
    assert 0 < line["false_accepts"] == pytest.approx(100 * np.mean([one["match"] for one in results]), abs=0.006)


@pytest.mark.parametrize("method", ["mns", "histogram"])
def test_localisation_is_scored_against_the_polygon(objrec, paint, save, method):
    save(Path("model.png"), 1)
    scene = np.zeros((240, 320, 3), np.uint8)
    scene[20:116, 30:158] = paint(1)
    for name in ("right", "wrong"):
        Image.fromarray(scene).save(f"{name}.png")
    Path("set.csv").write_text(
        "path;label;role;polygon\nmodel.png;a;model;\nright.png;a;query;30,20 158,20 158,116 30,116\n"
        "wrong.png;a;query;200,150 300,150 300,220\n"
    )
    (line,), _ = objrec("eval", "set.csv", "experiment=localisation", f"method={method}", "hydra.run.dir=run")
    right, wrong = (float(row["overlap"]) for row in table("run/queries.csv"))
    assert right > 0.7 and wrong == 0 and line["located"] == 50


def test_unusable_queries_count_as_misses(objrec, shop):
    (before,), _ = objrec("eval", shop)
    shutil.copytree(shop, "set")
    Path("set/queries/thing0/broken.png").write_bytes(b"no image")
    Image.new("RGB", (64, 64), "red").save("set/queries/thing0/blank.png")
    (after,), _ = objrec("eval", "set", "hydra.run.dir=run")
    assert (after["queries"], after["unusable"]) == (26, 2)
    assert after["rank1"] == pytest.approx(before["rank1"] * 24 / 26, abs=0.01)
    assert sum(bool(row["error"]) for row in table("run/queries.csv")) == 2


def test_a_run_leaves_its_figures_plots_and_failures_with_names_as_text(objrec, shop):
    shutil.copytree(shop, "set")
    for role in ("models", "queries"):
        Path("set", role, "thing0").rename(Path("set", role, "=<b>$\\frac$"))
    (line,), _ = objrec("eval", "set", "hydra.run.dir=run", "plots=pdf")
    assert json.loads(Path("run/metrics.json").read_text())["queries"]["figures"] == line
    assert float(table("run/metrics.csv")[0]["map"]) == line["map"]
    assert table("run/queries.csv")[0]["label"] == "'=<b>$\\frac$"
    assert Image.open("run/queries_precision_recall_by_label.png").width and Path("run/queries_ranks.pdf").exists()
    page = Path("run/report.html").read_text("utf-8")
    assert all(text in page for text in ("Most confused pairs", "Worst failures", "image/png", "image/jpeg"))
    assert "=&lt;b&gt;" in page and "=<b>" not in page


def test_warnings_about_the_data_stay_with_the_run(objrec, shop):
    shutil.copytree(shop, "set")
    Path("set/models/thing0/broken.png").write_bytes(b"no image")
    Path("set/queries/thing1").rename("set/queries/stray")
    for folder, more in {"first": [], "reused": [], "same_features": ["experiment.seed=1"]}.items():
        _, messages = objrec("eval", "set", "method=histogram", f"hydra.run.dir={folder}", *more)
        assert ("Reusing" in messages) == (folder == "reused")
        for text in (messages, *(Path(folder, name).read_text("utf-8") for name in ("metrics.json", "report.html"))):
            assert text.count("broken.png is left out") == text.count("stray have no stored image") == 1


def test_a_failure_shows_the_true_object_even_if_it_was_not_returned(objrec, shop, monkeypatch):
    rank = Exhaustive.rank

    def without_thing0(self, *arguments):
        scored = rank(self, *arguments)
        scored.scores[["thing0" in path for path in self.paths]] = -np.inf
        return scored

    monkeypatch.setattr(Exhaustive, "rank", without_thing0)
    objrec("eval", shop, "method=histogram", "hydra.run.dir=run")
    card = Path("run/report.html").read_text("utf-8").split("thing0 was not found")[1].split("</section>")[0]
    assert re.search(r'title="[^"]*models.thing0[^"]*">\s*<svg class="picture"', card)


def test_the_recorded_command_repeats_the_run(objrec, shop):
    objrec("eval", shop, "experiment=open_set", "experiment.seed=3", "method.invariant=4d", "hydra.run.dir=first")
    record = json.loads(Path("first/run.json").read_text())
    objrec(*shlex.split(record["command"])[1:], "cache=false", "hydra.run.dir=second")
    assert table("first/queries.csv") == table("second/queries.csv")
    assert "dataset.faces" not in record["command"]
    assert record["versions"] == versions() and "invariant: 4d" in Path("first/.hydra/config.yaml").read_text()


@pytest.mark.parametrize(
    "arguments", [["nowhere"], [], ["experiment=none"], ["objective=speed"], ["experiment.witheld=0.5"], ["top=3"]]
)
def test_a_wrong_call_is_refused_before_any_work(objrec, shop, arguments):
    objrec("eval", *([shop] if "=" in "".join(arguments) else []), *arguments, code=2)
    assert not list(Path().rglob("*.*5"))


@pytest.mark.parametrize(("name", "least"), [("coil", 94), ("household", 96), ("swain", 96.6)])
def test_mns_recognises_real_objects(objrec, data, name, least):
    (line,), _ = objrec("eval", data / name, "method=mns")
    assert line["rank1"] >= least and line.get("rank1_beyond_60", 100) >= 85

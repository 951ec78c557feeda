"""Sweeps extract once, reuse what is unchanged, survive failures and end in one table."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from omegaconf import OmegaConf

from objrec_gpu.cli.main import main
from objrec_gpu.engine.sources import list_folder
from objrec_gpu.evaluation import features, run
from objrec_gpu.evaluation.comparison import Finished, compare
from objrec_gpu.evaluation.figures import Findings


def ranked(name="sweep.csv"):
    with Path("sweep", name).open(newline="") as file:
        return list(csv.DictReader(file))


def finished(number, overrides, **figures):
    about = {"set": "", "method": "mns", "experiment": "recognition", "map": 0}
    return Finished(number, overrides, Path(), {"images": Findings(about | figures)}, None)


def test_a_grid_extracts_once_for_each_extraction_setting_and_is_ranked(objrec, shop):
    grid = "method.signature.radius=20,40", "-m", "method.max_distance=5,0.3"
    lines, messages = objrec("eval", shop, *grid, "objective=map", "hydra.sweep.dir=sweep")
    assert messages.count("Extracting") == 2 * 2  # models and queries
    assert lines[1]["overrides"].startswith("method.signature.radius=20 method.max_distance=0.3")
    maps = [line["map"] for line in lines]
    assert len(set(maps)) > 1 and [float(row["map"]) for row in ranked()] == sorted(maps, reverse=True)
    assert all(f"{value:.2f}" in messages for value in maps)
    assert Path("sweep/queries_ranking.png").exists() and Path("sweep/queries_method.max_distance.png").exists()
    assert len(list(Path("sweep").glob("*/report.html"))) == 4
    columns = [f"map: signature.radius={radius}" for radius in (20, 40)]
    rows = ranked("queries_method.max_distance.csv")
    assert [float(row[column]) for column in columns for row in reversed(rows)] == maps


def test_a_job_is_reused_only_while_config_data_and_code_are_unchanged(objrec, shop, save, monkeypatch):
    shutil.copytree(shop, "set")

    def reused(*more):
        lines, messages = objrec("eval", "set", "-m", "method=histogram", *more)
        assert len(lines) == 1
        return "Reusing" in messages, "Extracting" in messages

    assert [reused(), reused(), reused("experiment.seed=1")] == [(False, True), (True, False), (False, False)]
    assert reused("plots=pdf", "hydra.sweep.dir=sweep") == (True, False)
    assert all(b"/Type3" not in Path("sweep", job, "queries_ranks.pdf").read_bytes() for job in (".", "0"))
    reused("hydra.sweep.dir=sweep")
    assert not list(Path("sweep").rglob("*.pdf"))  # which could be those of other settings
    query = Path("set/queries/thing0/120.png")
    before = query.stat()
    save(query, 5)
    os.utime(query, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [reused(), reused(), reused("cache=false")] == [(False, True), (True, False), (False, True)]
    for module in (run, features):
        monkeypatch.setattr(module, "versions", lambda: {"code": "edited"})
    assert reused() == (False, True)


def test_a_failing_job_is_listed_and_stops_no_other(objrec, shop):
    lines, messages = objrec("eval", shop, "-m", "method.falloff=1,-5,2", "hydra.sweep.dir=sweep", code=1)
    *done, failed = ranked()
    assert len(lines) == len(done) == 2 and not any(row["error"] for row in done)
    assert (failed["job"], failed["place"]) == ("1", "") and "falloff=-5" in failed["error"]
    assert failed["error"] in Path("sweep/report.html").read_text("utf-8")
    assert "Job 1 (method.falloff=-5" in messages and "1 of 3 jobs failed" in messages


@pytest.mark.parametrize(("objective", "order"), [(None, "210"), ("rank1", "021")])
def test_stored_queries_rank_jobs_left_out_and_ties_go_to_the_higher_map(tmp_path, objective, order):
    jobs = []
    for number, (rank1, precision) in enumerate([(50, 90), (75, 60), (75, 70)]):
        jobs.append(finished(number, {}, rank1=100, map=99 - number, rank1_left_out=rank1, map_left_out=precision))
    header, *rows = compare(jobs, objective, tmp_path, "png")
    assert "".join(row[1] for row in rows) == order and {"rank1_left_out", "map_left_out"} <= set(header)


def test_jobs_are_ranked_within_their_data_set_and_tabled_across_sets():
    rates = {("easy", "0.5"): 90, ("easy", "0.30000000000000004"): 95, ("hard", "0.5"): 20}
    jobs = [
        finished(number, {"dataset.path": name, "method.depth": depth}, rank1=rate)
        for number, ((name, depth), rate) in enumerate(rates.items())
    ]
    Path("sweep").mkdir()
    _, *rows = compare(jobs, None, Path("sweep"), "png")
    assert [" ".join([row[0], *row[3:5]]) for row in rows] == ["1 easy 0.3", "2 easy 0.5", "1 hard 0.5"]
    assert ranked("images_dataset.path.csv") == [
        {"dataset.path": "easy", "rank1: depth=0.5": "90", "rank1: depth=0.3": "95"},
        {"dataset.path": "hard", "rank1: depth=0.5": "20", "rank1: depth=0.3": ""},
    ]


def test_curves_are_tabled_side_by_side(objrec, shop):
    for role, angles in {"models": {"front": 0}, "queries": {"120": 10, "30": 350}}.items():
        for number in range(3):
            (folder := Path("set", role, f"thing{number}")).mkdir(parents=True)
            for view, angle in angles.items():
                shutil.copy(shop / role / folder.name / f"{view}.png", folder / f"obj{number}__{angle}.png")
    objrec("eval", "set", "-m", "method=mns,histogram", "hydra.sweep.dir=sweep")
    rows = ranked("queries_angles.csv")
    assert [float(row["angle"]) for row in rows] == [-10, 10] and ranked("queries_ranks.csv")
    for job, method in enumerate(["mns", "histogram"]):
        own = ranked(f"{job}/queries_angles.csv")
        for rate in ("rank1", "top3"):
            assert [row[f"{rate}: method={method}"] for row in rows] == [row[rate] for row in own]


@pytest.mark.parametrize(
    "arguments",
    [
        ["method=arg", "experiment=invariants"],
        ["-m", "method=mns,arg", "method.max_distance=0.2"],
        ["method=arg", "method.graph.radius=9"],
    ],
)
def test_a_setting_that_a_method_lacks_is_refused_in_its_name(objrec, shop, arguments):
    _, messages = objrec("eval", shop, *arguments, code=2)
    assert "is not a setting of the method arg." in messages and "Did you mean" not in messages


def test_several_sets_are_a_sweep_with_one_csv_header(shop, capsys):
    shutil.copytree(shop / "queries", "a,b (2)/images")
    assert main(["eval", str(shop), "a,b (2)", "method=histogram", "format=csv"]) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert [(row["set"], row["kind"]) for row in rows] == [(shop.name, "queries"), ("a,b (2)", "images")]


def test_the_invariants_experiment_sweeps_by_itself(objrec, save):
    save(Path("a.png"), 1), save(Path("b.png"), 1, (60, 80))
    Path("set.csv").write_text("path,label,role,lighting\na.png,x,model,A\nb.png,x,query,B\na.png,x,query,A\n")
    lines, _ = objrec("eval", "set.csv", "experiment=invariants", "hydra.sweep.dir=sweep")
    assert {row["method.invariant"] for row in ranked()} == {"soft", "6d", "5d", "4d", "3d", "2d"}
    assert [line["queries"] for line in lines] == [1] * 6


def test_parallel_jobs_extract_once_and_equal_serial_ones(objrec, shop):
    grid = [str(shop), "method=mns", "-m", "method.invariant=6d,5d,2d"]
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "format=jsonl"]
    done = subprocess.run(
        [sys.executable, "-m", "objrec_gpu", "eval", *grid, *launcher], capture_output=True, text=True
    )
    assert done.returncode == 0 and done.stderr.count("Extracting") == 2, done.stderr
    serial, _ = objrec("eval", *grid, "cache_dir=other")
    assert [json.loads(line)["map"] for line in done.stdout.splitlines()] == [line["map"] for line in serial]


OPTUNA = "hydra/sweeper=optuna", "hydra.sweeper.n_jobs=1", "hydra.sweeper.sampler.seed=1", "hydra.sweep.dir=sweep"


def test_optuna_maximises_the_objective(objrec, shop):
    search = "method.max_distance=tag(log,interval(0.01,5))", "hydra.sweeper.n_trials=4", "objective=map"
    lines, _ = objrec("eval", shop, "-m", *search, *OPTUNA)
    best = OmegaConf.load("sweep/optimization_results.yaml")
    assert best.best_value == max(line["map"] for line in lines) > min(line["map"] for line in lines)
    assert best.best_params["method.max_distance"] == pytest.approx(float(ranked()[0]["method.max_distance"]))
    assert not list_folder(".").files  # its plots are not taken for photos


def test_optuna_does_not_choose_among_data_sets(objrec, shop):
    assert "one SET" in objrec("eval", shop, shop / "queries", *OPTUNA, code=2)[1]


def test_optuna_is_fed_the_left_out_figure_where_queries_are_stored(objrec, shop):
    search = "method.max_distance=interval(0.2,0.4)", "hydra.sweeper.n_trials=2"
    lines, _ = objrec("eval", shop / "queries", "-m", *search, *OPTUNA)
    best = OmegaConf.load("sweep/optimization_results.yaml").best_value
    assert best == max(line["rank1_left_out"] for line in lines) < lines[0]["rank1"]


def test_an_optuna_sweep_without_a_success_lists_its_failures(objrec, shop):
    _, messages = objrec(
        "eval", shop, "-m", "method.falloff=interval(-2,-1)", "hydra.sweeper.n_trials=2", *OPTUNA, code=1
    )
    assert "2 of 2 jobs failed" in messages
    assert [bool(row["error"]) for row in ranked()] == [True, True]
    assert "Failed jobs" in Path("sweep/report.html").read_text("utf-8")

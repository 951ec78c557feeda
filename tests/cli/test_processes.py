"""What only a process of its own can show: signals, a full disk, imports and launchers."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from objrec_gpu import Index
from objrec_gpu.store.manifest import read_manifest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

# Stops for good in the middle of the third commit, with its shards written and its manifest not yet in place.
STALL = """
import os, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
replace, commits = os.replace, []
def stall(source, target, **options):
    if str(target).endswith("manifest.json"):
        commits.append(target)
        if len(commits) > 3:  # the first one is of the empty index
            os.write(1, b"stalled\\n")
            while True:
                time.sleep(0.01)
    replace(source, target, **options)
os.replace = stall
"""


def _command(prelude, *arguments):
    program = f"{prelude}\nimport runpy\nrunpy.run_module('objrec_gpu', run_name='__main__')"
    return [sys.executable, "-c", program, *arguments]


def _run(prelude, *arguments):
    return subprocess.run(_command(prelude, *arguments), capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(("name", "code"), [("SIGKILL", -9), ("SIGTERM", 143), ("SIGINT", 130)])
def test_a_stopped_run_resumes_and_equals_an_unbroken_one(objrec, save, name, code):
    for seed in range(30):
        save(Path(f"photos/{seed}.png"), seed)
    call = "index", "shop", "photos", "shard_images=2", "batch_size=2", "device=cpu", "format=jsonl"
    with subprocess.Popen(_command(STALL, *call), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "stalled\n"
            process.send_signal(getattr(signal, name))
            err = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert process.returncode == code and "Traceback" not in err

    resumed = Index.open("shop", device="cpu")
    assert len(resumed) == 4 and resumed.query("photos/0.png").match
    assert objrec(*call).records[0]["added"] == 26
    unbroken = Index("unbroken", resumed.settings)
    unbroken.add("photos")
    queries = ["photos/0.png", "photos/11.png", "photos/9.png"]
    assert list(resumed.query_many(queries, top=99)) == list(unbroken.query_many(queries, top=99))
    assert set(os.listdir("shop/shards")) == read_manifest(resumed.path).shards
    assert not list(resumed.path.rglob("*partial"))


def test_a_full_disk_is_a_clear_error_and_leaves_the_index_intact(shop, save):
    for seed in range(10, 30):
        save(Path(f"photos/{seed}.png"), seed)
    before = {path: path.read_bytes() for path in shop.path.rglob("*.*")}
    # The catalogue of these images fits, and their thumbnails do not.
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    full = _run(limit, "index", "shop", "photos", "device=cpu")
    assert full.returncode == 1 and "Traceback" not in full.stderr
    assert "cannot be written" in full.stderr.splitlines()[-1]
    assert {path: path.read_bytes() for path in shop.path.rglob("*.*")} == before
    assert shop.add("photos").added == 20


@pytest.mark.parametrize("call", ["--help", "query --help", "info shop", "remove shop photos/rice.png"])
def test_commands_that_need_no_torch_do_not_import_it(shop, call):
    finished = _run("import sys; sys.modules['torch'] = None", *call.split())
    assert finished.returncode == 0, finished.stderr


def test_a_closed_pipe_ends_the_command_quietly(shop):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        finished = subprocess.run(_command("", "info", "shop"), stdout=pipe, stderr=subprocess.PIPE, timeout=300)
    assert (finished.returncode, finished.stderr) == (1, b"")


def test_parallel_jobs_take_turns_on_one_new_index_and_say_that_they_use_the_cpu(photos, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"
    finished = _run("", "index", "shop", "photos", "-m", "method=mns,histogram", "format=jsonl", *launcher)
    assert finished.returncode == 0, finished.stderr
    assert "using the CPU" in finished.stderr
    assert sorted(json.loads(line)["added"] for line in finished.stdout.splitlines()) == [0, 3]
    assert sorted(Index.open("shop").info()["methods"]) == ["histogram", "mns"]


def test_a_sweep_runs_through_submitit(shop):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    call = "query", "shop", "photos/rice.png", "-m", "top=1,2", "format=jsonl", "device=cpu"
    finished = _run("", *call, "hydra/launcher=submitit_local")
    assert finished.returncode == 0, finished.stderr
    assert [len(json.loads(line)["hits"]) for line in finished.stdout.splitlines()] == [1, 2]

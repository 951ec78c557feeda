"""executor=ray, on a real cluster of two nodes on loopback."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from objrec_gpu import Index, ObjrecError, UsageError
from objrec_gpu.engine.cluster import crew_for, on_loopback
from objrec_gpu.engine.indexing import Indexing
from objrec_gpu.engine.settings import ExecutorConfig

ray = pytest.importorskip("ray")
psutil = pytest.importorskip("psutil")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Ray has clusters only on Linux")


@pytest.fixture(scope="module")
def address():
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 100 << 20, "include_dashboard": False}
    with on_loopback():
        cluster = Cluster()
        cluster.add_node(**node), cluster.add_node(**node)
        yield cluster.address
        ray.shutdown()
        cluster.shutdown()


def _workers():
    def is_worker(process):
        try:
            return process.cmdline()[0].startswith("ray::_Worker")
        except (psutil.Error, IndexError):
            return False

    return list(filter(is_worker, psutil.Process().children(recursive=True)))


def test_a_killed_worker_changes_nothing_in_the_index_or_the_answers(
    address, index_at, fill, contents, monkeypatch, caplog
):
    fill("a", range(90)), Path("a/empty.png").touch()
    settings = {"batch_size": 2, "shard_images": 10, "sieve_from": 20}
    local = index_at("local", **settings)
    spread = index_at("spread", "executor=ray", f"executor.address='{address}'", **settings)
    local.add("a")
    admit, nodes = Indexing._admit, set()

    def fatal(self, entry, *rest):
        if entry.name.endswith("10.png"):
            workers = _workers()
            nodes.update(worker.ppid() for worker in workers)
            for worker in workers:
                worker.send_signal(signal.SIGKILL)
        return admit(self, entry, *rest)

    monkeypatch.setattr(Indexing, "_admit", fatal)
    monkeypatch.setattr("objrec_gpu.engine.workers.Workers.map_in_processes", None)  # no batch may stay here
    summary = spread.add("a")
    assert len(nodes) == 2 and "worker was lost" in caplog.text
    assert (summary.added, list(map(os.path.basename, summary.skipped))) == (90, ["empty.png"])
    assert contents(spread) == contents(local)

    queries = [f"a/{seed:02}.png" for seed in range(9)] + ["a/empty.png"]  # relative, as the workers are elsewhere
    answers = list(spread.query_many(queries))
    monkeypatch.undo(), monkeypatch.chdir(local.path.parent)
    assert answers == list(local.query_many(queries))


def test_a_batch_that_kills_every_worker_ends_the_job_with_a_message(address, index_at, monkeypatch):
    from objrec_gpu.engine import ray_workers

    monkeypatch.setattr(ray_workers, "_DEATHS", 1)
    executor = ExecutorConfig("ray", address, workers=1)
    with pytest.raises(ObjrecError, match="keep failing"):
        list(ray_workers.map_on_ray(os._exit, 1, lambda number: 1, replace(index_at("x").settings, executor=executor)))


def test_a_ray_that_starts_by_itself_listens_on_loopback_alone_and_reports_nothing():
    program = """
import os, psutil, ray
from objrec_gpu.engine.cluster import connect
from objrec_gpu.engine.settings import ExecutorConfig
connect(ExecutorConfig("ray"))
family = [psutil.Process(), *psutil.Process().children(recursive=True)]
sockets = [one for own in family for one in own.net_connections() if one.status == "LISTEN"]
print({one.laddr.ip.removeprefix("::ffff:") for one in sockets})
print({own.environ().get("RAY_USAGE_STATS_ENABLED") for own in family if own.name() in ("raylet", "gcs_server")})
print(any("dashboard.py" in " ".join(own.cmdline()) for own in family[1:]))
"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, env=environment)
    assert finished.stdout.splitlines() == ["{'127.0.0.1'}", "{'0'}", "False"], finished.stderr


@pytest.mark.parametrize(
    ("nodes", "settings", "device", "crew"),
    [
        ([{"CPU": 2}], {}, "auto", (2, 1, 0)),
        ([{"CPU": 64}, {"CPU": 16}, {}], {}, "auto", (20, 4, 0)),
        ([{"CPU": 16}], {"workers": 16}, "auto", (16, 1, 0)),
        ([{"CPU": 8}, {"CPU": 64, "GPU": 8}, {"CPU": 48, "GPU": 4}], {}, "auto", (12, 8, 1)),
        ([{"CPU": 2, "GPU": 4}], {}, "cuda", (4, 0, 1)),
        ([{"CPU": 16, "GPU": 4}], {}, "cpu", (4, 4, 0)),
    ],
)
def test_each_gpu_gets_one_worker_and_otherwise_the_cpus_are_shared_out(nodes, settings, device, crew):
    assert crew_for(nodes, ExecutorConfig("ray", **settings), device) == crew


@pytest.mark.parametrize(
    ("overrides", "complaint"),
    [
        (["executor.workers=2"], "executor=ray"),
        (["executor=dask"], "local, ray"),
        (["executor=ray", "device=cuda:1"], "its GPU"),
    ],
)
def test_a_wrong_executor_is_refused(overrides, complaint):
    with pytest.raises(UsageError, match=complaint):
        Index.create("shop", "mns", overrides)

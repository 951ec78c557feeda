"""kill -9 at 200 seeded points of adding, syncing, removing and compacting."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from objrec_gpu import Index
from objrec_gpu.engine import upkeep
from objrec_gpu.engine.compose import load_settings
from objrec_gpu.engine.sieving import lags
from objrec_gpu.store.manifest import read_manifest

CRASHER = str(Path(__file__).with_name("crasher.py"))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and POSIX signals")
def test_after_any_kill_the_index_opens_has_lost_nothing_and_resumes(fill, save, paint, contents, monkeypatch):
    crasher = runpy.run_path(CRASHER)
    settings = load_settings(crasher["SETTINGS"])
    monkeypatch.setattr(upkeep, "load_settings", lambda *_: settings)  # composing would take most of the time
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    start, changed = Index("start", settings), fill("changed", range(10, 16))
    fill("kept", range(9)), fill("new", range(20, 27))
    start.add(["kept", "changed"])
    start.remove(["kept/00.png", "kept/08.png"])
    save(changed[0], 50), save(changed[4], 51), changed[1].unlink(), changed[2].unlink(), fill("changed", [16, 17])
    before = contents(start)

    # In a process without threads, which may fork.
    alone = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, CRASHER], env=alone, check=True, timeout=900)

    def answer(index):
        return [(hit.path, hit.score) for hit in index.query(paint(6), top=99).hits]

    states = set()
    for change, act in crasher["CHANGES"].items():
        unbroken = Index(f"{change}-unbroken", settings)
        after, expected = contents(unbroken), answer(unbroken)
        for number in range(crasher["KILLS"]):
            index = Index(f"{change}-{number:02}", settings)
            now = contents(index)
            assert now.keys() >= before.keys() & after.keys()
            assert all(stored in (before.get(path), after.get(path)) for path, stored in now.items())
            assert len(answer(index)) == len(now)
            states.add((change, (index.path / "manifest.json").read_text()))
            act(index)
            manifest = read_manifest(index.path)
            assert contents(index) == after and answer(index) == expected
            assert not lags(manifest, settings) and not list(index.path.rglob("*partial"))
            assert set(os.listdir(index.path / "shards")) == manifest.shards
    assert len(states) >= 12  # the kills fell between many commits

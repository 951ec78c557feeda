"""Long jobs on many cores move to other processes, with the same outcome."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from objrec_gpu.engine import workers
from objrec_gpu.engine.processes import Relay
from objrec_gpu.engine.querying import Asked
from objrec_gpu.images.archives import Located
from objrec_gpu.images.decode import Selection

pytestmark = pytest.mark.skipif(os.name != "posix", reason="other systems stay with threads")
WHO = "__import__('os').getpid()"  # for `eval`, a job that any process can unpickle


def other_process(relay):
    for _ in range(1200):
        if (pid := relay(WHO)) != os.getpid():
            return pid
        time.sleep(0.1)
    pytest.fail("no process took over")


@pytest.fixture
def relay():
    with closing(Relay(eval)) as relay:
        relay.start(1, 1, "0")
        yield relay


def test_work_goes_on_while_a_process_starts_and_after_it_is_killed(relay, caplog):
    assert relay(WHO) == os.getpid()
    os.kill(other_process(relay), signal.SIGKILL)
    assert [relay(WHO), relay(WHO)] == [os.getpid()] * 2
    assert caplog.text.count("A worker process failed") == 1


def test_error_is_raised_in_the_caller_and_closing_ends_the_process(relay):
    pid = other_process(relay)
    with pytest.raises(ZeroDivisionError):
        relay("1 / 0")
    relay.close()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_unguarded_script_runs_once_and_its_processes_end_when_it_is_killed():
    Path("script.py").write_text(
        "import os, time\n"
        "from objrec_gpu.engine.processes import Relay\n"
        "print('started', flush=True)\n"
        "relay = Relay(eval)\n"
        "relay.start(1, 2, '0')\n"
        f"while relay({WHO!r}) == os.getpid(): time.sleep(0.1)\n"
        "os.kill(os.getpid(), 9)\n"
    )
    # The output ends only when every process that inherited it has.
    ran = subprocess.run([sys.executable, "script.py"], stdout=subprocess.PIPE, text=True, timeout=120)
    assert (ran.returncode, ran.stdout) == (-signal.SIGKILL, "started\n")


@pytest.fixture
def relayed(monkeypatch):
    """relayed() makes every job count as long and wait for its process. It returns the batches that were sent."""
    sent = []

    class Patient(Relay):
        def start(self, processes, threads, sample):
            super().start(1, 8, sample)
            self._greeters[0].join()

        def __call__(self, batch):
            if not self._free.empty():
                sent.append(batch)
            return super().__call__(batch)

    def relayed():
        monkeypatch.setattr(workers, "Relay", Patient)
        monkeypatch.setattr(workers, "_LONG_SECONDS", 0)
        return sent

    return relayed


@pytest.mark.parametrize("method", ["mns", "arg", "plastique"])
def test_processes_store_and_find_what_threads_do(index_at, fill, contents, relayed, caplog, method):
    fill("photos", range(44))
    Path("photos/99.png").write_bytes(b"no picture")

    def run(name):
        index = index_at(name, f"method={method}", workers=8, batch_size=1)
        summary = index.add("photos")
        return summary, contents(index), list(index.query_many("photos", top=2, box=(0, 0, 120, 90)))

    in_threads, sent = run("threads"), relayed()
    assert run("processes") == in_threads
    place = Located(os.path.abspath("photos/99.png"))
    assert [place] in sent and [Asked("photos/99.png", place, Selection((0, 0, 120, 90)))] in sent
    assert "failed" not in caplog.text


def test_short_job_starts_no_process(index_at, fill, monkeypatch):
    monkeypatch.setattr(Relay, "start", lambda *_: pytest.fail("started"))
    fill("photos", range(16))
    assert index_at("shop", workers=8, batch_size=1).add("photos").added == 16

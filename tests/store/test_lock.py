"""Writers exclude each other, with flock and on a drive without it."""

import errno
import logging
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from objrec_gpu import BusyError
from objrec_gpu.store import lock
from objrec_gpu.store.lock import writing

fcntl = pytest.importorskip("fcntl")

HOLDER = """
import errno, fcntl, pathlib, sys
from objrec_gpu.store.lock import writing

def refuse(*arguments):
    raise OSError(errno.ENOLCK, "No locks available")

if sys.argv[1] == "ENOLCK":
    fcntl.flock = refuse
with writing(pathlib.Path(), wait=False):
    print("holding", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(params=["flock", "ENOLCK"])
def holder(request, tmp_path, monkeypatch):
    """Another process, which holds the lock of `tmp_path` until its input is closed."""

    def refuse(*arguments):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    if request.param == "ENOLCK":
        monkeypatch.setattr(fcntl, "flock", refuse)
    command = [sys.executable, "-c", HOLDER, request.param]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"holding\n"
        yield process


def test_a_second_writer_is_told_the_holder_and_gets_in_once_that_is_dead(holder, tmp_path):
    for _ in range(2):  # a refusal must not free the lock
        with pytest.raises(BusyError, match=f"process {holder.pid} on .*wait=true"), writing(tmp_path, wait=False):
            pass
    holder.kill()
    holder.wait()
    ours = f"process {os.getpid()} on "
    with writing(tmp_path, wait=False), pytest.raises(BusyError, match=ours), writing(tmp_path, wait=False):
        pass


def test_a_writer_that_waits_gets_its_turn(holder, tmp_path, monkeypatch):
    waiting, inside = threading.Event(), threading.Event()
    monkeypatch.setattr(logging.getLogger(lock.__name__), "info", lambda *message: waiting.set())

    def write():
        with writing(tmp_path, wait=True):
            inside.set()

    with ThreadPoolExecutor(1) as pool:
        turn = pool.submit(write)
        try:
            assert waiting.wait(60) and not inside.wait(0.2)
        finally:
            holder.stdin.close()
        turn.result()
    assert inside.is_set()

"""Processes that take work off the worker threads, since one interpreter cannot keep many cores busy."""

import logging
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Generic, TypeVar

import cv2
import torch

Item = TypeVar("Item")
Output = TypeVar("Output")

log = logging.getLogger(__name__)


class Relay(Generic[Item, Output]):
    """Does a job like the job itself: in another process where one is ready and free, and otherwise right here.

    So nobody waits for a process to start, a process may die, and an error is raised by the job, in the caller.
    A pool from `multiprocessing` would give none of that, and would import the user's script a second time.
    """

    def __init__(self, job: Callable[[Item], Output]) -> None:
        self._job = job
        self._processes: list[subprocess.Popen[bytes]] = []
        self._greeters: list[threading.Thread] = []
        self._free: queue.SimpleQueue[Connection] = queue.SimpleQueue()  # a line for each idle thread over there

    def start(self, processes: int, threads: int, sample: Item) -> None:
        """Each process warms up on the sample, in the background."""
        for _ in range(processes):
            ours, theirs = zip(*(Pipe() for _ in range(threads)), strict=True)
            numbers = [line.fileno() for line in theirs]
            self._processes.append(
                subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, *map(str, numbers)],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                    pass_fds=numbers,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,  # Ctrl-C is for the caller, whose exit closes the lines
                )
            )
            for line in theirs:
                line.close()
            self._greeters.append(threading.Thread(target=self._greet, args=(ours, sample), daemon=True))
            self._greeters[-1].start()

    def __call__(self, item: Item) -> Output:
        with suppress(queue.Empty):
            line = self._free.get_nowait()
            try:
                line.send(item)
                output: Output = line.recv()
            except (EOFError, OSError):
                line.close()
                log.warning("A worker process failed. Its batch is done again.")
            else:
                self._free.put(line)
                return output
        return self._job(item)

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        for process, greeter in zip(self._processes, self._greeters, strict=True):
            process.wait()
            greeter.join()
        while not self._free.empty():
            self._free.get().close()

    def _greet(self, lines: tuple[Connection, ...], sample: Item) -> None:
        try:
            lines[0].send((self._job, sample))
            lines[0].recv()
        except (EOFError, OSError):
            for line in lines:
                line.close()
        else:
            for line in lines:
                self._free.put(line)


def _serve(lines: list[Connection]) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    job, sample = lines[0].recv()
    job(sample)
    lines[0].send(None)

    def answer(line: Connection) -> None:
        with line:
            while True:
                line.send(job(line.recv()))

    for line in lines:
        threading.Thread(target=answer, args=(line,)).start()


if __name__ == "__main__":
    _serve([Connection(int(number)) for number in sys.argv[1:]])

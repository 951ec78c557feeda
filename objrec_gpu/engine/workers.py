"""Threads that each take a batch from decoding to its result. Decoders and kernels release the GIL."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import TypeVar

import cv2
import torch

from objrec_gpu.engine.processes import Relay

Item = TypeVar("Item")
Output = TypeVar("Output")

_AHEAD = 4  # batches for each thread: enough to work through a commit, few enough to keep memory flat
_THREADS_IN_A_PROCESS = 4  # more of them mostly wait for the GIL
_LONG_SECONDS = 10.0  # of work still to do, which repays starting processes

# glibc keeps free memory up to twice the largest block that it has unmapped, if that is under 32 MiB. Otherwise it
# returns the buffers of each large photo to the system, and faults them in again for the next.
bytes(31 << 20)


_is_on_one_core = ContextVar("is_on_one_core", default=False)


def thread_count(wanted: int | None) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return wanted or cores or 1


@contextmanager
def on_one_core() -> Iterator[None]:
    """Keep all work in the calling thread. For a caller that has a thread for each core itself."""
    with _library_threads.off() as usual:
        torch.set_num_threads(1)
        token = _is_on_one_core.set(True)
        try:
            yield
        finally:
            _is_on_one_core.reset(token)
            torch.set_num_threads(usual)


class Workers:
    def __init__(self, threads: int | None, batch_size: int) -> None:
        self._threads, self.batch_size = thread_count(threads), batch_size

    def batches(self, items: Sequence[Item]) -> list[Sequence[Item]]:
        """Cut the items into batches, smaller ones if some threads would otherwise get none."""
        threads = 1 if _is_on_one_core.get() else self._threads
        size = max(1, min(self.batch_size, math.ceil(len(items) / threads)))
        return [items[start : start + size] for start in range(0, len(items), size)]

    def map(self, work: Callable[[Item], Output], items: Sequence[Item]) -> Iterator[Output]:
        """Like the built-in, in order, and never far ahead of the consumer."""
        if len(items) <= 1 or _is_on_one_core.get():
            yield from map(work, items)
            return
        with _library_threads.off():
            yield from self._in_threads(work, items)

    def map_in_processes(
        self, work: Callable[[Sequence[Item]], Output], count: int, batch: Callable[[int], Sequence[Item]]
    ) -> Iterator[Output]:
        """For work that can be pickled and repeated. On many cores, a long job moves to processes."""
        processes = self._threads // _THREADS_IN_A_PROCESS
        is_wanted, started = processes > 1 and os.name == "posix", time.monotonic()
        with closing(Relay(work)) as relay:
            for done, output in enumerate(self.map(lambda number: relay(batch(number)), range(count)), 1):
                # The threads finish their first batches together, so the rate is that of whole rounds.
                rounds, rounds_left = math.ceil(done / self._threads), (count - done) // self._threads
                if is_wanted and (time.monotonic() - started) / rounds * (rounds_left - 1) > _LONG_SECONDS:
                    relay.start(processes, math.ceil(self._threads / processes), batch(0)[:2])
                    is_wanted = False
                yield output

    def _in_threads(self, work: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
        pool = ThreadPoolExecutor(self._threads, "objrec", initializer=torch.set_num_threads, initargs=(1,))
        running: deque[Future[Output]] = deque()
        try:
            for item in items:
                running.append(pool.submit(work, item))
                if len(running) > _AHEAD * self._threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


class _LibraryThreads:
    """torch and OpenCV would each start a pool of their own inside every worker. Both settings are global."""

    def __init__(self) -> None:
        self._lock, self._users, self._before = threading.Lock(), 0, (1, 1)

    @contextmanager
    def off(self) -> Iterator[int]:
        """Yield the number of threads that torch has otherwise."""
        with self._lock:
            if not self._users:
                self._before = torch.get_num_threads(), cv2.getNumThreads()
                cv2.setNumThreads(1)
            self._users += 1
        try:
            yield self._before[0]
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    torch.set_num_threads(self._before[0])
                    cv2.setNumThreads(self._before[1])


_library_threads = _LibraryThreads()

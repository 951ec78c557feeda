"""Batches on Ray's actors. They only compute: the driver gets each result once, in order, and commits it."""

import logging
import pickle
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, Generic, TypeVar

import cv2
import ray
import torch
from ray.exceptions import ActorDiedError, RayError, RayTaskError

from objrec_gpu import __version__
from objrec_gpu.core.errors import ObjrecError
from objrec_gpu.engine.cluster import Crew, connect, crew_for
from objrec_gpu.engine.settings import Settings

Item = TypeVar("Item")
Output = TypeVar("Output")

log = logging.getLogger(__name__)

_QUEUED, _AHEAD = 3, 8  # batches for each thread: sent to its worker; done before the driver has taken an earlier one
_DEATHS = 4  # of workers, that one batch may be present at
_PATIENCE = 600.0  # seconds with no worker at all


def map_on_ray(
    work: Callable[[Item], Output], count: int, batch: Callable[[int], Item], settings: Settings
) -> Iterator[Output]:
    """Yield work(batch(number)) for each number below `count`."""
    connect(settings.executor)
    crew = crew_for([node["Resources"] for node in ray.nodes() if node["Alive"]], settings.executor, settings.device)
    crew = crew._replace(workers=min(crew.workers, count))
    log.info("Ray: %d workers, each with %d CPUs and %d GPUs.", *crew)
    with closing(_Dispatch(work, batch, crew, settings.workers or max(1, crew.cpus))) as dispatch:
        yield from dispatch.run(count)


class _Worker:
    """Lives in an actor. It builds the job itself, so that a model is loaded once and on its own GPU."""

    def start(self, job: bytes, version: str) -> None:
        if version != __version__:
            raise ObjrecError(f"A Ray worker has objrec {__version__}, and the driver has {version}.")
        self._job = pickle.loads(job)
        cv2.setNumThreads(1)

    def run(self, item: Any) -> Any:
        torch.set_num_threads(1)
        return self._job(item)


class _Dispatch(Generic[Item, Output]):
    def __init__(self, work: Callable[[Item], Output], batch: Callable[[int], Item], crew: Crew, threads: int) -> None:
        self._job, self._batch, self._threads, self._size = pickle.dumps(work), batch, threads, crew.workers
        self._kind = ray.remote(num_cpus=crew.cpus, num_gpus=crew.gpus, max_concurrency=threads)(_Worker)
        self._loads: dict[Any, int] = {}  # batches, by the worker that is ready and has them
        self._calls: dict[Any, tuple[Any, int | None]] = {}  # by reference: the worker, and the batch unless it starts
        self._again: deque[int] = deque()
        self._deaths = Counter[int | None]()
        self._seen = time.monotonic()  # a worker that was ready

    def run(self, count: int) -> Iterator[Output]:
        for _ in range(self._size):
            self._hire()
        done: dict[int, Output] = {}
        sent = 0
        for wanted in range(count):
            while True:
                last = min(count, wanted + _AHEAD * self._threads * self._size)
                while (self._again or sent < last) and (worker := self._freest()) is not None:
                    number, sent = (self._again.popleft(), sent) if self._again else (sent, sent + 1)
                    self._calls[worker.run.remote(self._batch(number))] = worker, number
                    self._loads[worker] += 1
                if wanted in done:
                    break
                self._collect(done)
            yield done.pop(wanted)

    def close(self) -> None:
        for worker in {*self._loads, *(worker for worker, _ in self._calls.values())} if ray.is_initialized() else ():
            ray.kill(worker)

    def _hire(self) -> None:
        worker = self._kind.remote()
        self._calls[worker.start.remote(self._job, __version__)] = worker, None

    def _freest(self) -> Any:
        worker = min(self._loads, key=self._loads.__getitem__, default=None)
        return worker if worker is not None and self._loads[worker] < _QUEUED * self._threads else None

    def _collect(self, done: dict[int, Output]) -> None:
        if self._loads:
            self._seen = time.monotonic()
        elif time.monotonic() > self._seen + _PATIENCE:
            raise ObjrecError("Ray has had no room for a worker for ten minutes. See what holds it with: ray status")
        for call in ray.wait(list(self._calls), timeout=1)[0]:
            worker, number = self._calls.pop(call)
            try:
                output = ray.get(call)
            except RayTaskError as error:
                raise (error.cause if isinstance(error.cause, ObjrecError | OSError) else error) from None
            except RayError as error:
                self._replace(worker, number, error)
            else:
                self._loads[worker] = 0 if number is None else self._loads[worker] - 1
                if number is not None:
                    done[number] = output

    def _replace(self, worker: Any, number: int | None, error: RayError) -> None:
        """Whatever else the worker had is given up with it, so that no batch can come back twice."""
        others = [self._calls.pop(call)[1] for call, (owner, _) in list(self._calls.items()) if owner == worker]
        self._loads.pop(worker, None)
        ray.kill(worker)
        self._deaths.update([number, *others])
        if self._deaths[number] >= _DEATHS * (self._size if number is None else 1):
            cause = str(error).strip().splitlines()[-1 if isinstance(error, ActorDiedError) else 0]
            raise ObjrecError(f"Ray's workers keep failing: {cause}") from error
        log.warning("A Ray worker was lost. Another takes its place, and its batches are done again.")
        self._again.extend(sorted(one for one in [number, *others] if one is not None))
        self._hire()

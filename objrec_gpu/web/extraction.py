"""Adding a method's features in the background."""

import logging
import threading
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass

from objrec_gpu.core.errors import BusyError, ObjrecError
from objrec_gpu.engine.index import Index

log = logging.getLogger(__name__)


@dataclass
class Job:
    method: str
    state: str = "running"  # then done, failed or cancelled
    step: str = ""
    done: int = 0
    total: int = 0
    error: str | None = None


class Extraction:
    """One job at a time. What a job has committed stays when it is cancelled, and the next goes on from there."""

    def __init__(self) -> None:
        self.job: Job | None = None
        self._starting, self._cancelled = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, index: Index) -> Job:
        """Return once the job holds the index's lock, or raise what kept it from that."""
        with self._starting:
            job = Job(index.settings.method.name)
            if self.job and (self.job.state, self.job.method) == ("running", job.method):
                return self.job
            self.require_idle()
            started = Future[None]()
            self._cancelled.clear()
            self._thread = threading.Thread(target=self._run, args=(index, job, started), name="objrec-features")
            self._thread.start()
            started.result()
            self.job = job
            return job

    def require_idle(self) -> None:
        if self.job and self.job.state == "running":
            raise BusyError(f"The features of method={self.job.method} are being added. Wait for that, or stop it.")

    def cancel(self) -> None:
        """Return once the job has ended."""
        self._cancelled.set()
        if self._thread:
            self._thread.join()

    def _run(self, index: Index, job: Job, started: Future[None]) -> None:
        def report(step: str, done: int, total: int) -> None:
            job.step, job.done, job.total = step, done, total
            if not started.done():
                started.set_result(None)
            if self._cancelled.is_set():
                raise CancelledError

        try:
            index.add(progress=report)
            job.state = "done"
        except CancelledError:
            job.state = "cancelled"
        except Exception as error:
            if not started.done():
                return started.set_exception(error)
            job.error, job.state = str(error) if isinstance(error, ObjrecError | OSError) else repr(error), "failed"
            log.error("Adding the features of method=%s failed: %s", job.method, job.error)
        if not started.done():  # there was nothing to do
            started.set_result(None)

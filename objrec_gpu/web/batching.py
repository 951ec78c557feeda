"""Answering together the queries that wait together."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from objrec_gpu.core.results import Result
from objrec_gpu.engine.querying import Asked
from objrec_gpu.web.choices import Choices

LARGEST_BATCH = 32
_AT_ONCE = 2  # batches, each on all cores. The second fills the gaps of the first, and gets past a slow one


class Options(NamedTuple):
    """What the queries of a batch have in common."""

    method: str | None = None
    criteria: tuple[int, ...] | None = None
    top: int | str | None = None
    group: str | None = None
    explain: bool = False


class _Waiting(NamedTuple):
    asked: Asked
    options: Options
    answer: Future[Result]


class Batcher:
    """No query waits for company: a batch is whatever has come while the last ones ran."""

    def __init__(self, choices: Choices) -> None:
        self._choices, self._pool = choices, ThreadPoolExecutor(_AT_ONCE, "objrec-batch")
        self._waiting, self._lock = list[_Waiting](), threading.Lock()

    def ask(self, asked: Asked, options: Options) -> Future[Result]:
        waiting = _Waiting(asked, options, Future())
        with self._lock:
            self._waiting.append(waiting)
        self._pool.submit(self._answer_next)
        return waiting.answer

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _answer_next(self) -> None:
        batch = self._take()
        if len(batch) > 1:
            # What fails here is asked again alone, which raises the cause for that query and for no other.
            with suppress(Exception):
                for one, result in zip(batch, self._search(batch), strict=True):
                    if not result.error:
                        one.answer.set_result(result)
        for one in batch:
            if not one.answer.done():
                try:
                    one.answer.set_result(*self._search([one]))
                except Exception as error:
                    one.answer.set_exception(error)

    def _take(self) -> list[_Waiting]:
        """The oldest query, and those with the same options."""
        with self._lock:
            batch = [one for one in self._waiting if one.options == self._waiting[0].options][:LARGEST_BATCH]
            taken = {one.answer for one in batch}
            self._waiting = [one for one in self._waiting if one.answer not in taken]
        return [one for one in batch if one.answer.set_running_or_notify_cancel()]

    def _search(self, batch: list[_Waiting]) -> list[Result]:
        method, criteria, top, group, explain = batch[0].options
        index = self._choices.index(method, criteria)
        return list(index.query_many([one.asked for one in batch], top=top, group=group, explain=explain))

"""Answering together the queries that wait together."""

import math
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from typing import NamedTuple

from objrec_gpu.core.results import Result
from objrec_gpu.engine.querying import Asked
from objrec_gpu.engine.workers import on_one_core, thread_count
from objrec_gpu.web.choices import Choices

_LARGEST_BATCH = 32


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
    """No query waits for company. A lone one gets all cores; otherwise each thread takes its share of those that wait.

    The threads last, since a new one for each batch would leave freed memory in ever more of the allocator's arenas.
    """

    def __init__(self, choices: Choices, workers: int | None) -> None:
        self._choices, self._threads = choices, max(2, thread_count(workers))  # two, to get past a slow query
        self._pool = ThreadPoolExecutor(self._threads, "objrec-batch")
        self._waiting, self._unanswered, self._lock = list[_Waiting](), set[Future[Result]](), threading.Lock()

    def ask(self, asked: Asked, options: Options) -> Future[Result]:
        waiting = _Waiting(asked, options, Future())
        with self._lock:
            self._waiting.append(waiting)
            self._unanswered.add(waiting.answer)
        waiting.answer.add_done_callback(self._unanswered.discard)
        self._pool.submit(self._answer_next)
        return waiting.answer

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _answer_next(self) -> None:
        if batch := self._take():
            with on_one_core() if len(self._unanswered) > 1 else nullcontext():
                self._answer(batch)

    def _answer(self, batch: list[_Waiting]) -> None:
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
        """The oldest query, and some with the same options."""
        with self._lock:
            share = min(_LARGEST_BATCH, math.ceil(len(self._waiting) / self._threads))
            batch = [one for one in self._waiting if one.options == self._waiting[0].options][:share]
            taken = {one.answer for one in batch}
            self._waiting = [one for one in self._waiting if one.answer not in taken]
        return [one for one in batch if one.answer.set_running_or_notify_cancel()]

    def _search(self, batch: list[_Waiting]) -> list[Result]:
        method, criteria, top, group, explain = batch[0].options
        index = self._choices.index(method, criteria)
        return list(index.query_many([one.asked for one in batch], top=top, group=group, explain=explain))

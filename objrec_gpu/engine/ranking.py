"""The best images so far for one query."""

import heapq
import threading
from typing import NamedTuple

from objrec_gpu.methods.contract import Finding
from objrec_gpu.store.catalogue import Entry


class Wish(NamedTuple):
    top: int | str
    by_label: bool
    explain: bool

    @property
    def size(self) -> int | None:
        return None if isinstance(self.top, str) else self.top


class Ranked(NamedTuple):
    """Sorts best first, with ties in order of path, so that no order of storage or work shows in a result."""

    negated_score: float
    path: str
    shelf: int
    row: int
    entry: Entry
    finding: Finding | None = None

    @property
    def score(self) -> float:
        return -self.negated_score

    @property
    def is_found(self) -> bool:
        return self.finding is not None and self.finding.is_match


class Ranking:
    """Keeps `size` images, or all if that is None, and with `by_label` only one of each label."""

    def __init__(self, size: int | None, floor: float, by_label: bool) -> None:
        self.size = size
        self.floor = floor  # the score that an image needs to get in; it only rises
        self._by_label, self._best, self._lock = by_label, dict[str, Ranked](), threading.Lock()

    def offer(self, images: list[Ranked]) -> None:
        with self._lock:
            for image in images:
                key = image.entry.label if self._by_label else image.path
                self._best[key] = min(image, self._best.get(key, image))
            if self.size is not None and len(self._best) >= self.size:
                kept = heapq.nsmallest(self.size, self._best.items(), key=lambda item: item[1])
                self._best, self.floor = dict(kept), kept[-1][1].score

    def best(self) -> list[Ranked]:
        return sorted(self._best.values())

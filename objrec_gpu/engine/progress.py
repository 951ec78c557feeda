"""The progress of a long step: a bar, or calls to a function of the caller's."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

Progress = bool | Callable[[str, int, int], object]  # which is told the step, how much is done, and the total


@contextmanager
def progress_of(total: int, what: str, shown: Progress, unit: str = "images") -> Iterator[Callable[[int], object]]:
    """Yield a function that adds to what is done. In a log file, the bar writes only every ten seconds."""
    if not callable(shown):
        interval = 0.2 if sys.stderr and sys.stderr.isatty() else 10
        hidden = not (shown and total)
        with tqdm(total=total, desc=what, unit=f" {unit}", disable=hidden, mininterval=interval, smoothing=0.05) as bar:
            yield bar.update
        return
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if total:
            shown(what, done, total)

    advance(0)
    yield advance

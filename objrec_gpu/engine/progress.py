"""The progress bar."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(total: int, what: str, shown: bool, unit: str = "images") -> "tqdm[Any]":
    """A bar on stderr with rate and time left. In a log file it writes only every ten seconds."""
    interval = 0.2 if sys.stderr and sys.stderr.isatty() else 10
    hidden = not (shown and total)
    return tqdm(total=total, desc=what, unit=f" {unit}", disable=hidden, mininterval=interval, smoothing=0.05)

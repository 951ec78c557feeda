"""Messages on stderr, one line each."""

import logging
import sys
import warnings

from objrec_gpu.report.text import printable

log = logging.getLogger("objrec_gpu")


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "error: " if record.levelno >= logging.ERROR else ""
        tqdm.write(prefix + printable(record.getMessage()), sys.stderr)  # above the progress bar, if there is one


def log_to_stderr() -> None:
    log.handlers[:], log.propagate = [_Lines()], False
    log.setLevel(logging.INFO)
    warnings.filterwarnings("ignore", module="PIL")  # about odd metadata and large sizes, which we handle


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

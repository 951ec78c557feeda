"""The entry point: choose a command, and turn failures into one line and an exit code."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import takewhile

from objrec_gpu import __version__
from objrec_gpu.cli.messages import log, log_to_stderr
from objrec_gpu.cli.usage import COMMANDS, overview
from objrec_gpu.core.errors import ObjrecError, UsageError


def run() -> None:
    """Run as a process of its own."""
    sys.stdout.reconfigure(errors="surrogateescape", newline="")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # Importing torch makes a million objects that never die. Collecting less often saves a fifth of that time.
    gc.set_threshold(100_000, 50, 100)
    try:
        code = main(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    if "triton" not in sys.modules:  # which would report as leaks what is left uncollected
        gc.freeze()
    sys.exit(code)


def main(arguments: Sequence[str]) -> int:
    log_to_stderr()
    name, *rest = arguments or [""]
    if name in ("-h", "--help", "help", "--version"):
        print(__version__ if name == "--version" else overview())
        return 0
    if name not in COMMANDS:
        print(overview(), end="\n\n", file=sys.stderr)
        log.error("%s", f"{name} is not a command." if name else "Name a command.")
        return 2
    if {"-h", "--help"} & set(takewhile("--".__ne__, rest)):
        print(COMMANDS[name].help())
        return 0
    try:
        import_module(f"objrec_gpu.cli.{name}").main(rest)
    except BrokenPipeError:
        raise
    except (ObjrecError, OSError) as error:
        log.error("%s", error)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        log.error("Interrupted. What was committed is safe, and the same command resumes.")
        return 130
    return 0

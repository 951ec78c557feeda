"""A program for test_crashes.py: it changes copies of an index, and is killed in the middle of each change."""

import itertools
import os
import random
import shutil
import signal
import sys
from contextlib import suppress

from objrec_gpu import Index, UsageError
from objrec_gpu.engine.compose import load_settings
from objrec_gpu.store import files

KILLS = 50  # for each change
SETTINGS = [
    *("device=cpu", "method=histogram", "method.bins.hues=6", "method.bins.saturations=3", "method.bins.values=2"),
    *("workers=1", "batch_size=3", "shard_images=3", "sieve_from=4"),
]


def remove(index):
    with suppress(UsageError):  # it was committed before the kill
        index.remove([f"kept/{seed:02}.png" for seed in (1, 2, 3, 4, 5, 7)])


CHANGES = {
    "add": lambda index: index.add("new"),
    "sync": lambda index: index.add("changed", prune=True),
    "remove": remove,
    "compact": lambda index: index.compact(),
}


def run(change, index, fatal_step):
    """A step is a call that opens, renames or deletes a file, or a line of the one function that writes files."""
    steps = itertools.count()

    def step():
        if next(steps) == fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def trace(frame, event, argument):
        if frame.f_code is files.write_atomically.__code__:
            step()
            return trace

    sys.addaudithook(lambda event, _: event in ("open", "os.rename", "os.remove", "os.mkdir") and step())
    sys.settrace(trace)
    CHANGES[change](index)
    sys.settrace(None)
    return next(steps)


def in_a_child(work):
    """Returns what the work prints, and the exit code."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.write(writer, str(work()).encode())
        os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        return pipe.read(), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def main():
    settings, draw = load_settings(SETTINGS), random.Random(0)

    def copy(name):
        return Index(shutil.copytree("start", name), settings)

    # Imports and Hydra's files are no part of a change.
    for change, act in CHANGES.items():
        act(copy(f"{change}-unbroken"))
    sys.modules["objrec_gpu.engine.upkeep"].load_settings = lambda *_: settings
    for change in CHANGES:
        steps = int(in_a_child(lambda: run(change, copy(f"{change}-counted"), None))[0])  # noqa: B023
        for number, step in enumerate(draw.sample(range(steps), KILLS)):
            _, code = in_a_child(lambda: run(change, copy(f"{change}-{number:02}"), step))  # noqa: B023
            assert code == -signal.SIGKILL, (change, step, steps)


if __name__ == "__main__":
    main()

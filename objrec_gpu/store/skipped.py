"""The list of files that could not be indexed, kept as plain JSON lines for people to read."""

import json
from contextlib import suppress
from pathlib import Path

from objrec_gpu.store.files import write_atomically

SKIPPED = "skipped.jsonl"


def read_skipped(index: Path) -> dict[str, str]:
    """Return the reason for each path. The list is only a record, so a line that was edited is passed over."""
    reasons = {}
    with suppress(FileNotFoundError):
        for line in (index / SKIPPED).read_bytes().splitlines():
            with suppress(ValueError, RecursionError):
                match json.loads(line):
                    case {"path": str(path), "reason": str(reason)}:
                        reasons[path] = reason
    return reasons


def write_skipped(index: Path, reasons: dict[str, str]) -> None:
    if reasons != read_skipped(index):
        lines = (json.dumps({"path": path, "reason": reason}) + "\n" for path, reason in sorted(reasons.items()))
        write_atomically(index / SKIPPED, "".join(lines).encode())

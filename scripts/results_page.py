"""The generated tables of docs/results.md, each between `<!-- NAME -->` and `<!-- end -->`."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

PAGE = Path(__file__).resolve().parents[1] / "docs" / "results.md"
OBJREC = [sys.executable, "-m", "objrec_gpu"]

Table = list[list[str]]  # a header, then rows


def run_tables(description: str | None, makers: Mapping[str, Callable[[argparse.Namespace], Table]]) -> None:
    """The command line of a script that makes tables."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=lambda path: Path(path).resolve(), help="see Data in docs/results.md")
    parser.add_argument("tables", nargs="*", help=f"some of: {', '.join(makers)}; all by default")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--write", action="store_true", help="also replace the tables in docs/results.md")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(makers):
        parser.error(f"there is no table {unknown.pop()}")
    for name in options.tables or makers:
        header, *rows = makers[name](options)
        text = "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])
        print(f"{name}\n\n{text}", flush=True)
        if options.write:
            before, marker, rest = PAGE.read_text("utf-8").partition(f"<!-- {name} -->\n")
            PAGE.write_text(before + marker + text + rest[rest.index("<!-- end -->") :], "utf-8")


def evaluate(arguments: Sequence[object]) -> list[dict[str, Any]]:
    """The lines that `objrec eval` prints."""
    command = [*OBJREC, "eval", *map(str, arguments), "format=jsonl"]
    return [json.loads(line) for line in subprocess.check_output(command, text=True).splitlines()]

"""`objrec info`."""

import sys
from collections.abc import Sequence

from objrec_gpu.cli.arguments import parse
from objrec_gpu.engine.index import Index
from objrec_gpu.report.text import aligned, write_csv, write_jsonl


def main(arguments: Sequence[str]) -> None:
    call = parse("info", arguments, least=1, most=1)
    index = Index.open(call.paths[0], overrides=call.overrides)
    info = index.info()
    flat = {key: ", ".join(value) if isinstance(value, list) else value for key, value in info.items()}
    if index.settings.format == "jsonl":
        write_jsonl([info], sys.stdout)
    elif index.settings.format == "csv":
        write_csv([flat], list(flat), sys.stdout)
    else:
        rows = [
            [key.replace("_", " "), f"{value:,}" if isinstance(value, int) else value] for key, value in flat.items()
        ]
        print(*aligned([row for row in rows if row[1]]), sep="\n")

"""Results as lines: a table, JSON lines or CSV. Users' text stays text in each."""

import csv
import json
import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TextIO

from objrec_gpu.core.results import Instance, Result

_UNPRINTABLE = ("Cc", "Cs", "Zl", "Zp")  # controls, bytes that were not UTF-8, line and paragraph separators
_REORDERING = frozenset(map(chr, [*range(0x202A, 0x202F), *range(0x2066, 0x206A)]))
_BOX_COLUMNS = [f"{where}_{edge}" for where in ("query", "image") for edge in ("x0", "y0", "x1", "y1")]
_CSV_COLUMNS = ["query", "rank", "path", "label", "score", "match", "confidence", *_BOX_COLUMNS, "error"]
_NAMED = 5  # labels in the title of a result


def printable(text: str) -> str:
    """Spell out the characters that a terminal or a page would obey instead of showing."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if char in _REORDERING or unicodedata.category(char) in _UNPRINTABLE else char
        for char in text
    )


def write_results(results: Iterable[Result], format: str, out: TextIO, extra: Mapping[str, str]) -> None:
    """Write each result as it comes. `extra` fields are added to every one."""
    if format == "csv":
        write_csv((row | dict(extra) for result in results for row in _csv_rows(result)), [*_CSV_COLUMNS, *extra], out)
    elif format == "jsonl":
        write_jsonl((result.to_json() | dict(extra) for result in results), out)
    else:
        for result in results:
            out.write("".join(f"{printable(line)}\n" for line in _table_lines(result, extra)))


def write_jsonl(records: Iterable[Mapping[str, Any]], out: TextIO) -> None:
    for record in records:
        out.write(json.dumps(_finite(record), allow_nan=False) + "\n")


def write_csv(records: Iterable[Mapping[str, Any]], columns: Sequence[str], out: TextIO) -> None:
    writer = csv.writer(out)
    cell = partial(_cell, on_terminal=out.isatty())
    for number, record in enumerate(records):
        if not number:  # only now, so that a refused query prints nothing
            writer.writerow(map(cell, columns))
        writer.writerow([cell(record.get(column)) for column in columns])


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Pad the cells into columns."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(_padded, row, widths)).rstrip() for row in rows]


def _width(text: str) -> int:
    """The columns that a terminal gives it: two for Chinese or an emoji, none for a combining accent."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text if not unicodedata.combining(char))


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _width(text))


def _finite(value: Any) -> Any:
    """Put None for NaN and infinity, at any depth: JSON cannot write them, and a spreadsheet reads them as text."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    return [*map(_finite, value)] if isinstance(value, list | tuple) else value


def _cell(value: Any, on_terminal: bool) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return _finite(value)
    text = f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
    return printable(text) if on_terminal else text  # a file keeps the exact name


def _csv_rows(result: Result) -> list[dict[str, Any]]:
    """One row for each instance of each hit. A hit without any has a row too, and so has a query without hits."""
    rows = [
        {"query": result.query, "rank": rank} | hit.to_json() | dict(zip(_BOX_COLUMNS, boxes, strict=False))
        for rank, hit in enumerate(result.hits, start=1)
        for boxes in [*map(_boxes, hit.instances)] or [[]]
    ]
    return rows or [{"query": result.query, "match": False, "error": result.error}]


def _boxes(instance: Instance) -> list[int]:
    """Its bounds in the query and then in the stored image."""
    polygons = instance.in_query, instance.in_image
    return [round(edge(axis)) for polygon in polygons for edge in (min, max) for axis in zip(*polygon, strict=True)]


def _table_lines(result: Result, extra: Mapping[str, str]) -> list[str]:
    found = ", ".join(result.labels[:_NAMED]) if result.match else "no match"
    found += f" and {len(result.labels) - _NAMED} more" * (len(result.labels) > _NAMED)
    verdict = f"unusable: {result.error}" if result.error else found
    rows = [
        [
            str(rank),
            hit.label,
            f"{hit.score:.3f}",
            f"{hit.confidence:.2f}",
            "yes" if hit.match else "no",
            (",".join(map(str, _boxes(hit.instances[0])[:4])) if hit.instances else "-")
            + f" +{len(hit.instances) - 1}" * (len(hit.instances) > 1),
            hit.path,
        ]
        for rank, hit in enumerate(result.hits, start=1)
    ]
    table = aligned([["#", "label", "score", "confidence", "match", "box in query", "path"], *rows]) if rows else []
    title = "  ".join([f"{result.query} -> {verdict}", *(f"({value})" for value in extra.values())])
    return [title, *(f"  warning: {warning}" for warning in result.warnings), *(f"  {line}" for line in table), ""]

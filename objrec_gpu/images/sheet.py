"""Reading a CSV file as spreadsheets save it."""

import csv
import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from objrec_gpu.core.errors import UsageError

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20  # how far down the header may stand


@dataclass(frozen=True)
class Row:
    sheet: str
    number: int  # as the spreadsheet shows it
    cells: dict[str, str]  # by lower-case column name

    def refuse(self, problem: str) -> UsageError:
        return UsageError(f"{self.sheet}, row {self.number}: {problem}.")

    def image_path(self, *folders: str) -> str:
        """The `path` cell, looked for beside the sheet and then under each of `folders`."""
        for written in (self.cells["path"], self.cells["path"].replace("\\", "/")):
            for folder in (os.path.dirname(self.sheet), *folders):
                if os.path.isfile(path := os.path.join(folder, written)):
                    return path
        raise self.refuse(f"there is no file {self.cells['path']}")


def read_sheet(path: str, required: Sequence[str]) -> list[Row]:
    """Return the rows under the header. Each has text in every required column; blank rows are left out."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from error
    text = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise UsageError(f"{path}: this is not text in a known encoding. Save it as CSV UTF-8.")
    try:
        header, records = _find_header(path, str(text), required)
        return [_row(path, number, header, cells, required) for number, cells in records if any(cells)]
    except csv.Error as error:
        raise UsageError(f"{path}: not valid CSV ({error}).") from error


def _find_header(path: str, text: str, required: Sequence[str]) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """Try each delimiter until a row names the required columns. Returns it and the numbered rows after it."""
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        records = enumerate(([cell.strip() for cell in cells] for cells in reader), start=1)
        for number, cells in records:
            header = [cell.lower() for cell in cells]
            if set(required) <= set(header):
                if repeated := [name for name in required if header.count(name) > 1]:
                    raise UsageError(f"{path}, row {number}: there are two columns named {repeated[0]}.")
                return header, records
            if number >= _TITLE_ROWS:
                break
    raise UsageError(f"{path}: found no header row with the columns {', '.join(required)}.")


def _row(path: str, number: int, header: list[str], cells: list[str], required: Sequence[str]) -> Row:
    row = Row(path, number, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False)))
    if any(cells[len(header) :]):
        raise row.refuse("it has more cells than the header. Put text that holds the delimiter in double quotes")
    if missing := [name for name in required if not row.cells[name]]:
        raise row.refuse(f"the {missing[0]} is empty")
    return row

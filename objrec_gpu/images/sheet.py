"""Reading a CSV file as spreadsheets save it."""

import csv
import io
import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import webencodings

from objrec_gpu.core.errors import UsageError
from objrec_gpu.images.archives import is_file

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20  # how far down the header may stand
# Control characters, which a spreadsheet does not show. Tabs and line breaks it does.
_INVISIBLE = dict.fromkeys(code for code in [*range(0x20), *range(0x7F, 0xA0)] if chr(code) not in "\t\n\r")


class NoSuchFileError(UsageError):
    """A row names a file that does not exist."""


@dataclass(frozen=True)
class Row:
    sheet: str
    number: int  # as the spreadsheet shows it
    cells: dict[str, str]  # by lower-case column name

    def refuse(self, problem: str) -> UsageError:
        return UsageError(f"{self.sheet}, row {self.number}: {problem}.")

    def image_path(self, *folders: str) -> str:
        """The `path` cell, looked for beside the sheet and then under each of `folders`."""
        cell = self.cells["path"]
        # Windows writes backslashes, and macOS writes an accent apart from its letter.
        spellings = [cell, *(unicodedata.normalize(form, cell.replace("\\", "/")) for form in ("NFC", "NFD"))]
        for written in spellings:
            if is_file(path := os.path.join(os.path.dirname(self.sheet), written)):
                return path
            found = [path for folder in folders if is_file(path := os.path.join(folder, written))]
            if others := [path for path in found[1:] if not _is_same(path, found[0])]:
                raise self.refuse(f"{cell} could be {found[0]} or {others[0]}. Write its path from the sheet's folder")
            if found:
                return found[0]
        raise NoSuchFileError(str(self.refuse(f"there is no file {cell}")))


def _is_same(one: str, other: str) -> bool:
    """`samefile`, but for a picture in a tar file."""
    are_plain = os.path.exists(one) and os.path.exists(other)
    return os.path.samefile(one, other) if are_plain else os.path.realpath(one) == os.path.realpath(other)


def read_sheet(path: str, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """Return the rows under the header. Each has text in every required column; blank rows are left out."""
    try:
        # UTF-8, or what a byte order mark says. A guess at a legacy encoding would garble labels unnoticed.
        text, _ = webencodings.decode(Path(path).read_bytes(), "utf-8", errors="strict")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: this is not UTF-8 text. Save it as CSV UTF-8.") from error
    try:
        header, records = _find_header(path, text, required, optional)
        return [_row(path, number, header, cells, required) for number, cells in records if any(cells)]
    except csv.Error as error:
        raise UsageError(f"{path}: not valid CSV ({error}). Look for a double quote that is not closed.") from error


def _find_header(
    path: str, text: str, required: Sequence[str], optional: Sequence[str]
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """Try each delimiter until a row names the required columns. Returns it and the numbered rows after it."""
    for delimiter in _DELIMITERS:
        lines = io.StringIO(text, newline="")
        for number, cells in enumerate(_records(lines, delimiter, strict=False), start=1):
            header = [cell.lower() for cell in cells]
            if set(required) <= set(header):
                if repeated := [name for name in (*required, *optional) if header.count(name) > 1]:
                    raise UsageError(f"{path}, row {number}: there are two columns named {repeated[0]}.")
                while not header[-1]:  # unnamed, it would hide the rest of a label that holds the delimiter
                    header.pop()
                # Only a strict reader notices a quote that is never closed, and swallows the rows after it.
                return header, enumerate(_records(lines, delimiter, strict=True), start=number + 1)
            if number >= _TITLE_ROWS:
                break
    raise UsageError(f"{path}: found no header row with the columns {', '.join(required)}.")


def _records(lines: Iterator[str], delimiter: str, strict: bool) -> Iterator[list[str]]:
    for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict):
        yield [cell.strip() for cell in cells]


def _row(path: str, number: int, header: list[str], cells: list[str], required: Sequence[str]) -> Row:
    row = Row(path, number, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False)))
    if any(cells[len(header) :]):
        raise row.refuse("it has more cells than the header. Put text that holds the delimiter in double quotes")
    for name in row.cells.keys() - {"path"}:  # a file's name may hold them
        row.cells[name] = row.cells[name].translate(_INVISIBLE).strip()
    if "label" in row.cells:  # labels that look the same are the same
        row.cells["label"] = unicodedata.normalize("NFC", row.cells["label"]).replace("\N{NO-BREAK SPACE}", " ")
    if missing := [name for name in required if not row.cells[name]]:
        raise row.refuse(f"the {missing[0]} is empty")
    return row

"""Data sets that a CSV file describes."""

import math
import re

from objrec_gpu.core.results import Polygon
from objrec_gpu.evaluation.datasets.dataset import IMAGES, MODELS, Sample, from_front
from objrec_gpu.images.find import canonical
from objrec_gpu.images.sheet import Row, read_sheet

_ROLES = {"model": MODELS, "query": "queries", "image": IMAGES, "sketch": "sketches"}
_ABSENT = ("", "-", "na", "n/a", "nan", "none", "null")  # as people and data frames write an empty cell
# Typeset minus signs, a decimal comma, a degree sign, and the apostrophe that keeps "-9" from being a formula.
_PLAIN_NUMBER = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", ",": ".", "\N{DEGREE SIGN}": "", "'": ""})


def read_manifest_sheet(path: str) -> list[Sample]:
    samples: dict[tuple[str, str], tuple[Sample, Row]] = {}
    for row in read_sheet(path, ("path", "label", "role")):
        file, role, lighting = canonical(row.image_path(".")), _role(row), _optional(row, "lighting")
        sample = Sample(file, row.cells["label"], role, _angle(row), lighting and lighting.upper(), _polygon(row))
        first, first_row = samples.setdefault((file, role), (sample, row))
        if first != sample:
            raise row.refuse(f"row {first_row.number} says something else of {row.cells['path']}")
    return [sample for sample, _ in samples.values()]


def _optional(row: Row, column: str) -> str | None:
    text = row.cells.get(column, "")
    return None if text.lower() in _ABSENT else text


def _role(row: Row) -> str:
    written = row.cells["role"].lower()
    if written not in (*_ROLES, *_ROLES.values()):
        raise row.refuse(f"the role is {row.cells['role']}. Use one of: {', '.join(_ROLES)}")
    return _ROLES.get(written, written)


def _angle(row: Row) -> float | None:
    text = _optional(row, "angle")
    if text is None:
        return None
    degrees = _number(text.translate(_PLAIN_NUMBER))
    if not abs(degrees) <= 360:
        raise row.refuse(f"the angle is {text}. Give degrees from -360 to 360")
    return from_front(degrees)


def _polygon(row: Row) -> Polygon | None:
    text = _optional(row, "polygon")
    if text is None:
        return None
    # "1,5 2,5 3,5 4,5 5,5 6,5" is six points. With decimal commas it would be three, which semicolons then part.
    has_decimal_commas = ";" in text and any(re.search(r"\d,\d+\s+-?\d", point) for point in text.split(";"))
    words = re.findall(r"[^\s,;()\[\]]+", text.replace(",", ".") if has_decimal_commas else text)
    numbers = [_number(word) for word in words]
    if len(numbers) < 6 or len(numbers) % 2 or not all(map(math.isfinite, numbers)):
        raise row.refuse("the polygon is not three or more points, such as [[0,0],[9,0],[9,9]] or 0,0 9,0 9,9")
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan

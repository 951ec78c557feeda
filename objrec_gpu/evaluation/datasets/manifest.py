"""Data sets that a CSV file describes."""

import re

import shapely

from objrec_gpu.core.results import Polygon
from objrec_gpu.engine.sources import stands_for_many
from objrec_gpu.evaluation.datasets.dataset import IMAGES, MODELS, Sample, from_front
from objrec_gpu.images.find import canonical
from objrec_gpu.images.sheet import Row, read_sheet

_ROLES = {"model": MODELS, "query": "queries", "image": IMAGES, "sketch": "sketches"}
_ABSENT = ("", "-", "na", "n/a", "nan", "none", "null")  # as people and data frames write an empty cell
_MINUS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}", "--")
_FARTHEST = 1e6  # pixels

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_WITH_COMMA = r"[-+]?(?![1-9]\d?,\d{3}\b)\d+(?:,\d+)?"  # but 1,200 may as well be twelve hundred
_ANGLE = re.compile(rf"({_NUMBER}|[-+]?\d+,\d+) ?(?:[°º]|deg|degrees)?")
_POINTS = [
    re.compile(rf"({_NUMBER})(?: ?[,;] ?| )({_NUMBER})"),
    re.compile(rf"({_WITH_COMMA})(?: ?; ?| )({_WITH_COMMA})"),
]
# What may stand between points. The first that gives three or more holds, so "1,5 2,5 3,5" is three points, and so is
# "1,5 2; 30 2; 30 40".
_BETWEEN = (r" ?[\])][ ,;]*[\[(] ?", r" ?\]\][ ,]*\[\[ ?", " ?; ?", "(?<![,;]) (?![,;])", ", ", ",")


def read_manifest_sheet(path: str) -> list[Sample]:
    by_file: dict[str, dict[str, tuple[Sample, Row]]] = {}  # and by role
    for row in read_sheet(path, ("path", "label", "role"), ("angle", "lighting", "polygon")):
        file, role, lighting = canonical(row.image_path(".")), _role(row), _optional(row, "lighting")
        if stands_for_many(file):
            raise row.refuse(f"{row.cells['path']} is a list or a tar file. Give each picture a row of its own")
        sample = Sample(file, row.cells["label"], role, _angle(row), lighting and lighting.upper(), _polygon(row))
        for other, other_row in by_file.setdefault(file, {}).values():
            if other.label != sample.label or (other.role == role and other != sample):
                raise row.refuse(f"row {other_row.number} says something else of {row.cells['path']}")
        by_file[file].setdefault(role, (sample, row))
    return [sample for roles in by_file.values() for sample, _ in roles.values()]


def _optional(row: Row, column: str) -> str | None:
    text = " ".join(row.cells.get(column, "").split())
    return None if text.lower() in _ABSENT else text


def _numbers(row: Row, column: str) -> str | None:
    """A cell without typeset minus signs, and without the apostrophe that keeps -9 from being a formula."""
    text = _optional(row, column)
    return text and text.translate(_MINUS).removeprefix("'")


def _role(row: Row) -> str:
    written = row.cells["role"].lower()
    if written not in (*_ROLES, *_ROLES.values()):
        raise row.refuse(f"the role is {row.cells['role']}. Use one of: {', '.join(_ROLES)}")
    return _ROLES.get(written, written)


def _angle(row: Row) -> float | None:
    if (text := _numbers(row, "angle")) is None:
        return None
    if not (found := _ANGLE.fullmatch(text)) or abs(degrees := _number(found[1])) > 360:
        raise row.refuse(f"the angle is {row.cells['angle']}. Give degrees from -360 to 360")
    return from_front(degrees)


def _polygon(row: Row) -> Polygon | None:
    if (text := _numbers(row, "polygon")) is None:
        return None
    points = _points(text.strip("[]() ;,"))
    if len(points) < 3 or max(abs(value) for point in points for value in point) > _FARTHEST:
        raise row.refuse("the polygon is not three or more points, such as [[0,0],[9,0],[9,9]] or 0,0 9,0 9,9")
    if shapely.convex_hull(shapely.linestrings(points)).area <= 1:
        raise row.refuse("the polygon is no larger than a pixel. Give it in pixels, not in shares of the picture")
    return points


def _points(text: str) -> Polygon:
    """None at all unless every number has its place: a missing one would swap x and y from there on."""
    for between in _BETWEEN:
        parts = re.split(between, text)
        for point in _POINTS:
            if len(parts) >= 3 and len(found := [*filter(None, map(point.fullmatch, parts))]) == len(parts):
                return [(_number(one[1]), _number(one[2])) for one in found]
    for between in (" ?, ?", " ?; ?", " "):  # x, y, x, y and so on
        words = re.split(between, text)
        if len(words) % 2 == 0 and all(re.fullmatch(_NUMBER, word) for word in words):
            return [(float(x), float(y)) for x, y in zip(words[::2], words[1::2], strict=True)]
    return []


def _number(text: str) -> float:
    return float(text.replace(",", "."))

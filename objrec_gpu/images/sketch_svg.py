"""Reading the strokes of an SVG drawing."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import Any

import numpy as np
import svgelements

from objrec_gpu.core.errors import ImageError
from objrec_gpu.core.features import Array
from objrec_gpu.images.sketch import ARC_STEP, Sketch, place
from objrec_gpu.images.svg_clipping import Area, Budget, clipped, fills_its_box
from objrec_gpu.images.svg_document import Clip, Document, Shape
from objrec_gpu.images.svg_style import WHITE, paint

_BASIC_SHAPES = {
    "line": svgelements.SimpleLine,
    "polyline": svgelements.Polyline,
    "polygon": svgelements.Polygon,
    "rect": svgelements.Rect,
    "circle": svgelements.Circle,
    "ellipse": svgelements.Ellipse,
}
_GEOMETRY = {"points", "x", "y", "width", "height", "x1", "y1", "x2", "y2", "cx", "cy", "r", "rx", "ry"}
_CURVE_SAMPLES = np.linspace(0, 1, 33)


@dataclass(frozen=True)
class _Mark:
    """What one shape leaves on the page."""

    strokes: list[Array]
    low: Array
    high: Array
    fill: str | None
    is_outlined: bool  # in another colour than its fill


def read_svg(content: bytes) -> Sketch:
    with _parsing("a size, a position or a style"), np.errstate(all="ignore"):  # `place` refuses what overflows
        document = Document(content)
        marks = _without_paper(list(_marks(document.shapes)), document)
    # Editors save what was pushed off the page, which no viewer shows. If that is everything, the page is wrong.
    shown = [mark for mark in marks if document.page and (mark.high >= 0).all() and (mark.low <= document.page).all()]
    strokes = [stroke for mark in shown or marks for stroke in mark.strokes]
    if strokes:
        return place(strokes, document.page)
    if document.ignored:
        kinds = " and ".join(sorted(document.ignored))
        raise ImageError(f"the SVG has only {kinds}, and only lines and shapes are read: export it as PNG")
    raise ImageError("the sketch is empty: the SVG has no visible line or shape")


@contextmanager
def _parsing(what: str) -> Iterator[None]:
    try:
        yield
    except (ImageError, MemoryError):
        raise
    except Exception as error:  # the parsers raise anything, and their own words do not say where
        raise ImageError(f"damaged SVG: {what} is malformed, or in units that are not supported") from error


def _marks(shapes: list[Shape]) -> Iterator[_Mark]:
    budget = Budget()

    @lru_cache(maxsize=64)
    def area(clip: Clip) -> Area | None:
        outlines = [strokes for shape in clip if (strokes := _on_page(shape, is_filled=True))]
        budget.spend(sum(len(stroke) for strokes in outlines for stroke in strokes))
        return Area(outlines, budget) if outlines else None

    for shape in shapes:
        fill, pen = paint(shape.style, "fill"), paint(shape.style, "stroke")
        strokes = _on_page(shape, is_filled=not pen) if fill or pen else []
        if strokes and shape.clips:
            strokes = clipped(strokes, not pen, [*filter(None, map(area, dict.fromkeys(shape.clips)))], budget)
        if strokes:
            points = np.concatenate(strokes)
            yield _Mark(strokes, points.min(0), points.max(0), fill, pen not in (None, fill))


def _on_page(shape: Shape, is_filled: bool) -> list[Array]:
    with _parsing(f"a coordinate of a <{shape.tag}>"):
        strokes, matrix = _subpaths(shape), _matrix(shape.transforms)
    if is_filled:  # a fill closes its shape, and a straight line has no inside
        strokes = [np.vstack([stroke, stroke[:1]]) for stroke in strokes if len(stroke) > 2]
    linear = np.array([[matrix.a, matrix.b], [matrix.c, matrix.d]])
    return [stroke @ linear + (float(matrix.e), float(matrix.f)) for stroke in strokes if matrix.determinant]


@lru_cache(maxsize=256)
def _matrix(transforms: tuple[str, ...]) -> Any:
    if not transforms:
        return svgelements.Matrix()
    outer = _matrix(transforms[:-1])
    with _parsing(f'the transform "{transforms[-1][:60]}"'):
        inner = svgelements.Matrix(transforms[-1])
        inner.render(ppi=96)
        return inner * outer


def _subpaths(shape: Shape) -> list[Array]:
    """Each unbroken run of the pen, as (N, 2) in the shape's own units."""
    runs: list[list[Any]] = []
    for segment in _segments(shape):
        if isinstance(segment, svgelements.Move) or segment.start is None:
            runs.append([])
            continue
        if not runs:
            runs.append([])
        if not runs[-1]:
            runs[-1].append((segment.start.x, segment.start.y))
        if isinstance(segment, svgelements.Arc):
            if segment.sweep:
                steps = max(8, math.ceil(abs(segment.sweep) / ARC_STEP))
                runs[-1] += segment.npoint(np.linspace(0, 1, steps + 1)[1:-1]).tolist()
        elif not isinstance(segment, svgelements.Linear):
            runs[-1] += segment.npoint(_CURVE_SAMPLES[1:-1]).tolist()
        runs[-1].append((segment.end.x, segment.end.y))
    return [np.array(run, float) for run in runs if run]


def _segments(shape: Shape) -> Any:
    if shape.tag == "path":
        path = svgelements.Path()
        with suppress(ValueError, TypeError, AttributeError):  # viewers draw a path up to its first error
            path.parse(shape.attributes.get("d", ""))
        return takewhile(lambda one: one.end is not None and None not in (one.end.x, one.end.y), path)
    required = {"rect": ("width", "height"), "circle": ("r",)}.get(shape.tag, ())
    if not all(name in shape.attributes for name in required):  # the library would take 1, not 0
        return []
    basic = _BASIC_SHAPES[shape.tag]({name: value for name, value in shape.attributes.items() if name in _GEOMETRY})
    basic.render(ppi=96, width=shape.viewport[0], height=shape.viewport[1], font_size=16, font_height=8)
    return basic.segments(transformed=False)


def _without_paper(marks: list[_Mark], document: Document) -> list[_Mark]:
    """Leave out the background, and patches of its colour that show against nothing."""
    if not marks:
        return []
    if document.page:
        to_page = _matrix((document.to_page,))
        page = np.minimum(document.page, np.multiply(document.viewport, (to_page.a, to_page.d)))
    else:
        page = np.ptp([corner for mark in marks for corner in (mark.low, mark.high)], axis=0)
    paper, kept, patches = None, [], []
    inked = np.full(2, np.inf), np.full(2, -np.inf)  # around the filled shapes so far
    for mark in marks:
        if _is_background(mark, page if document.page or len(marks) > 1 else None, document):
            paper = mark.fill
        elif mark.fill != (paper or WHITE):
            kept.append(mark)
            if mark.fill:
                inked = np.minimum(inked[0], mark.low), np.maximum(inked[1], mark.high)
        elif mark.is_outlined or ((mark.low < inked[1]) & (mark.high > inked[0])).all():
            kept.append(mark)
        else:
            patches.append(mark)
    # White shapes with nothing else, not even a background, are meant for a dark one.
    return kept if kept or paper else patches


def _is_background(mark: _Mark, page: Array | None, document: Document) -> bool:
    """An outlined rectangle is kept: on a page cut to the drawing, it is the object."""
    if mark.is_outlined or len(mark.strokes) > 1:
        return False
    size = mark.high - mark.low
    is_percent = not document.page and np.allclose(size, document.viewport)  # 100% of a page that is not given
    is_whole = is_percent or (page is not None and (size >= 0.98 * page).all())
    return bool(is_whole and fills_its_box(mark.strokes[0], 0.95))  # it may be a path, or have round corners

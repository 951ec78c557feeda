"""The visible shapes of an SVG document. Nothing that it refers to is opened."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from svgelements import Length, Viewbox

from objrec_gpu.core.errors import ImageError
from objrec_gpu.images.formats import UNSUPPORTED
from objrec_gpu.images.sketch import check_points
from objrec_gpu.images.svg_style import CLIPS, INITIAL, Style, Styles, paint

MAX_ELEMENTS = 50_000  # in the file, and again with every `use` expanded
MAX_DEPTH = 200

Size = tuple[float, float]

_NAMESPACE = "{http://www.w3.org/2000/svg}"
_SHAPES = {"path", "line", "polyline", "polygon", "rect", "circle", "ellipse"}
_IGNORED = {"text": "text", "flowRoot": "text", "foreignObject": "text", "image": "embedded images"}
_NUMBER = re.compile(r"\d*\.\d+|\d+|[zZ]")  # z is the one command without a number
_REFERENCE = re.compile(r"""url\(\s*["']?#([^"')\s]+)""")
_DEFAULT_VIEWPORT = (300.0, 150.0)  # as in browsers


@dataclass(frozen=True, eq=False)
class Shape:
    tag: str
    attributes: dict[str, str]
    style: Style
    transforms: tuple[str, ...]  # outermost first; together they lead to the page's pixels
    viewport: Size  # what percentages refer to
    clips: tuple["Clip", ...] = ()  # it shows only where each of them covers it


Clip = tuple[Shape, ...]


class Document:
    def __init__(self, content: bytes) -> None:
        root = _parse(content)
        self._styles = Styles(root)
        self._by_id = {element.get("id"): element for element in reversed(list(root.iter()))}
        self._visits = self._numbers = 0
        self._known_clips: dict[tuple[Element, tuple[str, ...]], tuple[Clip, ...]] = {}
        self.ignored: set[str] = set()  # the kinds of visible content that give no stroke
        self.page = _page(root)
        self.to_page, self.viewport = _fit(root, self.page or _DEFAULT_VIEWPORT)
        style = self._styles.of(root, INITIAL)
        outermost = (self.to_page,)
        self.shapes = [
            shape for child in root if style for shape in self._visit(child, style, outermost, self.viewport, (root,))
        ]

    def _visit(
        self, element: Element, inherited: Style, transforms: tuple[str, ...], viewport: Size, path: tuple[Element, ...]
    ) -> Iterator[Shape]:
        self._count_visit(path)
        # Viewers leave out a `use` that refers to itself.
        if element in path or not (style := self._styles.of(element, inherited)):
            return
        if "transform" in style:
            transforms += (style["transform"],)
        if _tag(element) == "use":
            transforms += (_offset(element, viewport),)
        clips = self._clips(style, transforms, viewport, (*path, element))
        for shape in self._content(element, style, transforms, viewport, path):
            yield replace(shape, clips=clips + shape.clips) if clips else shape

    def _content(
        self, element: Element, style: Style, transforms: tuple[str, ...], viewport: Size, path: tuple[Element, ...]
    ) -> Iterator[Shape]:
        tag, children = _tag(element), list(element)
        if tag in _SHAPES:
            if style["visibility"] == "visible":
                self._numbers += _NUMBER.subn("", element.get("d") or element.get("points", ""))[1]
                check_points(self._numbers // 2)
                yield Shape(tag, element.attrib, style, transforms, viewport)
            return
        if tag == "use":
            link = element.get("href", element.get("{http://www.w3.org/1999/xlink}href", "")).strip()
            children = [self._by_id[link[1:]]] if link.startswith("#") and link[1:] in self._by_id else []
        elif tag == "svg" or (tag == "symbol" and _tag(path[-1]) == "use"):
            given = element.attrib | (path[-1].attrib if _tag(path[-1]) == "use" else {})
            size = _length(given.get("width", "100%"), viewport[0]), _length(given.get("height", "100%"), viewport[1])
            offset = _offset(element, viewport)
            fit, viewport = _fit(element, size)
            transforms += (offset, fit)
        elif tag == "switch":  # Illustrator puts its private data first, behind an extension
            children = [child for child in children if "requiredExtensions" not in child.attrib][:1]
        elif tag not in ("g", "a"):
            if tag in _IGNORED:
                self.ignored.add(_IGNORED[tag])
            return
        for child in children:
            yield from self._visit(child, style, transforms, viewport, (*path, element))

    def _clips(
        self, style: Style, transforms: tuple[str, ...], viewport: Size, path: tuple[Element, ...]
    ) -> tuple[Clip, ...]:
        """The clip path and the mask that a style names. A mask counts as the area of its shapes, however dark."""
        clips: tuple[Clip, ...] = ()
        for reference in filter(None, (_REFERENCE.match(style.get(name, "")) for name in CLIPS)):
            element = self._by_id.get(reference[1])
            if element is not None and element not in path and _tag(element) in ("clipPath", "mask"):
                if (key := (element, transforms)) not in self._known_clips:
                    self._known_clips[key] = self._read_clip(element, transforms, viewport, (*path, element))
                clips += self._known_clips[key]
        return tuple(dict.fromkeys(clips))

    def _read_clip(
        self, element: Element, transforms: tuple[str, ...], viewport: Size, path: tuple[Element, ...]
    ) -> tuple[Clip, ...]:
        """Nothing for one that is not made of shapes in the user's units: it then hides nothing."""
        for part in element.iter():
            self._count_visit(path)
            if _tag(part) in _IGNORED or "objectBoundingBox" in map(part.get, ("clipPathUnits", "maskContentUnits")):
                return ()
        style = self._styles.of(element, INITIAL) or INITIAL
        inner = (*transforms, style.get("transform", ""))
        shapes = tuple(shape for child in element for shape in self._visit(child, style, inner, viewport, path))
        if _tag(element) == "mask" and not all(paint(shape.style, "fill") for shape in shapes):
            return ()  # it is drawn with a pen, whose width is not known here
        return shapes, *self._clips(style, transforms, viewport, path)

    def _count_visit(self, path: tuple[Element, ...]) -> None:
        self._visits += 1
        _check_elements(self._visits)
        if len(path) > MAX_DEPTH:
            raise ImageError(f"the SVG is nested deeper than the limit of {MAX_DEPTH}")


class _Builder(TreeBuilder):
    """Stops at the first sign that the file is no SVG, or too large a one."""

    count = 0

    def start(self, tag: str, attrs: dict[str, str], /) -> Element:
        if not self.count and tag.removeprefix(_NAMESPACE) != "svg":
            raise ImageError(UNSUPPORTED)
        self.count += 1
        _check_elements(self.count)
        return super().start(tag, attrs)


def _parse(content: bytes) -> Element:
    # Expat reads the encoding, bounds the expansion of entities, and loads no external entity or DTD.
    parser = XMLParser(target=(builder := _Builder()))
    try:
        parser.feed(content.lstrip())
        root: Element = parser.close()
    except (ParseError, ValueError, LookupError) as error:
        is_svg = builder.count or b"<svg" in content
        raise ImageError(f"truncated or damaged SVG ({error})" if is_svg else UNSUPPORTED) from error
    return root


def _check_elements(count: int) -> None:
    if count > MAX_ELEMENTS:
        raise ImageError(f"the SVG has more than the limit of {MAX_ELEMENTS:,} elements, counting each `use` of one")


def _tag(element: Element) -> str:
    return element.tag.removeprefix(_NAMESPACE)


def _length(text: str, whole: float) -> float:
    return float(Length(text).value(ppi=96, relative_length=whole, font_size=16, font_height=8))


def _offset(element: Element, viewport: Size) -> str:
    return f"translate({_length(element.get('x', '0'), viewport[0])},{_length(element.get('y', '0'), viewport[1])})"


def _view_box(element: Element) -> Viewbox | None:
    box = Viewbox(element.get("viewBox", ""))
    return box if (box.width or 0) > 0 and (box.height or 0) > 0 else None


def _page(root: Element) -> Size | None:
    """In pixels. A side that is missing or a percentage follows from the viewBox."""
    width, height = (max(0.0, _length(root.get(name, "0"), 0)) for name in ("width", "height"))
    if box := _view_box(root):
        scale = width / box.width or height / box.height or 1
        width, height = width or box.width * scale, height or box.height * scale
    return (width, height) if 0 < width * height < math.inf else None


def _fit(element: Element, size: Size) -> tuple[str, Size]:
    """The transform that fits an element's viewBox to `size`, and the viewport inside it."""
    if not (box := _view_box(element)):
        return "", size
    aspect = element.get("preserveAspectRatio")
    return Viewbox.viewbox_transform(0, 0, *size, box.x, box.y, box.width, box.height, aspect), (box.width, box.height)

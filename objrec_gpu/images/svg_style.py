"""How the elements of an SVG are painted: attributes, style sheets and inheritance."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element

import cssselect2
import tinycss2
from svgelements import Length
from tinycss2.color4 import parse_color

Style = dict[str, str]

INITIAL: Style = {
    "fill": "black",
    "stroke": "none",
    "color": "black",
    "fill-opacity": "1",
    "stroke-opacity": "1",
    "stroke-width": "1",
    "visibility": "visible",
}
WHITE = "#ffffff"
CLIPS = ("clip-path", "mask")

_PROPERTIES = {*INITIAL, *CLIPS, "display", "opacity", "transform"}  # only those of INITIAL are inherited


class Styles:
    def __init__(self, root: Element) -> None:
        matcher = cssselect2.Matcher()
        for sheet in root.iterfind(".//{*}style"):
            for rule in tinycss2.parse_stylesheet(sheet.text or ""):
                if rule.type == "qualified-rule" and (declarations := list(_declarations(rule.content))):
                    with suppress(cssselect2.SelectorError):  # as viewers do
                        for selector in cssselect2.compile_selector_list(rule.prelude):
                            matcher.add_selector(selector, declarations)
        self._matcher = matcher
        self._nodes = {
            node.etree_element: node for node in cssselect2.ElementWrapper.from_xml_root(root).iter_subtree()
        }
        self._declared: dict[Element, Style] = {}

    def of(self, element: Element, inherited: Style) -> Style | None:
        """None if the element and all that it holds are hidden."""
        if element not in self._declared:
            self._declared[element] = self._cascade(element)
        style = {name: inherited[name] for name in INITIAL} | self._declared[element]
        return None if style.get("display") == "none" or _is_zero(style.get("opacity", "1")) else style

    def _cascade(self, element: Element) -> Style:
        found = [(name, value, False) for name, value in element.attrib.items() if name in _PROPERTIES]
        for _, _, pseudo_element, declarations in self._matcher.match(self._nodes[element]):
            found += [] if pseudo_element else declarations
        found += _inline(element.get("style", ""))
        style = {name: value.strip() for name, value, _ in sorted(found, key=lambda each: each[2])}
        style = {name: value if name in CLIPS else value.lower() for name, value in style.items()}  # ids have a case
        return {name: value for name, value in style.items() if value not in ("", "inherit")}


def paint(style: Style, part: str) -> str | None:
    """The "fill" or the "stroke", spelled so that equal colours compare equal. None if it leaves no mark."""
    if _is_zero(style[f"{part}-opacity"]) or (part == "stroke" and _is_zero(style["stroke-width"])):
        return None
    return _colour(style["color"] if style[part] == "currentcolor" else style[part])


@lru_cache(maxsize=256)
def _colour(text: str) -> str | None:
    colour = parse_color(text)
    if colour is None or isinstance(colour, str):  # a gradient, a pattern or a variable
        return None if text == "none" else text
    if not colour.alpha:
        return None
    if colour.space != "srgb":
        return text
    return "#" + "".join(f"{round(255 * (value or 0)):02x}" for value in colour.coordinates)


@lru_cache(maxsize=256)
def _is_zero(text: str) -> bool:
    return not text[0].isalpha() and bool(Length(text).amount <= 0)


@lru_cache(maxsize=256)
def _inline(text: str) -> list[tuple[str, str, bool]]:
    return list(_declarations(text))


def _declarations(block: Any) -> Iterator[tuple[str, str, bool]]:
    """Yield the name, the value and whether it is marked important."""
    for each in tinycss2.parse_blocks_contents(block, skip_comments=True):
        if each.type == "declaration" and each.lower_name in _PROPERTIES:
            yield each.lower_name, tinycss2.serialize(each.value), each.important

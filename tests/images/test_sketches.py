"""Vector sketches: SVG as drawing programs save it, and JSON lines and arcs."""

import json
import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from objrec_gpu.core.errors import ImageError, UsageError
from objrec_gpu.images.decode import MAX_SKETCH_BYTES, SelectionError, load, select
from objrec_gpu.images.find import list_images

PAGE = 'width="400" height="300"'
NAMESPACES = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
BOX = '<rect x="100" y="50" width="200" height="150" fill="none" stroke="black"/>'
EXTENT = pytest.approx([100, 50, 300, 200], abs=0.1)  # of BOX; samples miss a curve's extreme by less
STRAY = 'd="M10 10H390V290"'


def svg(body, page=PAGE):
    return f"<svg {NAMESPACES} {page}>{body}</svg>".encode()


def strokes(content):
    return load(content if isinstance(content, bytes) else json.dumps(content).encode(), 64).strokes


def extent(content):
    points = np.concatenate(strokes(content))
    return [*points.min(0), *points.max(0)]


@pytest.mark.parametrize(
    "body",
    [
        BOX,
        '<path d="m100 50h200v150H100z"/>',
        '<path d="M100 125A100 75 0 0 1 300 125a100 75 0 01-200 0"/>',
        '<path d="M100 200C100 0 300 0 300 200"/>',
        '<path d="M100 200Q200-100 300 200"/>',
        '<path d="M100 50H300V200L nonsense"/>',
        '<path d="M100 50H300V200Hz"/><path d="var(--a)"/>',
        '<path d="M100 50A0 0 0 0 0 300 200" stroke="red"/>',
        '<ellipse cx="200" cy="125" rx="100" ry="75"/>',
        '<circle r="50" transform="matrix(2 0 0 1.5 200 125)"/>',
        '<rect x="25%" y="50px" width="50%" height="50%" rx="20"/>',
        '<polygon points="100,50 300,50 200,200"/>',
        '<line x1="100" y1="50" x2="300" y2="200" stroke="url(#gradient)"/>',
        '<g transform="translate(300 50)"><g transform="rotate(90) scale(2)"><rect width="75" height="100"/></g></g>',
        '<defs><rect id="a" width="200" height="150"/></defs><use xlink:href="#a" x="100" y="50"/>',
        '<use href="#a" x="100" y="50" width="200" height="150"/>'
        '<symbol id="a" viewBox="0 0 4 3"><rect width="4" height="3"/></symbol>',
        '<svg x="100" y="50" width="200" height="150" viewBox="0 0 4 3"><rect width="4" height="3"/></svg>',
        f'<switch><foreignObject requiredExtensions="x"/><a>{BOX}</a><path {STRAY}/></switch>',
        f'<g visibility="hidden"><g visibility="visible">{BOX}</g></g>',
        f'<g id="a">{BOX}<use href="#a"/></g>',
        '<g fill="none"><path class="a b" d="M100 50L300 200"/></g><style>g > .a.b {stroke: #000}</style>',
        '<path d="M100 50L300 200" style="stroke: light-dark(rgb(0, 0, 0), rgb(255, 255, 255))"/>',
    ],
)
def test_geometry_lands_where_a_viewer_draws_it(body):
    assert extent(svg(body)) == EXTENT


@pytest.mark.parametrize(
    "extra",
    [
        f'<g style="display:none"><path {STRAY} style="display:inline"/></g>',
        f'<g opacity="0"><path {STRAY} opacity="1"/></g>',
        f'<g visibility="hidden"><path {STRAY}/></g>',
        f'<path {STRAY} fill="transparent" stroke="red" stroke-width="0"/>',
        f'<path {STRAY} fill-opacity="0"/>',
        f'<style>.a {{display: none !important}}</style><path class="a" style="display:inline" {STRAY}/>',
        *(f"<{tag}><path {STRAY}/></{tag}>" for tag in ("defs", "symbol", "mask", "clipPath", "marker", "pattern")),
        '<text x="5" y="20">mug</text><image width="400" height="300" href="photo.png"/>',
        '<rect/><circle cx="5"/><path/><polyline stroke="red"/><line x2="9" y2="9"/>',
        '<rect width="100%" height="100%" fill="#123"/>',
        '<path d="M0 0H400V300H0Z" fill="rgb(255,255,255)" stroke="none"/>',
        '<rect x="-50" y="-50" width="900" height="900" rx="9" fill="ivory"/>',
        '<rect x="5" y="5" width="40" height="20" fill="#FFF"/>',
        '<circle cx="-500" cy="50" r="40"/><circle cx="50" cy="350" r="40"/>',
    ],
)
def test_what_shows_no_line_gives_no_stroke(extra):
    assert extent(svg(extra + BOX)) == EXTENT


_OUTSIDE = '<path d="M500 20V-90H300" fill="none" stroke="black"/>'
_EXPORTS = {
    "Figma": '<g clip-path="url(#clip0_1_2)"><rect width="400" height="300" fill="#F5F5F5"/>{}</g>'
    '<defs><clipPath id="clip0_1_2"><rect width="400" height="300" fill="white"/></clipPath></defs>',
    "Figma, round frame": '<g clip-path="url(#c)"><rect x="-9" width="500" height="300" fill="#123"/>{}</g>'
    '<defs><clipPath id="c"><rect width="400" height="300" rx="16" fill="white"/></clipPath></defs>',
    "Figma, mask": '<mask id="m" style="mask-type:luminance" maskUnits="userSpaceOnUse" width="400" height="300">'
    '<path d="M400 0H0V300H400V0Z" fill="white"/></mask><g mask="url(#m)">{}</g>',
    "Illustrator": "<style>.st0{{clip-path:url(#SVGID_2_);}}.st1{{fill:none}}</style><g><defs>"
    '<rect id="SVGID_1_" class="st1" width="400" height="300"/></defs><clipPath id="SVGID_2_">'
    '<use xlink:href="#SVGID_1_" style="overflow:visible;"/></clipPath><g class="st0">{}</g></g>',
    "Inkscape": '<defs><clipPath clipPathUnits="userSpaceOnUse" id="clipPath9">'
    '<path d="M0 0H100V75H0Z" transform="scale(2)"/></clipPath></defs>'
    '<g transform="matrix(2 0 0 -2 0 300)" clip-path="url(#clipPath9)">'
    '<g transform="matrix(.5 0 0 -.5 0 150)">{}</g></g>',
}


@pytest.mark.parametrize("program", _EXPORTS)
def test_clip_around_an_export_hides_only_what_lies_off_the_page(program):
    assert np.allclose(strokes(svg(_EXPORTS[program].format(BOX + _OUTSIDE))), strokes(svg(BOX)))


_CLIPS = (
    '<clipPath id="box"><rect x="100" y="50" width="200" height="150"/></clipPath>'
    '<clipPath id="left"><rect width="300" height="200"/></clipPath>'
    '<clipPath id="both" clip-path="url(#left)"><rect x="100" y="50" width="300" height="250"/></clipPath>'
    '<clipPath id="halves"><path d="M100 50h120v150H100z"/><path d="M180 50h120v150H180z"/></clipPath>'
    '<clipPath id="ring" clip-rule="evenodd"><path d="M0 0H400V300H0ZM100 50H300V200H100Z"/></clipPath>'
    '<clipPath id="word"><text>mug</text></clipPath><clipPath id="self" clip-path="url(#self)"/>'
)


@pytest.mark.parametrize(
    ("body", "length"),
    [
        ('<path d="M0 125H400M200 0V300" stroke="red" clip-path="url(#box)"/>', 350),
        (f"""<g style="clip-path: url('#box')">{BOX}</g>""", 700),
        ('<rect width="400" height="300" fill="url(#gradient)" clip-path="url(#box)"/>', 700),
        ('<rect x="100" y="50" width="290" height="240" clip-path="url(#left)"/>', 700),
        ('<rect width="400" height="300" clip-path="url(#both)"/>', 700),
        ('<rect width="400" height="300" clip-path="url(#halves)"/>', 780),  # both halves draw where they overlap
        *((f'<g clip-path="url(#{name})">{BOX}</g>', 700) for name in ("ring", "word", "self", "absent")),
    ],
)
def test_a_clip_cuts_lines_and_gives_a_fill_its_boundary(body, length):
    # The edge of a clip is known to 0.3% of its size.
    assert extent(svg(_CLIPS + body)) == pytest.approx([100, 50, 300, 200], abs=1)
    found = sum(np.hypot(*np.diff(stroke, axis=0).T).sum() for stroke in strokes(svg(_CLIPS + body)))
    assert found == pytest.approx(length, abs=5)


def test_small_shapes_on_the_edge_of_a_large_clip_are_each_cut():
    dots = "".join(f'<circle cx="{x}" cy="300" r="3"/>' for x in range(40, 360, 8))
    found = strokes(svg(_EXPORTS["Figma, round frame"].format(dots)))
    width, height = np.ptp(np.concatenate(found), axis=0)
    assert len(found) >= 2 * 40  # an arc and its chord
    assert height / width == pytest.approx(3 / 318, rel=0.2)  # the edge is known to 0.3% of the clip


@pytest.mark.parametrize("background", ['<rect width="400" height="300"/>', ""])
@pytest.mark.parametrize("paint", ['fill="none" stroke="white"', 'fill="white"'])
def test_light_drawing_is_the_same_as_a_dark_one(background, paint):
    light = svg(background + BOX.replace('fill="none" stroke="black"', paint))
    assert np.array_equal(load(light, 128).pixels, load(svg(BOX), 128).pixels)


def test_white_shape_on_a_filled_one_is_a_hole():
    assert len(strokes(svg('<circle cx="200" cy="150" r="99"/><circle cx="200" cy="150" r="50" fill="white"/>'))) == 2


def test_outlined_rectangle_that_fills_its_page_is_the_drawing():
    assert len(strokes(svg('<rect width="400" height="300" fill="white" stroke="black"/>'))) == 1


def test_only_a_fill_closes_a_path_and_a_move_lifts_the_pen():
    path = 'd="M100 50H300V200M50 50V250H90"'
    assert [len(stroke) for stroke in strokes(svg(f"<path {path}/>"))] == [4, 4]
    assert [len(stroke) for stroke in strokes(svg(f'<path {path} stroke="red"/>'))] == [3, 3]


@pytest.mark.parametrize(
    ("page", "size", "expected"),
    [
        ('viewBox="0 0 400 300"', (400, 300), [100, 50, 300, 200]),
        ('viewBox="-10,-20,400,300" width="100%" height="100%"', (400, 300), [110, 70, 310, 220]),
        ('viewBox="0 0 400 300" width="800"', (800, 600), [200, 100, 600, 400]),
        ('viewBox="0 0 400 300" width="101.6mm" height="3in"', (384, 288), [96, 48, 288, 192]),
        ('viewBox="0 0 400 300" width="600" height="300"', (600, 300), [200, 50, 400, 200]),
        ('viewBox="0 0 400 300" width="800" height="300" preserveAspectRatio="none"', (800, 300), [200, 50, 600, 200]),
        ('width="300pt" height="225pt"', (400, 300), [100, 50, 300, 200]),
    ],
)
def test_page_gives_the_coordinates(page, size, expected):
    picture = load(svg(BOX, page), 64)
    assert (picture.width, picture.height) == size
    assert extent(svg(BOX, page)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    "page",
    [
        "",
        'width="100%" height="100%"',
        'width="auto" height="auto"',
        'width="150" height="100"',
        'width="40" height="30"',
        'width="4000" height="4000"',
        'viewBox="0 0 400 300" width="16"',
        'viewBox="0 0 400 300" width="1e6"',
    ],
)
@pytest.mark.parametrize("background", ["", '<rect width="100%" height="100%" fill="#eee"/>'])
def test_drawing_without_a_suitable_page_is_fitted_whole(page, background):
    assert extent(svg(background + BOX, page)) == pytest.approx([19, 18.7, 493, 374.3], abs=0.1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "iso-8859-1"])
def test_illustrator_prologue_in_any_encoding(encoding):
    text = f"""<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?><!-- café -->
    <!DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN" "svg11.dtd" [<!ENTITY ns_svg "http://www.w3.org/2000/svg">]>
    <svg xmlns="&ns_svg;" x="7px" y="7px" {PAGE}>{BOX}</svg>"""
    assert extent(text.encode(encoding)) == EXTENT


def test_nothing_that_a_file_refers_to_is_read(tmp_path):
    other, sheet = tmp_path / "other.svg", tmp_path / "sheet.css"
    other.write_bytes(svg(f'<path id="a" {STRAY}/>'))
    sheet.write_text("rect {display: none}")
    assert (
        extent(svg(f'<style>@import "{sheet}";</style><use href="{other}#a"/><image href="{other}"/>{BOX}')) == EXTENT
    )
    with pytest.raises(ImageError, match="entity"):
        strokes(f'<!DOCTYPE svg [<!ENTITY a SYSTEM "{other}">]>'.encode() + svg("&a;"))


@pytest.mark.parametrize("side", [64, 1024])
@pytest.mark.parametrize("box", [None, [90, 40, 200, 120]])
def test_region_is_drawn_at_the_full_side_with_a_constant_pen(side, box):
    picture = load(svg(BOX), side, select(box))
    assert picture.region == ((92, 42, 200, 120) if box else (92, 42, 308, 208))
    crop = picture.crop(side).pixels
    assert crop.shape[1] == pytest.approx(side, abs=1)  # the region's edges are rounded to pixels
    column = 255.0 - picture.pixels[: len(picture.pixels) // 2, picture.pixels.shape[1] // 2, 0]
    assert column.sum() / 255 == pytest.approx(2, abs=0.4)
    centre = np.average(np.arange(len(column)) + 0.5, weights=column)
    assert centre == pytest.approx(50 * len(picture.pixels) / 300, abs=0.3)
    assert cv2.imdecode(picture.jpeg(32), cv2.IMREAD_COLOR).shape == (24, 32, 3)


def test_box_and_mask_are_in_the_pixels_of_the_page():
    mask = np.zeros((300, 400), np.uint8)
    mask[:, 200:] = 255
    picture = load(svg(BOX), 512, select(mask=mask))
    assert picture.region == (200, 42, 308, 208)
    assert picture.crop(512).mask[:, 2:].all()
    assert max(load(svg(BOX), 512, select([100, 50, 101, 51])).pixels.shape) == 4096
    with pytest.raises(SelectionError, match="outside the drawing"):
        load(svg(BOX), 64, select([0, 0, 20, 20]))
    with pytest.raises(UsageError, match="export the mask as PNG"):
        select(mask=svg(BOX))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
def test_both_json_forms_agree_in_any_units(unit, encoding):
    line, arc = [[0, 0], [2, 0]], [[2, 0], [1, 1], [0, 0]]
    named = [{"line": np.multiply(line, unit).tolist()}, {"arc": np.multiply(arc, unit).tolist()}]
    found, expected = strokes(json.dumps(named, indent=2).encode(encoding)), strokes([line, arc])
    assert np.allclose(np.concatenate(found), np.concatenate(expected))
    assert expected[1][:, 1].max() > expected[0][0, 1]  # y runs down


@pytest.mark.parametrize("degrees", [(0, 10, 90), (90, 80, 0), (0, 20, 300), (0, -200, -270), (0, 180, 360)])
def test_arc_follows_the_circle_through_its_middle_point(degrees):
    arc = [[np.cos(angle), np.sin(angle)] for angle in np.radians(degrees)]
    radius, found = (stroke @ [1, 1j] for stroke in strokes([[[0, 0], [1, 0]], arc]))
    found = (found - radius[0]) / (radius[1] - radius[0])
    assert np.allclose(abs(found), 1)
    assert np.degrees(np.unwrap(np.angle(found))[[0, -1]]) == pytest.approx(degrees[::2], abs=1e-6)


@pytest.mark.parametrize("middle", [[0.1, 0.2], [0, 0], [3, 6]])
def test_collinear_arc_is_a_line(middle):
    assert np.array_equal(strokes([[[0, 0], middle, [3, 6]]]), strokes([[[0, 0], [3, 6]]]))


def test_polyline_of_three_points_keeps_its_corner():
    assert len(strokes([{"polyline": [[0, 0], [1, 1], [2, 0]]}])[0]) == 3


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        ([[0, 0], [float("nan"), 1]], "point 2 .* NaN"),
        ([[0, 0], [10**400, 1]], "too large"),
        ([[0, 0]], "this has 1"),
        ([[0, 0]] * 4, "polyline"),
        ({"arc": [[0, 0], [1, 1]]}, "an arc has 3"),
        ({"circle": []}, "circle"),
        ([[0, "1"], [1, 1]], "point 1 .* not two numbers"),
        ([[0, True], [1, 1]], "not two numbers"),
        ([0, 0, 1, 1], "not two numbers"),
        (None, "not a list of points"),
    ],
)
def test_json_error_names_the_item_and_the_cause(item, cause):
    with pytest.raises(ImageError, match=f"item 2 .*{cause}"):
        strokes([[[0, 0], [1, 1]], item])


_DOUBLING = "".join(f'<g id="a{n + 1}"><use href="#a{n}"/><use href="#a{n}"/></g>' for n in range(40))
_ENTITIES = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(12))
_REFUSED = {
    "sketch is empty": b"[]",
    "only dots": b"[[[1,1],[1,1]]]",
    "not a sketch": b'{"url": "a.jpg"}',
    "not valid JSON.*line 1": b"[[[0,0],[1,1]]",
    "not valid JSON.*column 1 ": b"// a mug\n[[[0,0],[1,1]]]",
    "damaged SVG": f'<!DOCTYPE svg [<!ENTITY a0 "mug">{_ENTITIES}]>'.encode() + svg("<desc>&a12;</desc>"),
    "no visible line": svg('<rect width="400" height="300" fill="white"/>'),
    "only a dot": svg('<circle cx="50" cy="50" r="1"/>'),
    "has only dots": svg('<path d="M5 5h0" stroke="red"/>'),
    "only embedded images and text": svg('<text>mug</text><image href="a.png"/>'),
    "truncated": svg(BOX)[:-3],
    "supported format": b"<html><svg/></html>",
    "too large": svg('<path d="M0 0L1e999 5" stroke="red"/>'),
    "MiB": b"[" + b" " * MAX_SKETCH_BYTES,
    "250,000 points": svg(f'<path d="M{"1 2 " * 250_001}"/>'),
    "limit of 250,000": json.dumps([{"polyline": [[0, 1]] * 250_001}]).encode(),
    "each `use`": svg(f'<defs><path id="a0"/>{_DOUBLING}</defs><use href="#a40"/>'),
    "50,000 elements": svg("<g/>" * 50_001),
    "under clip paths": svg(f'{_CLIPS}<path d="M{"0 0 400 300 " * 12_000}" stroke="red" clip-path="url(#box)"/>'),
    'transform "matrix.1 0." is malformed': svg('<circle r="50" transform="matrix(1 0)"/>'),
    "a coordinate of a <circle>": svg('<circle r="5" cy="5vw"/>'),
    "nested": svg("<g>" * 2000 + "</g>" * 2000),
}


@pytest.mark.parametrize("reason", _REFUSED)
def test_unusable_sketch_is_refused_with_the_reason(reason):
    with pytest.raises(ImageError, match=reason):
        load(_REFUSED[reason], 64)


_SAMPLES = [
    *(svg(export.format(BOX + _OUTSIDE)).decode() for export in _EXPORTS.values()),
    svg(
        '<path d="M100 125A100 75 0 0 1 300 125q9 90-200 0z" transform="rotate(9)"/>', 'viewBox="0 0 400 300"'
    ).decode(),
    '[[[0,0],[8,0]], {"arc": [[8,2],[11,5],[8,8]]}, {"polyline": [[8,0],[8,5],[9,10]]}]',
]


@settings(max_examples=150)
@given(st.data())
def test_sketch_with_any_values_is_refused_or_drawn_inside_its_canvas(data):
    parts = re.split(r"(-?[\d.]+)", data.draw(st.sampled_from(_SAMPLES)))
    values = st.sampled_from(["", "0", "-1", "1e-320", "1e99", "1e999", "NaN", "50%", "2em", "z", "1,2"])
    for number, value in data.draw(st.dictionaries(st.integers(1, len(parts) // 2), values, max_size=3)).items():
        parts[2 * number - 1] = value
    try:
        picture = load("".join(parts).encode(), 64)
    except ImageError:
        return
    points = np.concatenate(picture.strokes)
    assert (points >= 0).all() and (points <= (picture.width, picture.height)).all() and picture.pixels.min() < 255


def test_folder_gives_sketches_but_not_metadata(tmp_path):
    listed = {
        "a.json": json.dumps([[[0, 0], [1.5e3, -1]]], indent=4).encode("utf-16"),
        "b.json": b'[{"arc": [[0,0],[1,1],[2,0]]}]',
        "broken.svg": b"",
        "c.svg": svg(BOX),
        "unnamed": b'<?xml version="1.0"?>' + svg(BOX),
    }
    others = {
        "0001.json": b'{"url": "a.jpg", "caption": "[[[0,0],[1,1]]]"}',
        "boxes.json": b"[[1,2,3,4]]",
        "empty.json": b"[]",
        "log.json": b'[{"line": 3}]',
        "page.html": b"<html><svg/></html>",
        "voc.xml": b"<annotation/>",
    }
    for name, content in (listed | others).items():
        (tmp_path / name).write_bytes(content)
    listing = list_images(str(tmp_path), lambda names: False)
    assert listing.files == [str(tmp_path / name) for name in listed]
    assert listing.other_files == len(others)


def test_svg_parsers_are_not_imported_until_needed():
    code = "import sys, objrec_gpu.images.decode; sys.exit('svgelements' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

"""Sketches as PLASTIQUE's queries, in each form that people have them."""

import json

import cv2
import numpy as np
import pytest

from objrec_gpu.core.errors import ImageError

NAMES = ["rectangle", "quarter ring", "triangle", "T", "lamp"]


def as_json(strokes):
    return json.dumps([{"polyline": stroke.tolist()} for stroke in strokes]).encode()


def as_svg(strokes):
    paths = "".join(f'<path d="M {" ".join(f"{x},{y}" for x, y in stroke)}"/>' for stroke in strokes)
    page = '<svg xmlns="http://www.w3.org/2000/svg" width="300" height="300"><g fill="none" stroke="#000">{}</g></svg>'
    return page.format(paths).encode()


def ink(strokes, pen=2, side=300):
    lines = [np.rint(stroke * side / 300).astype(np.int32) for stroke in strokes]
    return cv2.polylines(np.zeros((side, side), np.uint8), lines, False, 255, pen, cv2.LINE_AA)


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def scan(strokes):
    light = np.linspace(150, 245, 300) - np.linspace(0, 30, 300)[:, None]
    grey = light * (1 - ink(strokes) / 400) + np.random.default_rng(0).normal(0, 3, (300, 300))
    return png(grey.clip(0, 255).astype(np.uint8))


def by_lamplight(strokes):
    """Faint pencil. The light falls off so that most of the page is darker than its mean."""
    light = 110 + 135 * np.linspace(0, 1, 1000) ** 1.5 - np.linspace(0, 40, 1000)[:, None]
    grey = light * (1 - ink(strokes, 2, 1000) / 700) + np.random.default_rng(0).normal(0, 4, (1000, 1000))
    return png(grey.clip(0, 255).astype(np.uint8))


def transparent(alpha, level):
    return png(np.dstack([np.full((*alpha.shape, 3), level, np.uint8), alpha]))


FORMS = {
    "json": as_json,
    "svg": as_svg,
    "dark on light": lambda strokes: png(~ink(strokes)),
    "light on dark": lambda strokes: png(ink(strokes)),
    "black on transparent": lambda strokes: transparent(ink(strokes), 0),
    "white on transparent": lambda strokes: transparent(ink(strokes), 255),
    "hairline on transparent": lambda strokes: transparent(ink(strokes, 1, 1200), 0),
    "felt pen": lambda strokes: png(~ink(strokes, 15, 1000)),
    "by lamplight": by_lamplight,
    "scan": scan,
}


def freehand(outline, gap):
    """Three strokes that stray by 1.5 pixels, and each stop `gap` pixels before the next."""
    along = np.r_[0, np.hypot(*np.diff(outline, axis=0).T).cumsum()]
    steps = np.arange(along[-1])
    points = np.column_stack([np.interp(steps, along, axis) for axis in outline.T])
    points += 1.5 * np.column_stack([np.sin(steps / 9), np.cos(steps / 13)])
    return [stroke[:-gap] for stroke in np.array_split(np.roll(points, 20, 0), 3)]


@pytest.fixture(scope="module")
def best(drawn):
    """best(driver, sketch) names the painted shape that scores highest."""
    galleries = {}

    def best(driver, sketch):
        if driver not in galleries:
            galleries[driver] = driver.gallery([drawn(name) for name in NAMES])
        return NAMES[driver.method.score(driver.query(sketch), galleries[driver], np.arange(len(NAMES)), 0).argmax()]

    return best


@pytest.mark.parametrize("form", FORMS)
def test_sketch_finds_the_object_that_it_outlines(pipeline, drawn, best, form):
    assert [best(pipeline, FORMS[form]([drawn.outline(name)])) for name in NAMES] == NAMES


@pytest.mark.parametrize("form", FORMS)
def test_sketch_is_known_for_a_drawing_and_has_the_parts_of_its_object(pipeline, drawn, form):
    shape = pipeline.query(FORMS[form]([drawn.outline("lamp")])).shape
    assert shape.column("shapes", "is_drawing")[0] and len(shape.centres()) == 3


@pytest.mark.parametrize("form", FORMS)
def test_pen_and_paper_hardly_change_the_contours(plastique, drawn, form):
    driver, strokes = plastique("plastique", "contours=1"), [drawn.outline("lamp")]
    assert driver.scores(FORMS[form](strokes), [as_json(strokes)])[0] > 0.95


def test_drawing_that_is_small_on_its_page_is_still_one_when_enlarged(plastique, drawn, best):
    driver, pages = plastique("plastique"), [png(~np.pad(ink([drawn.outline(name)]), (200, 1500))) for name in NAMES]
    assert driver.extract(pages)["shapes"]["is_drawing"].all()
    assert [best(driver, page) for page in pages] == NAMES


@pytest.mark.parametrize("pen", [20, 29])
def test_pen_too_broad_for_a_drawing_still_finds_the_object(plastique, drawn, best, pen):
    assert [best(plastique("plastique"), png(~ink([drawn.outline(name)], pen, 1000))) for name in NAMES] == NAMES


def test_light_print_on_a_dark_body_is_no_drawing(plastique, drawn):
    image = cv2.circle(drawn("rectangle", (20, 20, 20)), (150, 150), 20, (255, 255, 255), 2)
    assert not plastique("plastique").extract([image])["shapes"]["is_drawing"].any()


@pytest.mark.parametrize("side", [100, 150, 300])
def test_painted_shape_is_no_drawing_though_enlarging_it_sharpens_its_edge(plastique, drawn, side):
    features = plastique("plastique").extract([drawn(name, side=side) for name in NAMES])
    assert not features["shapes"]["is_drawing"].any()


@pytest.mark.parametrize("form", ["json", "dark on light"])
def test_strokes_may_wobble_and_need_not_close(plastique, drawn, best, form):
    found = [best(plastique("plastique"), FORMS[form](freehand(drawn.outline(name), gap=12))) for name in NAMES]
    assert found == NAMES


def test_published_outline_bridges_small_gaps(plastique, drawn):
    sketch = as_json(freehand(drawn.outline("T"), gap=4))
    assert len(plastique("plastique_published").graph(sketch)) >= 2


def test_sketch_of_lines_and_arcs_fires_the_rule_of_its_rendering(pipeline):
    arcs = [[[radius, 0], [radius * 0.5**0.5] * 2, [0, radius]] for radius in (90, 125)]
    sketch = json.dumps([*arcs, [[90, 0], [125, 0]], [[0, 90], [0, 125]]]).encode()
    assert list(pipeline.graph(sketch).nodes(data="rule")) == [(0, 11)]


@pytest.mark.filterwarnings("error")
def test_box_chooses_among_the_strokes_of_a_sketch(pipeline, drawn):
    sketch = as_svg([drawn.outline("T") / 3, drawn.outline("rectangle") * 0.8 + 60])
    assert len(pipeline.graph(sketch, box=(5, 5, 95, 95))) == 2


def test_stick_figure_has_a_part_for_each_stroke(plastique):
    graph = plastique("plastique").graph(b"[[[0,0],[100,0]], [[50,0],[50,80]]]")
    assert list(graph.edges(data="connection")) == [(0, 1, "side-end")]


@pytest.mark.parametrize("sketch", [as_json([]), as_svg([])], ids=["json", "svg"])
def test_empty_sketch_is_refused_with_the_reason(plastique, sketch):
    with pytest.raises(ImageError, match="empty"):
        plastique("plastique").query(sketch)

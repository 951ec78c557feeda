"""PLASTIQUE from pictures to curves, parts and graphs."""

import cv2
import networkx
import numpy as np
import pytest

from objrec_gpu.evaluation.rendering.assembled import photograph
from objrec_gpu.methods.plastique.config import PartConfig
from objrec_gpu.methods.plastique.curves import Curves, fit_bulge
from objrec_gpu.methods.plastique.cuts import cut_parts
from objrec_gpu.methods.plastique.masks import diameter
from objrec_gpu.methods.plastique.rings import area, trace

CHANGES = {
    "turned by 30": lambda drawn, name: drawn(name, degrees=30),
    "turned by 137": lambda drawn, name: drawn(name, degrees=137),
    "mirrored": lambda drawn, name: drawn(name)[:, ::-1],
    "halved": lambda drawn, name: drawn(name, side=150),
    "doubled": lambda drawn, name: drawn(name, side=600),
    "recoloured": lambda drawn, name: drawn(name, (240, 230, 90), (20, 30, 70)),
}


def downwards(graph):
    return sorted(graph, key=lambda part: graph.nodes[part]["y"])


def links(graph):
    return {frozenset(edge) for edge in graph.edges}


@pytest.mark.parametrize("degrees", [0, 30, 90, 137])
def test_rectangle_is_four_lines(pipeline, drawn, degrees):
    shape = pipeline.query(drawn("rectangle", degrees=degrees)).shape
    assert shape.column("curves", "bulge")[shape.column("curves", "on_outline")].tolist() == [0] * 4


@pytest.mark.parametrize(("name", "rule"), [("rectangle", 1), ("trapezoid", 6), ("quarter ring", 11), ("triangle", 41)])
@pytest.mark.parametrize("turns", range(4))
def test_plain_shape_is_one_part_that_fires_its_rule(pipeline, drawn, name, rule, turns):
    graph = pipeline.graph(np.rot90(drawn(name), turns))
    assert [rule for _, rule in graph.nodes(data="rule")] == [rule]


@pytest.mark.parametrize("degrees", [0, 30, 90, 137])
def test_t_is_two_parts_joined_end_to_side(pipeline, drawn, degrees):
    graph = pipeline.graph(drawn("T", degrees=degrees))
    assert list(graph.edges(data="connection")) == [(0, 1, "side-end")]  # the bar is the larger
    assert [share for _, share in graph.nodes(data="share")] == pytest.approx(
        [0.59, 0.41], abs=0.03
    )  # of a blurred corner


def test_lamp_is_shade_pole_and_base(pipeline, drawn):
    graph = pipeline.graph(drawn("lamp"))
    shade, pole, base = downwards(graph)
    assert links(graph) == {frozenset([shade, pole]), frozenset([pole, base])}
    assert graph.nodes[shade]["primitive"] in ("cone", "pyramid") and graph.nodes[pole]["elongation"] > 5
    assert graph.edges[base, pole]["connection"] == "side-end"


def test_mug_is_a_body_and_a_bent_handle(pipeline, drawn):
    graph = pipeline.graph(drawn("mug"))
    body, handle = graph.nodes.values()
    assert body["x"] < 184 < handle["x"] and list(graph.edges) == [(0, 1)]  # where they meet
    assert handle["primitive"].startswith("bent")


@pytest.mark.parametrize("seed", [0, 1])
def test_rendered_desk_lamp_is_a_base_and_a_shade_joined_by_two_arms(plastique, seed):
    graph = plastique("plastique").graph(photograph("lamp", seed).pixels).to_undirected()
    way = networkx.shortest_path(graph, 0, 1)  # the largest parts
    assert downwards(graph)[-1] in (0, 1) and sum(graph.nodes[part]["elongation"] > 4 for part in way) == 2


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", ["rectangle", "triangle", "T", "lamp", "frame"])
def test_graph_survives(pipeline, drawn, name, change):
    before, after = (pipeline.graph(image).to_undirected() for image in (drawn(name), CHANGES[change](drawn, name)))
    assert networkx.is_isomorphic(before, after, lambda one, other: other.get(one["primitive"], 0) >= 0.4)


@pytest.mark.parametrize("change", CHANGES)
def test_changed_object_is_most_like_itself(plastique, drawn, change):
    driver = plastique("plastique")
    gallery, images = driver.gallery([drawn(name) for name in drawn.SHAPES]), np.arange(len(drawn.SHAPES))
    for number, name in enumerate(drawn.SHAPES):
        assert driver.method.score(driver.query(CHANGES[change](drawn, name)), gallery, images, 0).argmax() == number


def test_frame_keeps_its_hole_unless_holes_are_off(plastique, drawn):
    graph = plastique("plastique").graph(drawn("frame"))
    assert networkx.is_isomorphic(graph.to_undirected(), networkx.cycle_graph(4))
    assert len(plastique("plastique", "shape.figure.holes=false").graph(drawn("frame"))) == 1


def test_print_on_a_surface_is_no_hole_and_no_part(plastique, drawn):
    image = cv2.rectangle(drawn("rectangle"), (90, 130), (210, 170), (40, 90, 200), -1)
    assert len(plastique("plastique").graph(image)) == 1


@pytest.mark.parametrize("width", [0.02, 0.04])
def test_thin_rod_still_joins_two_weights(plastique, drawn, width):
    """The thinner is 3 pixels wide, and must not pass for a stroke on paper."""
    weight, rod = 0.3 * np.exp(2j * np.pi * np.arange(40) / 40), np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
    graph = plastique("plastique").graph(drawn([weight - 0.7, weight + 0.7, rod.real + 1j * width * rod.imag]))
    assert links(graph) == {frozenset([0, 2]), frozenset([1, 2])} and graph.nodes[2]["elongation"] > 8


def test_no_more_parts_are_kept_than_allowed_and_those_are_the_largest(plastique, drawn):
    graph = plastique("plastique", "shape.parts.max_parts=2").graph(drawn("lamp"))
    assert len(graph) == 2 and not graph.edges  # without the pole


def test_cuts_do_not_depend_on_where_a_ring_starts(drawn):
    mask = drawn.mask("mug") // 128
    rings = trace(mask)

    def areas(shift):
        parts = cut_parts(mask, [np.roll(ring, shift) for ring in rings], diameter(mask), PartConfig())
        return sorted(map(area, parts))

    for shift in range(-30, 30):
        assert areas(shift) == pytest.approx(areas(0))


@pytest.mark.parametrize(("degrees", "bulge"), [(10, 0), (90, 0.2071), (-90, -0.2071), (170, 0.4582)])
def test_arc_is_one_curve_and_a_flat_one_is_a_line(degrees, bulge):
    points = 100 * np.exp(1j * np.radians(np.linspace(0, degrees, 200)))
    curves = Curves.fit([points], False, 0.2)
    assert curves.bulges == pytest.approx([bulge], abs=1e-4)  # tan(degrees / 4) / 2, as rounded above
    assert abs(curves.points()) == pytest.approx(100, abs=1e-4 if bulge else 0.4)  # the flat one's sagitta


def test_wavering_line_is_not_taken_for_an_arc():
    rng = np.random.default_rng(0)
    for _ in range(100):
        assert abs(fit_bulge(np.arange(50) + 1j * rng.normal(0, 0.3, 50))) < 0.03  # five times the noise, over 50

"""ARG through an index: results, graphs and reports."""

import base64
import json
import math

import cv2
import networkx
import numpy as np
import pytest
from PIL import Image

from objrec_gpu import Index, UsageError

OVERRIDES = ["method.calibration=[20,0,4]"]  # twenty regions are an even bet
FLAT = np.full((40, 50, 3), 90, np.uint8)


def discs(count):
    image = np.full((60, 160, 3), 200, np.uint8)
    for number in range(count):
        cv2.circle(image, (30 + 45 * number, 25 + 10 * (number % 2)), 8 + 2 * number, (40, 40, 40), -1)
    return image


@pytest.fixture(scope="module")
def index(tmp_path_factory, save):
    """Three objects, and a blank."""
    folder = tmp_path_factory.mktemp("arg")
    for seed, name in enumerate(["tea", "rice", "soap"]):
        save(folder / "photos" / f"{name}.png", seed)
    Image.fromarray(FLAT).save(folder / "photos" / "blank.png")
    index = Index.create(folder / "shop", "arg", OVERRIDES, device="cpu")
    index.add(folder / "photos", labels="stem")
    return index


@pytest.fixture
def tea(index):
    return index.path.with_name("photos") / "tea.png"


def test_turned_view_matches_its_object_alone_and_a_stranger_matches_nothing(index, paint):
    known, stranger = index.query_many([np.rot90(paint(1)), paint(7)])
    assert [hit.label for hit in known.hits if hit.match] == ["rice"] and known.probabilities[0] > 0.9
    assert not stranger.match and stranger.error is None
    json.dumps([known.to_json(), stranger.to_json()], allow_nan=False)


@pytest.mark.parametrize(
    ("image", "regions"), [(FLAT, 0), (FLAT[:1, :1], 0), (discs(2), 2)], ids=["blank", "1x1", "two regions"]
)
def test_query_with_too_few_regions_says_so(index, image, regions):
    result = index.query(image, explain=True)
    assert result.error == f"too few regions: it has {regions}, and a graph needs 3"
    assert result.hits == [] and not result.match


def test_three_regions_are_enough(tmp_path):
    index = Index.create(tmp_path / "shop", "arg", device="cpu")
    index.add(discs(3), label="discs")
    (hit,) = index.query(discs(3)).hits
    assert math.floor(hit.score) == 3 and len(hit.instances) == 1


def test_neighbours_with_one_and_the_same_label_do_not_support_each_other(tmp_path):
    any_edge_fits = [f"method.sigmas.{name}=null" for name in ("area", "distance", "direction", "shape")]
    index = Index.create(tmp_path / "shop", "arg", any_edge_fits, device="cpu")
    index.add([discs(1), discs(3)], label=["one", "three"])
    assert [hit.label for hit in index.query(discs(3)).hits] == ["three"]


def test_product_rule_matches_less_by_chance_than_the_sum_rule(tmp_path, paint):
    Index.create(tmp_path / "shop", "arg_published", device="cpu").add([paint(0), paint(1)], label=["own", "other"])

    def scores(rule):
        index = Index.open(tmp_path / "shop", overrides=[f"method.rule={rule}"], device="cpu")
        return {hit.label: hit.score for hit in index.query(np.rot90(paint(0))).hits}

    by_sum, by_product = scores("sum"), scores("product")
    assert by_product["own"] == pytest.approx(by_sum["own"], abs=1)  # one region
    assert by_product.get("other", 0) <= by_sum["other"] - 0.5  # a region, or its agreement with the map


def test_index_of_blanks_has_no_hit(tmp_path, paint):
    index = Index.create(tmp_path / "shop", "arg", ["method.shortlist=1"], device="cpu")
    index.add([FLAT, FLAT + 1, FLAT[:1, :1]], label="blank")
    result = index.query(paint(0))
    assert result.hits == [] and result.error is None


@pytest.mark.parametrize("selection", ["box", "mask"])
def test_selection_chooses_one_of_two_objects_and_keeps_the_coordinates_of_the_whole_query(index, paint, selection):
    both, mask = np.hstack([paint(0), paint(1)]), np.zeros((96, 256), np.uint8)
    mask[:, 128:] = 255
    assert {hit.label for hit in index.query(both, top="matches").hits} == {"tea", "rice"}
    (hit,) = index.query(both, top="matches", **{selection: {"box": (128, 0, 256, 96), "mask": mask}[selection]}).hits
    assert hit.label == "rice"
    # The pixels are the same, so only rounding is left.
    np.testing.assert_allclose(hit.instances[0].in_query, [(128, 0), (256, 0), (256, 96), (128, 96)], atol=0.1)


def test_evidence_pairs_regions_with_their_outlines(index, paint):
    evidence = index.query(np.rot90(paint(0), 2), explain=True).hits[0].evidence
    shares = [link.share for link in evidence.correspondences]
    assert len(shares) >= 10 and shares == sorted(shares, reverse=True) and 0 < sum(shares) <= 1 + 1e-6  # rounding
    for link in evidence.correspondences:
        # A large region is sampled, and a tile is 16 pixels wide.
        assert np.add(link.in_query, link.in_image) == pytest.approx([128, 96], abs=2)
        for outline, centre in [(link.query_outline, link.in_query), (link.image_outline, link.in_image)]:
            assert cv2.pointPolygonTest(np.float32(outline), centre, False) > 0


def test_graph_has_a_node_for_each_region_and_an_edge_to_each_neighbour(index):
    graph = index.graph(discs(3))
    nodes = sorted(graph, key=lambda node: graph.nodes[node]["x"])
    found = [[graph.nodes[node][name] for name in "xy"] for node in nodes]
    np.testing.assert_allclose(found, [[30.5, 25.5], [75.5, 35.5], [120.5, 25.5]], atol=0.5)  # of a sample
    assert set(graph.edges) == {(one, other) for one in nodes for other in nodes if one != other}
    small, large = (graph.nodes[node]["area"] for node in nodes[:2])
    assert graph.edges[nodes[:2]]["area"] == pytest.approx(large / (small + large))


def test_graph_of_a_stored_image_is_that_of_its_pixels(index, tea, paint):
    graph = index.graph(tea)
    assert networkx.utils.graphs_equal(graph, index.graph(paint(0)))
    assert max(degree for _, degree in graph.out_degree) == index.settings.method.neighbours


@pytest.mark.parametrize("regions", [0, 1])
def test_graph_of_a_nearly_blank_image_has_no_edges(index, regions):
    graph = index.graph(discs(regions))
    assert (len(graph), len(graph.edges)) == (regions, 0)


def test_method_without_graphs_names_one_that_has_them(index, tea):
    with pytest.raises(UsageError, match=r"builds no graphs\. Use method=arg"):
        Index.open(index.path, "mns", device="cpu").graph(tea)


def test_printed_graphml_reads_back_as_the_graph(objrec, index, tea):
    graph, read = index.graph(tea), networkx.parse_graphml(objrec("graph", index.path, tea), node_type=int)
    assert read.is_directed() and len(read.edges) > len(read) > 10
    assert dict(read.nodes) == dict(graph.nodes) and dict(read.edges) == dict(graph.edges)


def test_report_holds_the_segmentations_of_the_query_and_of_the_hit(objrec, index, paint, tmp_path):
    query, report = tmp_path / "query.png", tmp_path / "report.html"
    Image.fromarray(np.rot90(paint(0))).save(query)
    objrec("query", index.path, query, "top=1", f"report={report}")
    page, result = report.read_text("utf-8"), index.query(query, explain=True)
    assert page.count('aria-label="regions"') == 3 and 'class="region"' in page
    for preview, image in [
        (result.stages[0].picture, np.rot90(paint(0))),
        (result.hits[0].stages[0].picture, paint(0)),
    ]:
        assert base64.b64encode(preview.jpeg).decode() in page
        drawn = cv2.imdecode(np.frombuffer(preview.jpeg, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
        assert drawn.shape[:2] == (preview.height, preview.width) == tuple(np.array(image.shape[:2]) * 240 // 128)
        drawn = cv2.resize(drawn, image.shape[1::-1], interpolation=cv2.INTER_AREA)
        # Regions do not cover the picture. Upside down, or with red and blue swapped, this is below 0.3.
        assert np.corrcoef(drawn.ravel(), image.ravel())[0, 1] > 0.6


def test_real_book_covers_are_recognised_and_outlined_in_clutter(data, tmp_path):
    names = [f"book{number:03}" for number in range(1, 13)]
    index = Index.create(tmp_path / "shop", "arg", OVERRIDES, device="cpu")
    index.add([data / "covers" / "models" / name for name in names], label=names)
    results = list(index.query_many([data / "covers" / "queries" / name for name in names]))
    right = [one.hits[0] for one, name in zip(results, names, strict=True) if one.hits and one.hits[0].label == name]
    assert len(right) >= 11  # one may be lost to another version of a decoder
    assert all(cv2.isContourConvex(np.float32(hit.instances[0].in_query)) for hit in right)

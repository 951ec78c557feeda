"""PLASTIQUE through an index: results, graphs and reports."""

import base64
import json

import cv2
import networkx
import numpy as np
import pytest
from PIL import Image

from objrec_gpu import Index, UsageError

FLAT = np.full((40, 50, 3), 90, np.uint8)
STAGES = ["edges", "lines and arcs", "outline", "parts", "templates", "primitives", "graph"]


@pytest.fixture(scope="module", params=["plastique", "plastique_published"])
def index(request, tmp_path_factory, drawn):
    """Three objects, and a blank."""
    photos = tmp_path_factory.mktemp(request.param) / "photos"
    photos.mkdir()
    for name in ("T", "lamp", "triangle"):
        Image.fromarray(drawn(name, side=600)).save(photos / f"{name}.png")
    Image.fromarray(FLAT).save(photos / "blank.png")
    index = Index.create(photos.with_name("shop"), request.param, device="cpu")
    index.add(photos, labels="stem")
    return index


@pytest.fixture
def lamp(index):
    return index.path.with_name("photos") / "lamp.png"


def test_hit_outlines_the_object_in_the_full_size_pixels_of_both_pictures(index, drawn):
    result = index.query(drawn("triangle", degrees=70, side=1200))
    assert [hit.label for hit in result.hits if hit.match] == ["triangle"] and len(result.hits) == 3
    (found,) = result.hits[0].instances
    for polygon, mask in [
        (found.in_query, drawn.mask("triangle", degrees=70, side=1200)),
        (found.in_image, drawn.mask("triangle", side=600)),
    ]:
        inside = cv2.fillPoly(np.zeros_like(mask), [np.rint(polygon).astype(np.int32)], 255)
        assert np.count_nonzero(inside & mask) > 0.9 * np.count_nonzero(inside | mask)  # a rim of 1% of its length
    json.dumps(result.to_json(), allow_nan=False)


def test_blank_query_says_why_it_has_no_hits(index):
    result = index.query(FLAT, explain=True)
    assert result.error.startswith("no shape") and result.hits == [] and not result.match


def test_index_of_blanks_has_no_hit(tmp_path, drawn):
    index = Index.create(tmp_path, "plastique", device="cpu")
    index.add([FLAT, FLAT + 1, FLAT[:1, :1]], label="blank")
    result = index.query(drawn("T"))
    assert result.hits == [] and result.error is None


def test_criteria_change_without_extracting_again(index, drawn):
    def score(criteria):
        opened = Index.open(index.path, overrides=[f"method.criteria={criteria}"], device="cpu")
        return sum(hit.score for hit in opened.query(drawn("rectangle")).hits)

    assert score("[1,2,3,4]") < score("[]")
    with pytest.raises(UsageError, match=r"criteria=\[5\] is not known"):
        score("[5]")


def test_graph_of_a_stored_image_is_that_of_its_pixels_with_parts_at_their_places(index, lamp, drawn):
    graph = index.graph(lamp)
    assert networkx.utils.graphs_equal(graph, index.graph(drawn("lamp", side=600)))
    places = [(part["x"], part["y"]) for part in graph.nodes.values()]
    # Shade, base, pole. A template's corner may be a step of its boundary off.
    np.testing.assert_allclose(places, [(300, 158), (300, 492), (300, 354)], atol=8)
    assert sum(share for _, share in graph.nodes(data="share")) == pytest.approx(1, abs=1e-3)  # float16


def test_printed_graphml_reads_back_as_the_graph(objrec, index, lamp):
    graph, read = index.graph(lamp), networkx.parse_graphml(objrec("graph", index.path, lamp), node_type=int)
    assert (len(read), len(read.edges)) == (3, 2)
    assert dict(read.nodes) == dict(graph.nodes) and dict(read.edges) == dict(graph.edges)


def test_report_holds_all_seven_stages_of_the_query_and_of_the_hit(objrec, index, drawn, tmp_path):
    query, report = tmp_path / "query.png", tmp_path / "report.html"
    Image.fromarray(np.rot90(drawn("lamp"))).save(query)
    objrec("query", index.path, query, "top=1", f"report={report}")
    page, result = report.read_text("utf-8"), index.query(query, explain=True)
    assert [stage.name for stage in result.stages] == STAGES and all(f">{name}</figcaption>" in page for name in STAGES)
    jpegs = {stage.picture.jpeg for stage in result.stages + result.hits[0].stages}
    assert len(jpegs) == 14
    for jpeg in jpegs:
        assert base64.b64encode(jpeg).decode() in page
        assert (cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE) < 220).mean() > 0.005  # not blank


def test_real_products_are_retrieved_by_photos_and_by_sketches(data, tmp_path):
    index = Index.create(tmp_path, "plastique", device="cpu")
    index.add(data / "products" / "images", labels="folder")
    for folder, least in [("images", 0.88), ("sketches", 0.76)]:
        queries, precisions = sorted((data / "products" / folder).glob("*/*")), []
        for query, result in zip(queries, index.query_many(queries, top=len(index)), strict=True):
            ranks = 1 + np.flatnonzero([hit.label == query.parent.name for hit in result.hits])
            precisions.append(np.mean((1 + np.arange(len(ranks))) / ranks) if len(ranks) else 0)
        assert np.mean(precisions) >= least, folder

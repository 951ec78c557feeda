"""How PLASTIQUE finds the object in a picture, and what it says where there is none."""

import cv2
import numpy as np
import pytest
import torch

from objrec_gpu.core.features import concatenate, take
from objrec_gpu.methods.plastique.masks import diameter
from objrec_gpu.methods.plastique.stages import _Canvas

RNG = np.random.default_rng(0)
BLANKS = {
    "white": np.full((40, 50, 3), 255, np.uint8),
    "black": np.zeros((300, 200, 3), np.uint8),
    "1x1": np.full((1, 1, 3), 90, np.uint8),
    "20000x3": np.full((3, 20000, 3), 90, np.uint8),
    "striped 3x20000": RNG.integers(0, 256, (20, 1, 3), np.uint8).repeat(1000, 0).repeat(3, 1),
}
ODD = {
    "noise": RNG.integers(0, 256, (24, 24, 3), np.uint8),
    "chequers": (np.indices((4, 4, 3))[:2].sum(0) % 2 * 255).astype(np.uint8).repeat(30, 0).repeat(30, 1),
    "hairline": cv2.line(np.full((99, 300, 3), 255, np.uint8), (0, 50), (299, 50), (0, 0, 0)),
    "dot": cv2.circle(np.zeros((300, 300, 3), np.uint8), (9, 9), 1, (255, 255, 255)),
    "strip": RNG.integers(0, 256, (4, 300, 3), np.uint8),
}
LEAST = ["figure.side=64", "figure.blur=0.3", "figure.gap=0", "figure.tolerance=0.001", "parts.detail=0.005"]
LEAST += ["parts.turn=0", "parts.protrusion=1", "parts.min_score=0", "parts.min_area=0", "parts.contact=0"]
LEAST += ["template.rectangularity=0", "template.triangle_margin=-1", "template.parallel=0", "min_value=0"]
MOST = ["figure.blur=8", "figure.gap=0.3", "figure.tolerance=0.1", "parts.detail=0.3", "parts.turn=7"]
MOST += ["parts.min_score=1", "parts.min_area=0.5", "parts.contact=0.5", "template.arc_share=1"]
MOST += ["template.rectangularity=10", "template.triangle_margin=1", "template.parallel=1", "min_value=1"]


def extent(driver, image, **selection):
    """Left, top, right and bottom of the object that was found, in full-size pixels."""
    hull = np.array(driver.query(image, **selection).shape.hull())
    return [*hull.min(0), *hull.max(0)]


def true_extent(mask):
    x, y, width, height = cv2.boundingRect(mask // 128)
    # The outline is smoothed, and lies on the outer flank of a blurred edge.
    return pytest.approx([x, y, x + width, y + height], abs=0.02 * diameter(mask // 128))


def is_finite(features):
    return all(np.isfinite(column).all() for table in features.values() for column in table.columns.values())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", BLANKS)
def test_picture_without_an_object_gives_a_reason_and_is_never_a_candidate(pipeline, drawn, name):
    assert pipeline.query(BLANKS[name]).startswith("no shape") and len(pipeline.graph(BLANKS[name])) == 0
    query, gallery = pipeline.query(drawn("T")), pipeline.gallery([BLANKS[name], drawn("T")])
    assert is_finite(gallery.features)
    assert pipeline.method.score(query, gallery, np.arange(2), 0)[0] < 0.5
    assert pipeline.method.candidates(query, gallery, np.arange(2))[0].tolist() == [1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", [[], LEAST, MOST], ids=["shipped", "least", "most"])
@pytest.mark.parametrize("name", ["plastique", "plastique_published"])
def test_odd_pictures_and_extreme_settings_give_finite_features_that_can_be_drawn(plastique, drawn, name, settings):
    driver = plastique(name, *(f"shape.{setting}" for setting in settings))
    features = {"plastique": driver.extract([*ODD.values(), drawn("mug")])}
    assert is_finite(features["plastique"])
    for image, query in enumerate(driver.method.queries(features)):
        stages = driver.method.stages({"plastique": take(features["plastique"], np.array([image]))})
        if not isinstance(query, str):
            assert stages
            assert cv2.contourArea(np.float32(query.shape.hull())) > 0


def test_batch_equals_single_whatever_the_sizes_beside_it(pipeline, drawn):
    images = [drawn("lamp")[:, 60:240], drawn("rectangle")[80:220], BLANKS["1x1"], drawn("mug", scale=0.4), drawn("T")]
    together, alone = pipeline.extract(images), concatenate([pipeline.extract([image]) for image in images])
    for name, table in together.items():
        assert table.offsets.tolist() == alone[name].offsets.tolist()
        for column in table.columns:
            np.testing.assert_allclose(table[column], alone[name][column], atol=1e-3, err_msg=column)  # float16


def test_empty_batch_has_the_columns_of_any_other(pipeline, drawn):
    assert {len(table) for table in concatenate([pipeline.extract([]), pipeline.extract([drawn("T")])]).values()} == {1}


def test_no_tensor_is_made_on_the_default_device_instead_of_the_chosen_one(plastique, drawn):
    driver, images = plastique("plastique", "neighbours=2"), np.arange(3)

    def answers():
        query, gallery = driver.query(drawn("T")), driver.gallery([drawn(name) for name in ("T", "lamp", "mug")])
        scores = driver.method.candidates(query, gallery, images)[1]
        raised = driver.method.rerank(query, scores, driver.method.traits(query, gallery, images), 3)
        return raised, driver.method.verify(query, gallery, images[:1], scores[:1])

    with torch.device("meta"):  # stands for the CPU beside a GPU
        elsewhere = answers()
    assert elsewhere == answers()


@pytest.mark.parametrize("side", [120, 300, 1500])
def test_outline_is_in_full_size_pixels(pipeline, drawn, side):
    assert extent(pipeline, drawn("T", side=side)[:, side // 10 :]) == true_extent(
        drawn.mask("T", side=side)[:, side // 10 :]
    )


def test_small_object_in_a_big_picture_is_looked_at_closely(plastique, drawn):
    driver, room = plastique("plastique"), (900, 200, 100, 1200)
    image = cv2.copyMakeBorder(drawn("lamp"), *room, cv2.BORDER_REPLICATE)
    assert extent(driver, image) == true_extent(cv2.copyMakeBorder(drawn.mask("lamp"), *room, cv2.BORDER_CONSTANT))
    assert len(driver.graph(image)) == 3
    assert driver.scores(image, [drawn("lamp")]) > plastique("plastique", "shape.figure.rescale=false").scores(
        image, [drawn("lamp")]
    )


@pytest.mark.parametrize("marking", ["mask", "alpha"])
@pytest.mark.parametrize(("name", "parts"), [("lamp", 3), ("T", 2)])
def test_marked_object_is_found_in_clutter(pipeline, drawn, paint, marking, name, parts):
    image, mask = paint(0, (300, 300)), drawn.mask(name)
    image, selection = (image, {"mask": mask}) if marking == "mask" else (np.dstack([image, mask]), {})
    assert extent(pipeline, image, **selection) == true_extent(mask)
    assert len(pipeline.graph(image, **selection)) == parts


def test_hole_in_a_mask_is_kept(plastique, drawn, paint):
    assert len(plastique("plastique").graph(paint(0, (300, 300)), mask=drawn.mask("frame"))) == 4


@pytest.mark.parametrize(("name", "left", "parts"), [("lamp", 0, 3), ("T", 300, 2)])
def test_box_chooses_one_of_two_objects(pipeline, drawn, name, left, parts):
    both, box = np.hstack([drawn("lamp"), drawn("T")]), (left + 20, 20, left + 280, 280)
    assert extent(pipeline, both, box=box) == true_extent(np.pad(drawn.mask(name), ((0, 0), (left, 0))))
    assert len(pipeline.graph(both, box=box)) == parts


@pytest.mark.parametrize("room", [(60, 60, 0, 0), (0, 0, 90, 90), (15, 15, 15, 15)], ids=["bars", "pillars", "mount"])
def test_letterbox_is_not_the_outline(pipeline, drawn, room):
    image, mask = (cv2.copyMakeBorder(one, *room, cv2.BORDER_CONSTANT) for one in (drawn("lamp"), drawn.mask("lamp")))
    assert extent(pipeline, image) == true_extent(mask)


@pytest.mark.parametrize("fill", [0, 255])
def test_corners_left_by_turning_a_photo_are_not_the_outline(pipeline, drawn, fill):
    turn = cv2.getRotationMatrix2D((150, 150), 25, 1) + np.array([[0, 0, 50], [0, 0, 50]])
    image = cv2.warpAffine(drawn("lamp", backdrop=(150, 170, 160)), turn, (400, 400), borderValue=(fill,) * 3)
    assert extent(pipeline, image) == true_extent(cv2.warpAffine(drawn.mask("lamp"), turn, (400, 400)))


def test_plain_rectangle_that_fills_its_picture_is_no_frame(pipeline, drawn):
    assert extent(pipeline, drawn("rectangle", scale=1.3)) == true_extent(drawn.mask("rectangle", scale=1.3))


def test_object_is_found_under_uneven_light_and_noise(pipeline, drawn):
    lit = drawn("lamp") * np.linspace(0.6, 1, 300)[:, None] + np.random.default_rng(0).normal(0, 4, (300, 300, 3))
    assert extent(pipeline, lit.clip(0, 255).astype(np.uint8)) == true_extent(drawn.mask("lamp"))


def test_names_in_a_stage_do_not_run_into_each_other():
    canvas = _Canvas((256, 256))
    canvas.write("cylinder", 100 + 100j)
    first = canvas.pixels.copy()
    canvas.write("cone", 110 + 104j)
    assert np.array_equal(canvas.pixels, first)
    canvas.write("cone", 110 + 130j)
    assert not np.array_equal(canvas.pixels, first)

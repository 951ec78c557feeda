"""Rendered views agree with their ground truth."""

import cv2
import numpy as np
import pytest

from objrec_gpu.evaluation.rendering import make_objects, render

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
QUADRANTS = np.array([[RED, GREEN], [WHITE, BLUE]], np.uint8).repeat(100, axis=0).repeat(80, axis=1)
LIT = 12  # eight standard deviations of sensor noise above black


@pytest.fixture(scope="module")
def solids():
    return make_objects(6, boxes=1)


@pytest.fixture(scope="module")
def quadrant_solids():
    return [make_objects(1, boxes=boxes, pictures=[QUADRANTS])[0] for boxes in (1, 0)]


def polygon_mask(polygon, shape):
    # fillPoly includes the pixels that an edge touches, so draw large and keep those half covered.
    large = np.zeros((shape[0] * 8, shape[1] * 8), np.uint8)
    cv2.fillPoly(large, [(polygon * 8 - 0.5).round().astype(np.int32)], 255)
    return (cv2.resize(large, shape[1::-1], interpolation=cv2.INTER_AREA) > 127).astype(np.uint8)


def test_boxes_come_first_and_names_give_the_shape(solids):
    assert [solid.name for solid in solids] == ["box-01", "bottle-02", "tub-03", "jar-04", "ball-05", "ball-06"]
    assert [solid.is_box for solid in solids] == [True] + 5 * [False]


@pytest.mark.parametrize("angle", [0, -45, 90, 200])
def test_outline_is_within_a_pixel_of_the_lit_area(solids, quadrant_solids, angle):
    for solid in solids + quadrant_solids:
        view = render(solid, angle, (144, 180))
        inside, lit = polygon_mask(view.outline, view.pixels.shape), view.pixels.max(axis=2) > LIT
        assert lit[cv2.erode(inside, None) > 0].all(), solid.name
        assert not lit[cv2.dilate(inside, None) == 0].any(), solid.name


@pytest.mark.parametrize("size", [(60, 75), (90, 41)])
def test_objects_are_large_but_stay_in_frame(solids, size):
    for solid in solids:
        for angle in (-90, -30, 0, 60):
            view = render(solid, angle, size)
            assert view.pixels.shape == (*size, 3) and view.pixels.dtype == np.uint8
            assert (view.outline > 0).all() and (view.outline < size[::-1]).all()
            assert np.ptp(view.outline, axis=0).max() > 0.4 * min(size)


@pytest.mark.parametrize("angle", [0, -54, 36])
def test_front_corners_rectify_the_picture(quadrant_solids, angle):
    view = render(quadrant_solids[0], angle)
    corners = np.float32([[0, 0], [160, 0], [160, 200], [0, 200]])
    homography = cv2.getPerspectiveTransform(np.float32(view.front - 0.5), corners - 0.5)
    rectified = cv2.warpPerspective(view.pixels, homography, (160, 200))
    # Antialiasing may flip a few texels along the edges between colours.
    assert ((rectified > 100) == (QUADRANTS > 100)).all(axis=2).mean() > 0.99


def test_front_is_missing_when_curved_or_turned_away(solids):
    assert render(solids[0], 81).front is not None
    assert [render(solids[0], angle).front for angle in (-90, 90, 180)] == [None] * 3
    assert render(solids[1], 0, (144, 180)).front is None


def test_positive_angle_carries_an_unmirrored_front_to_the_right(quadrant_solids):
    box, can = quadrant_solids
    assert render(box, 30).front[:, 0].mean() > 180
    for angle, expected in [(30, RED), (-30, GREEN)]:
        assert ((render(can, angle).pixels[110, 180] > 100) == (np.array(expected) > 100)).all()


def test_an_object_depends_on_the_seed_but_not_on_the_count(solids):
    pixels = render(solids[0], 18).pixels
    assert np.array_equal(render(make_objects(1)[0], 18.0).pixels, pixels)
    assert not np.array_equal(render(make_objects(1, seed=1)[0], 18).pixels, pixels)


def test_lighting_b_is_cooler_and_dimmer_with_the_same_geometry():
    (box,) = make_objects(1, pictures=[np.full((1, 1, 3), 200, np.uint8)])
    a, b = render(box, 9, lighting="A"), render(box, 9, lighting="B")
    warm, cool = (view.pixels[134:154, 170:190].mean(axis=(0, 1)) for view in (a, b))
    assert warm[0] > warm[2] and cool[0] < cool[2] and cool.sum() < warm.sum()
    assert np.array_equal(a.outline, b.outline)


def test_bad_arguments_are_refused(solids):
    with pytest.raises(ValueError, match="boxes <= count"):
        make_objects(2, boxes=3)
    with pytest.raises(ValueError, match="Picture 0"):
        make_objects(1, pictures=[np.zeros((8, 8), np.uint8)])
    with pytest.raises(ValueError, match="A, B"):
        render(solids[0], 0, lighting="C")
    with pytest.raises(ValueError, match="positive size"):
        render(solids[0], 0, (0, 10))

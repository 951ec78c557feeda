"""Keypoints: their extraction, their matching, and the geometry that they agree on."""

import hashlib

import cv2
import numba
import numpy as np
import pytest
import torch

from objrec_gpu.core.devices import Runtime
from objrec_gpu.images.decode import load, select
from objrec_gpu.methods.keypoints import extractor
from objrec_gpu.methods.keypoints.codes import decode, decode_row, dot
from objrec_gpu.methods.keypoints.config import PointsConfig
from objrec_gpu.methods.keypoints.description import WEIGHTS
from objrec_gpu.methods.keypoints.extractor import KeypointExtractor
from objrec_gpu.methods.keypoints.geometry import consensus
from objrec_gpu.methods.keypoints.matching import Matches
from objrec_gpu.methods.keypoints.stored import PLACE_STEPS, View

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA"))]


def extract(images, runtime=None, **selection):
    chosen = KeypointExtractor(PointsConfig(), runtime or Runtime.choose("cpu"))
    return chosen.extract([load(image, chosen.side, select(**selection)) for image in images])


def places(features, image=0):
    view = View.of(features, image)
    return cv2.perspectiveTransform(view.points.xy[None] / PLACE_STEPS, view.to_image)[0]


def shared(one, other):
    """The share of keypoints that have a twin: at the same place, with all but the same descriptor."""
    ours, theirs = (decode(view.points.code) for view in (one, other))
    cosines = ours @ theirs.T / np.outer(np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1))
    is_near = np.abs(one.points.xy[:, None].astype(int) - other.points.xy).max(2) <= 2
    return (is_near & (cosines > 0.98)).any(1).mean()


def test_the_descriptor_is_the_one_that_existing_indexes_were_made_with():
    """Other weights need a new name for the extractor, or an old index would silently match nothing."""
    assert hashlib.sha256(WEIGHTS.read_bytes()).hexdigest().startswith("adad15acced77f40")


def test_the_compiled_dot_product_is_that_of_the_decoded_codes():
    codes = np.random.default_rng(0).integers(0, 256, (6, 24), np.uint8)
    codes[0], codes[1] = 0, 255
    rows, product = np.empty((6, 48), np.int16), numba.njit(lambda rows, i, j: dot(rows, i, rows, j))
    for row in range(6):
        decode_row(codes, row, rows[row : row + 1])
    assert [[product(rows, i, j) for j in range(6)] for i in range(6)] == (decode(codes) @ decode(codes).T).tolist()


@pytest.mark.parametrize("device", DEVICES)
def test_plain_torch_in_a_mixed_batch_finds_the_keypoints_that_the_kernels_find_alone(poster, device, monkeypatch):
    images = [poster(0), np.zeros((240, 180, 3), np.uint8), poster(1)[:100], poster(2)[:235, :178], poster(0)[:1, :1]]
    alone = [View.of(extract([image]), 0) for image in images]
    monkeypatch.setitem(extractor._PIXELS_AT_ONCE, "cpu", 1 << 25)  # as on a GPU
    together = extract(images, Runtime.choose(device, "torch"))
    assert together["points"].counts.tolist() == pytest.approx([len(view.points.word) for view in alone], abs=3)
    assert all(shared(alone[number], View.of(together, number)) > 0.97 for number in (0, 2, 3))


def test_no_tensor_is_made_on_the_default_device_instead_of_the_chosen_one(poster):
    with torch.device("meta"):  # stands for the CPU beside a GPU
        elsewhere = extract([poster(0)], Runtime.choose("cpu", "torch"))
    assert shared(View.of(elsewhere, 0), View.of(extract([poster(0)]), 0)) > 0.97


@pytest.mark.parametrize("size", [(1, 1), (3, 20000), (20000, 3), (17, 33), (480, 640)])
def test_any_size_is_described_with_no_keypoint_outside_the_picture(size):
    features = extract([np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)])
    assert len(features["points"]) == 1 and (size != (480, 640) or features["points"].counts[0] == 600)
    if features["points"].counts[0]:
        assert (places(features) >= 0).all() and (places(features) <= np.add(size[::-1], 0.5)).all()


def test_a_box_and_a_mask_keep_keypoints_inside_them(poster):
    boxed = places(extract([poster(0)], box=[40, 100, 160, 220]))
    assert len(boxed) > 50 and (boxed >= (39, 99)).all() and (boxed <= (161, 221)).all()
    mask = cv2.circle(np.zeros((240, 180), np.uint8), (90, 120), 60, 255, -1)
    assert 50 < np.hypot(*(places(extract([poster(0)], mask=mask)) - (90, 120)).T).max() < 65


def test_a_neutral_backdrop_is_cut_off_and_the_coloured_margin_of_a_package_is_not(poster):
    on_white, on_blue = (
        View.of(extract([cv2.copyMakeBorder(poster(0), *(12,) * 4, cv2.BORDER_CONSTANT, value=colour)]), 0)
        for colour in ((255, 255, 255), (20, 60, 200))
    )
    assert cv2.perspectiveTransform(on_white.box[None], on_white.to_image)[0, ::2] == pytest.approx(
        np.array([[12, 12], [192, 252]]), abs=2
    )
    assert on_white.is_cut_out and not on_blue.is_cut_out


def _matches(a, b, right):
    """Two hundred matches of equal weight, of which the last `right` follow z -> a z + b conj(z) + 50."""
    random = np.random.default_rng(0)
    stored, asked = (random.uniform(0, 400, (200, 2)) @ [1, 1j] for _ in range(2))
    stored[-5:] = 60 + 50j, 330 + 80j, 200 + 190j, 90 + 340j, 350 + 310j
    turns = np.exp(random.normal(0, 0.6, 200) + 1j * random.uniform(0, 7, 200))
    asked[-right:], turns[-right:] = a * stored[-right:] + b * stored[-right:].conj() + 50, a
    return Matches(*(np.complex64(one) for one in (asked, stored, turns)), *np.float32([[3] * 200, [0.5] * 200]))


def test_five_right_matches_among_two_hundred_give_the_map():
    found = consensus(_matches(0.6 + 0.5j, 0.12j, right=5), 200, 4)
    assert np.flatnonzero(found.agreement > 0.1).tolist() == [195, 196, 197, 198, 199]
    assert (found.a, found.b) == pytest.approx((0.6 + 0.5j, 0.12j), abs=0.01)


@pytest.mark.parametrize(("a", "b"), [(0.05, 1), (0.5, 0.48)], ids=["mirrored", "collapsed"])
def test_a_mirrored_or_collapsed_map_gets_little_support(a, b):
    assert consensus(_matches(a, b, right=60), 200, 4).support < consensus(_matches(1, 0, right=60), 200, 4).support / 8


def test_a_plain_object_has_too_little_texture_for_keypoints_alone(index_of, poster):
    ramp = np.linspace((200, 30, 30), (30, 30, 200), 128).astype(np.uint8)[None].repeat(96, 0)
    assert "too little texture" in index_of([poster(0), ramp], "method=keypoints").query(ramp).error
    assert index_of([poster(0), ramp]).query(ramp).hits[0].label == "1"

"""Which colour pairs an image yields, in the fast form and the exhaustive one."""

import itertools

import numpy as np
import pytest

from objrec_gpu.core.features import take
from objrec_gpu.methods.locate import to_pixels

RED, GREEN, BLUE, YELLOW = (200, 30, 40), (40, 180, 60), (30, 50, 190), (230, 220, 50)
FLAT = np.full((40, 50, 3), RED, np.uint8)


def checkerboard(one, other, size=(64, 64), square=6):
    rows, columns = np.indices(size) // square
    return np.uint8([one, other])[(rows + columns) % 2]


def halves():
    return np.hstack([checkerboard(RED, GREEN), checkerboard(BLUE, YELLOW)])


def assert_same(one, other):
    assert one.keys() == other.keys()
    for name, table in one.items():
        np.testing.assert_array_equal(table.offsets, other[name].offsets, strict=True)
        for column in table.columns:
            np.testing.assert_array_equal(table[column], other[name][column], strict=True)


@pytest.fixture(scope="module")
def mixed(paint):
    """Images of several sizes, with every kind that has no pairs among them."""
    noisy = (paint(2, (50, 70)) + np.random.default_rng(0).integers(-12, 13, (50, 70, 3))).astype(np.uint8)
    masked = np.dstack([paint(3), np.tri(96, 128, dtype=np.uint8) * 255])
    clear = np.dstack([paint(4), np.zeros((96, 128), np.uint8)])
    return [FLAT, paint(0), paint(1, (1, 1)), noisy, clear, masked, paint(5, (3, 900)), paint(6, (400, 60)), FLAT]


def test_batch_equals_single_images_whatever_their_sizes_and_masks(mns, preset, mixed):
    driver = mns(preset)
    batch = driver.extract(mixed)
    assert (batch["pairs"].counts > 0).tolist() == [False, True, False, True, False, True, False, True, False]
    for number, image in enumerate(mixed):
        assert_same(take(batch, np.array([number])), driver.extract([image]))


@pytest.mark.parametrize("kernels", ["auto", "torch"])
def test_empty_batch_has_the_columns_of_any_other(mns, preset, kernels, paint):
    driver = mns(preset, kernels=kernels)
    assert_same(driver.extract([]), take(driver.extract([paint(0)]), np.arange(0)))


@pytest.mark.parametrize("settings", [(), ("window=11", "windows=200", "seeds=16", "steps=5", "pair_seeds=9")])
def test_torch_and_numba_extract_exactly_the_same(mns, mixed, settings):
    overrides = [f"signature.{setting}" for setting in settings]
    assert_same(mns("mns", *overrides).extract(mixed), mns("mns", *overrides, kernels="torch").extract(mixed))


def test_flat_image_or_gentle_gradient_has_no_pair(mns, preset):
    gradient = np.tile(np.arange(200, dtype=np.uint8), (40, 1))
    assert mns(preset).colours(FLAT) == mns(preset).colours(gradient) == []


@pytest.mark.parametrize("colours", [(RED, GREEN), ((0, 0, 0), (255, 255, 255))])
def test_checkerboard_has_one_pair(mns, preset, colours):
    assert mns(preset).colours(checkerboard(*colours)) == [frozenset(colours)]


def test_published_form_has_one_pair_for_two_equally_bright_colours(mns):
    colours = (200, 50, 50), (50, 50, 200)
    assert mns("mns_published").colours(checkerboard(*colours)) == [frozenset(colours)]


def test_noisy_checkerboard_has_one_pair_at_the_mean_colours(mns, preset):
    noisy = checkerboard(RED, GREEN) + np.random.default_rng(0).integers(-5, 6, (64, 64, 3))
    (pair,) = mns(preset).colours(noisy)
    assert np.abs(np.subtract(sorted(pair), [GREEN, RED])).max() <= 1


def test_window_with_four_colours_gives_all_six_pairs(mns, preset):
    colours = [RED, GREEN, BLUE, YELLOW]
    window = np.uint8(colours).reshape(2, 2, 3).repeat(4, 0).repeat(4, 1)
    found = mns(preset).colours(window)
    assert len(found) == 6 and set(found) == set(map(frozenset, itertools.combinations(colours, 2)))


def test_colours_that_do_not_touch_are_no_pair(mns, preset):
    flag = np.uint8([[RED, GREEN, BLUE]]).repeat(64, 0).repeat(30, 1)
    assert set(mns(preset).colours(flag)) == {frozenset([RED, GREEN]), frozenset([GREEN, BLUE])}


@pytest.mark.parametrize("by", ["box", "mask", "alpha"])
def test_only_the_selected_part_is_described(mns, preset, by):
    # Two corners of the wrong half stretch the mask's extent over everything, and are too small to be a mode.
    mask = np.zeros((64, 128), np.uint8)
    mask[:, 64:] = mask[0, 0] = mask[-1, 0] = 255
    image = np.dstack([halves(), mask]) if by == "alpha" else halves()
    selection = {"box": {"box": (64, 0, 128, 64)}, "mask": {"mask": mask}, "alpha": {}}[by]
    assert frozenset([RED, GREEN]) in mns(preset).colours(halves())
    assert mns(preset).colours(image, **selection) == [frozenset([BLUE, YELLOW])]


@pytest.mark.parametrize("box", [None, (100, 200, 800, 500)])
def test_each_place_is_where_the_two_colours_meet_in_the_full_size_image(mns, preset, paint, box):
    image = paint(0, (720, 960))
    features = mns(preset).extract([image], box=box)
    places = to_pixels(features["pairs"]["places"], features["frames"]["region"][0]).astype(int)
    tiles, reach = set(map(tuple, image[::120, ::120].reshape(-1, 3).tolist())), 16  # half a window, and rounding
    pairs = [set(map(tuple, pair)) for pair in features["pairs"]["colours"].reshape(-1, 2, 3).tolist()]
    pure = [(pair, spots) for pair, spots in zip(pairs, places, strict=True) if pair <= tiles]  # not blended
    assert len(pure) > 10
    for pair, spots in pure:
        x, y = spots[0]
        around = image[max(0, y - reach) : y + reach, max(0, x - reach) : x + reach]
        assert pair <= set(map(tuple, around.reshape(-1, 3).tolist()))


def test_places_of_a_common_pair_are_spread_out(mns, preset):
    (places,) = mns(preset).extract([checkerboard(RED, GREEN, (128, 128))])["pairs"]["places"]
    assert len(np.unique(places, axis=0)) == len(places) and np.ptp(places, axis=0).min() > 30  # a side is 180


def test_published_form_keeps_the_most_frequent_pairs(mns):
    image = np.hstack([checkerboard(RED, GREEN, (64, 24)), checkerboard(BLUE, YELLOW)])
    assert mns("mns_published", "signature.max_pairs=1").colours(image) == [frozenset([BLUE, YELLOW])]


def test_busiest_image_takes_at_most_two_kilobytes(mns):
    busy = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    features = mns("mns").extract([busy])
    assert features["pairs"].counts.tolist() == [mns("mns").config.signature.max_pairs]
    assert (
        sum(array.nbytes for table in features.values() for array in (table.offsets, *table.columns.values())) <= 2048
    )

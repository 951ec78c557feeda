"""Which sets of pixels become regions."""

import cv2
import numpy as np
import pytest

from objrec_gpu.methods.arg.config import GraphConfig
from objrec_gpu.methods.arg.growing import grown_regions
from objrec_gpu.methods.arg.segmentation import SAMPLES, segment
from objrec_gpu.methods.arg.stable import stable_regions

SEGMENTATIONS = ["stable", "growing", "mean_shift"]


def noise(seed, size, levels, blur=0):
    values = np.random.default_rng(seed).random(size)
    values = cv2.normalize(cv2.GaussianBlur(values, (0, 0), blur), None, 0, 1, cv2.NORM_MINMAX) if blur else values
    return np.uint8(np.rint(values * (levels - 1)) * (255 // (levels - 1)))


LEVELS = {
    "noise": noise(0, (11, 14), 256),
    "two levels": noise(1, (12, 9), 2),
    "plateaus": noise(2, (16, 20), 6, blur=1),
    "hills": noise(3, (20, 24), 256, blur=1.5),
    "one row": noise(4, (1, 90), 16),
    "one column": noise(5, (90, 1), 16),
    "every level, falling": np.arange(256, dtype=np.uint8)[None, ::-1],
}


def stable_by_thresholding(levels, min_area, growth, min_margin):
    """Label the image at every threshold. Returns {pixels: margin}."""
    components = []
    for threshold in range(256):
        count, labels = cv2.connectedComponents(np.uint8(levels <= threshold), connectivity=4)
        components += [(threshold, frozenset(np.flatnonzero(labels == own).tolist())) for own in range(1, count)]
    born = {pixels: threshold for threshold, pixels in reversed(components)}
    margins = {
        pixels: min(born[other] for other in born if len(other) > growth * len(pixels) and other > pixels) - threshold
        for pixels, threshold in born.items()
        if min_area <= len(pixels) and growth * len(pixels) < levels.size
    }
    beaten = {
        outer if margins[outer] <= margins[inner] else inner
        for inner in margins
        for outer in margins
        if inner < outer and len(outer) <= growth * len(inner)
    }
    return {pixels: margin for pixels, margin in margins.items() if margin >= min_margin and pixels not in beaten}


def grown(greys, link_distance=10, merge_distance=20):
    """The regions of a grey image, in which a step of one level is a distance of √3."""
    pixels, runs = grown_regions(np.uint8(greys)[..., None].repeat(3, 2), link_distance, merge_distance)
    return sorted(sorted(pixels[start:stop].tolist()) for start, stop in runs)


def square(colour, background):
    """20 x 20 pixels around (30, 20)."""
    image = np.full((48, 64, 3), background, np.uint8)
    image[10:30, 20:40] = colour
    return image


def centres(regions):
    return np.array([points[:count].mean(0) for points, count in zip(regions.points, regions.counts, strict=True)])


@pytest.mark.parametrize("settings", [(1, 1.05, 1), (4, 1.4, 4), (3, 2.0, 20)], ids=str)
@pytest.mark.parametrize("name", LEVELS)
def test_stable_regions_are_those_that_trying_every_threshold_finds(name, settings):
    pixels, regions = stable_regions(LEVELS[name], *settings)
    found = {frozenset(pixels[start:stop].tolist()): margin for start, stop, margin in regions.tolist()}
    assert sorted(pixels) == list(range(LEVELS[name].size))
    assert len(found) == len(regions) > 0 and found == stable_by_thresholding(LEVELS[name], *settings)


@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize("size", [(1, 1), (8, 9)])
def test_flat_image_has_no_stable_region(size, level):
    assert len(stable_regions(np.full(size, level, np.uint8), 1, 1.4, 1)[1]) == 0


def test_growing_follows_a_gentle_gradient_and_stops_at_a_step():
    assert grown([[0, 5, 10, 15, 20, 25, 30, 45, 50]]) == [[0, 1, 2, 3, 4, 5, 6], [7, 8]]


def test_growing_joins_no_diagonal_neighbours():
    assert grown([[0, 200], [200, 0]]) == [[0], [1], [2], [3]]


def test_growing_merges_the_closest_regions_first():
    assert grown([[0, 11, 19]]) == [[0], [1, 2]] and grown([[0, 8, 19]]) == [[0, 1], [2]]


def test_growing_merges_regions_that_an_earlier_merger_has_brought_close():
    assert grown([[0, 14, 6, 6, 6]]) == [[0, 1, 2, 3, 4]]


@pytest.mark.parametrize(("colour", "background"), [(40, 200), (200, 40)], ids=["dark", "light"])
@pytest.mark.parametrize("segmentation", SEGMENTATIONS)
def test_square_is_found_where_it_is(segmentation, colour, background):
    regions = segment(square(colour, background), GraphConfig(segmentation=segmentation), 10)
    own = np.abs(regions.areas - 400).argmin()
    # Smoothing may move each edge by a pixel.
    assert 18**2 <= regions.areas[own] <= 22**2 and regions.counts[own] == SAMPLES
    assert centres(regions)[own] == pytest.approx([30, 20], abs=0.3)  # of a sample; a pixel's corner is 0.5 away


def test_region_as_bright_as_its_surroundings_is_found_by_its_colour_but_not_in_grey_mode():
    image = square((200, 70, 100), (60, 141, 101))
    assert np.ptp(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)) == 0
    regions = segment(image, GraphConfig(), 10)
    assert set(regions.areas) == {400} and (centres(regions) == [30, 20]).all()
    assert len(segment(image, GraphConfig(grey=True), 10).areas) == 0


@pytest.mark.parametrize("segmentation", SEGMENTATIONS)
def test_limit_keeps_the_best_regions_and_none_is_too_small(paint, segmentation):
    image, config = paint(0, (50, 70)), GraphConfig(segmentation=segmentation, min_area=60)
    many, few = segment(image, config, 1000), segment(image, config, 5)
    assert len(many.areas) > 10 and many.areas.min() >= 60
    assert all(np.array_equal(part, whole[:5]) for part, whole in zip(few, many, strict=True))


def test_region_of_more_contrast_comes_first():
    image = square(160, 200)
    image[34:44, 46:56] = 0
    assert centres(segment(image, GraphConfig(), 1))[0] == pytest.approx([51, 39], abs=0.3)  # as above

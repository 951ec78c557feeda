"""Labels, maps, scores and the shortlist of ARG, driven without an index."""

from functools import cache

import cv2
import numpy as np
import pytest
import torch

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import take
from objrec_gpu.engine.compose import load_settings
from objrec_gpu.images.decode import load
from objrec_gpu.methods.arg.matching import label_regions
from objrec_gpu.methods.arg.shortlist import by_promise

CORNERS = np.array([[0, 0], [128, 0], [128, 96], [0, 96.0]])
VIEW = np.array([[0.95, -0.75, 95], [0.55, 1.0, 25], [0, 0, 1]])  # from a stored picture to the query
FLAT = np.full((40, 50, 3), 90, np.uint8)

both_presets = pytest.mark.parametrize("preset", ["arg", "arg_published"])


class Driver:
    def __init__(self, name, *overrides):
        self.config = load_settings([f"method={name}", *(f"method.{override}" for override in overrides)]).method
        self.method = self.config.build(Runtime.choose("cpu"))

    def extract(self, images):
        extractor = self.method.extractors["arg"]
        return extractor.extract([load(image, extractor.side) for image in images])

    def gallery(self, images):
        return self.method.prepare({"arg": self.extract(images)})

    def query(self, image):
        return self.method.queries({"arg": self.extract([image])})[0]

    def scores(self, image, stored):
        return self.method.score(self.query(image), self.gallery(stored), np.arange(len(stored)), 0)

    def instances(self, image, stored):
        query, gallery, first = self.query(image), self.gallery([stored]), np.arange(1)
        return self.method.verify(query, gallery, first, self.method.score(query, gallery, first, 0))[0].instances

    def matched_centres(self, image, stored):
        """In the query and in the stored picture."""
        query, gallery = self.query(image), self.gallery([stored])
        found = label_regions(query, gallery, torch.arange(1), self.config)
        regions, labels = found.regions[found.matched].numpy(), found.labels[found.matched].numpy()
        assert len(set(labels)) == len(labels)
        return query.graphs.nodes["centre"][regions], gallery.nodes["centre"][labels]


arg = cache(Driver)


@cache
def mosaic(seed, layout=0):
    """128 x 96 pixels of irregular cells. The seed gives cells and colours; another layout swaps the colours about."""
    random = np.random.default_rng(seed)
    sites, colours = random.random((60, 2)) * [96, 128], random.integers(0, 256, (60, 3), np.uint8)
    rows, columns = np.indices((96, 128))[..., None]
    cells = ((rows - sites[:, 0]) ** 2 + (columns - sites[:, 1]) ** 2).argmin(2)
    return np.roll(colours, layout, 0)[cells]


def mapped(points, view):
    return cv2.perspectiveTransform(np.float64(points)[None], view)[0]


def seen(image, view=VIEW, background=128):
    """A 240 x 220 view. OpenCV counts from the centre of the first pixel, and we from its corner."""
    half = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    scene = np.full((220, 240, 3), background, np.uint8)
    return cv2.warpPerspective(
        image, np.linalg.inv(half) @ view @ half, (240, 220), scene, borderMode=cv2.BORDER_TRANSPARENT
    )


def share_on_object(points):
    places = mapped(points, np.linalg.inv(VIEW))
    return ((places >= 0) & (places <= CORNERS[2])).all(1).mean()


def clutter():
    return np.vstack([np.hstack([mosaic(seed), mosaic(seed + 1)]) for seed in (90, 92, 94)])[:220, :240]


@both_presets
@pytest.mark.parametrize("rule", ["sum", "product"])
def test_warped_mosaic_gets_the_known_labels(preset, rule):
    asked, stored = arg(preset, f"rule={rule}").matched_centres(seen(mosaic(0)), mosaic(0))
    errors = np.hypot(*(mapped(stored, VIEW) - asked).T)
    assert len(errors) >= 15 and errors.max() < 5  # the centres of cells are 14 pixels apart on average


@both_presets
def test_warped_mosaic_in_clutter_is_outlined_by_the_known_map(preset):
    (instance,) = arg(preset).instances(seen(mosaic(0), background=clutter()), mosaic(0))
    assert np.array_equal(instance.in_image, CORNERS)
    assert (
        np.abs(instance.in_query - mapped(CORNERS, VIEW)).max() < 4
    )  # a pixel's error at the centres grows towards the corners


def test_object_is_outlined_in_a_stored_scene():
    (instance,) = arg("arg").instances(mosaic(0), seen(mosaic(0), background=clutter()))
    assert np.array_equal(instance.in_query, CORNERS)
    assert np.abs(instance.in_image - mapped(CORNERS, VIEW)).max() < 4  # as above


def test_outline_follows_perspective():
    corners = np.float32([[40, 30], [200, 50], [200, 150], [40, 170]])
    (instance,) = arg("arg").instances(
        seen(mosaic(0), cv2.getPerspectiveTransform(np.float32(CORNERS), corners)), mosaic(0)
    )
    assert np.abs(instance.in_query - corners).max() < 5  # any parallelogram is 10 pixels off


@pytest.mark.parametrize(("preset", "least"), [("arg", 0.95), ("arg_published", 0.75)])  # fewer attributes, more chance
def test_clutter_takes_the_null_label(preset, least):
    scene = seen(mosaic(0), background=clutter())
    asked, _ = arg(preset).matched_centres(scene, mosaic(0))
    assert share_on_object(arg(preset).extract([scene])["nodes"]["centre"]) < 0.5
    assert len(asked) >= 15 and share_on_object(asked) > least


@both_presets
def test_same_colours_in_different_layouts_are_told_apart(preset):
    stored = [mosaic(0), mosaic(0, layout=1), mosaic(0, layout=2)]
    for own, image in enumerate(stored):
        scores = arg(preset).scores(seen(image), stored)
        assert scores[own] > 3 * np.delete(scores, own).max()


@pytest.mark.parametrize(("preset", "lead"), [("arg", 3), ("arg_published", 1.4)])  # fewer attributes, more chance
def test_same_regions_in_different_places_are_told_apart(preset, lead):
    def dots(order):
        """Discs of one size and twelve colours."""
        image, random = np.full((150, 200, 3), 230, np.uint8), np.random.default_rng(0)
        places = np.indices((4, 3)).reshape(2, -1).T * 45 + 30 + random.integers(-8, 9, (12, 2))
        for place, colour in zip(places[order].tolist(), random.integers(0, 170, (12, 3)).tolist(), strict=True):
            cv2.circle(image, place, 9, colour, -1)
        return image

    one, other = dots(np.arange(12)), dots(np.random.default_rng(1).permutation(12))
    own, shuffled = arg(preset).scores(np.rot90(one), [one, other])
    assert own >= 12 and own > lead * shuffled


@pytest.mark.parametrize(
    "choice",
    [
        ("arg",),
        ("arg", "graph.segmentation=growing"),
        ("arg", "graph.segmentation=mean_shift"),
        ("arg", "graph.grey=true"),
        ("arg_published",),
        ("arg_published", "graph.grey=true"),
    ],
    ids=" ".join,
)
def test_every_choice_recognises_a_dimmed_and_warped_view(choice):
    scores = arg(*choice).scores(np.uint8(seen(mosaic(2)) * 0.85), [mosaic(seed) for seed in range(4)])
    assert scores[2] >= 8 and scores[2] > 2 * np.delete(scores, 2).max()


def test_grey_mode_recognises_a_grey_view_of_a_colour_picture():
    view = cv2.cvtColor(seen(mosaic(0)), cv2.COLOR_RGB2GRAY)
    own, stranger = arg("arg", "graph.grey=true").scores(view, [mosaic(0), mosaic(1)])
    assert own >= 8 and own > 3 * stranger


def test_mirror_image_is_not_the_object():
    own, mirrored = arg("arg").scores(seen(mosaic(0)), [mosaic(0), mosaic(0)[:, ::-1]])
    assert own > 3 * mirrored


@both_presets
def test_score_depends_neither_on_padding_nor_on_the_order_nor_on_the_other_images(preset):
    driver, one = arg(preset), mosaic(0)
    features = driver.extract([one, one[:50], one[20:60, 30:70], FLAT, seen(one, background=clutter()), mosaic(1)])
    assert len(set(features["nodes"].counts)) >= 5
    query = driver.query(seen(one))

    def scores(*images):
        gallery = driver.method.prepare({"arg": take(features, np.array(images))})
        return driver.method.score(query, gallery, np.arange(len(images)), 0)

    order = range(6)
    alone = [scores(image)[0] for image in order]
    assert alone[3] == 0 and min(alone[:2]) > 3
    # Matrix products round differently at other sizes. One region more or less would be 0.5.
    assert scores(*order) == pytest.approx(alone, abs=1e-4)
    assert scores(*order[::-1])[::-1] == pytest.approx(alone, abs=1e-4)
    assert scores(*[*order] * 3) == pytest.approx(alone * 3, abs=1e-4)  # more than are relaxed at once


@both_presets
def test_queries_of_one_batch_score_as_they_do_alone(preset):
    driver, images = arg(preset), [mosaic(0)[:60], seen(mosaic(1), background=clutter()), seen(mosaic(0))]
    stored = [mosaic(0), mosaic(1)]
    gallery = driver.gallery(stored)
    for query, image in zip(driver.method.queries({"arg": driver.extract(images)}), images, strict=True):
        together = driver.method.score(query, gallery, np.arange(2), 0)
        assert together == pytest.approx(driver.scores(image, stored), abs=1e-4)  # as above


def test_no_tensor_is_made_on_the_default_device_instead_of_the_chosen_one():
    driver, stored = arg("arg", "shortlist=1"), [mosaic(0), mosaic(1), FLAT]

    def answers():
        query, gallery = driver.query(seen(mosaic(0))), driver.gallery(stored)
        images, scores = driver.method.candidates(query, gallery, np.arange(3))
        graph = driver.method.graph({"arg": driver.extract(stored[:1])})
        return driver.method.verify(query, gallery, images, scores), dict(graph.edges)

    with torch.device("meta"):  # stands for the CPU beside a GPU
        elsewhere = answers()
    assert elsewhere == answers()


def test_padding_is_no_label_however_lax_the_attributes_are():
    driver = arg("arg", "sigmas.appearance=null", "sigmas.tint=null", "unary_gain=50")
    fits = driver.query(mosaic(0)).unary_fits(driver.gallery([FLAT, mosaic(0)]), torch.arange(2))
    assert ((fits + 50).exp() > 0).any(2).tolist() == [[False, True]] * len(fits)


def test_shortlist_finds_the_right_model_among_many_and_relaxes_few():
    driver = arg("arg", "shortlist=4", "calibration=[10,0,4]")
    gallery = driver.gallery([FLAT, *map(mosaic, range(1, 70))])
    for own in (3, 41, 69):
        query = driver.query(seen(mosaic(own), background=clutter()))
        order = by_promise(query, gallery, torch.arange(70))
        assert order[0] == own and sorted(order) == list(range(70))
        images, bounds = driver.method.candidates(query, gallery, np.arange(70))
        assert images[bounds.argmax()] == own and len(query.matchings[gallery]) <= 16
        assert np.array_equal(bounds, driver.method.score(query, gallery, images, 0))


def test_shortlist_grows_for_as_long_as_its_images_match():
    driver = arg("arg", "shortlist=4", "calibration=[10,0,4]")
    features = take(driver.extract([mosaic(seed) for seed in range(4)]), np.arange(60) % 4)
    query = driver.query(seen(mosaic(1)))
    gallery = driver.method.prepare({"arg": features})
    images, bounds = driver.method.candidates(query, gallery, np.arange(60))
    assert images[bounds >= driver.method.match_floor(query)].tolist() == list(range(1, 60, 4))


def test_removed_images_take_no_place_on_the_shortlist():
    driver = arg("arg", "shortlist=4", "calibration=[1000,0,4]")
    gallery, query = driver.gallery([mosaic(1)] * 8 + [seen(mosaic(1)), mosaic(2)]), driver.query(mosaic(1))
    assert 8 not in driver.method.candidates(query, gallery, np.arange(10))[0]
    assert driver.method.candidates(query, gallery, np.array([8, 9]))[0][0] == 8

"""Scores, bounds, verdicts and evidence of MNS."""

import numpy as np
import pytest

from objrec_gpu.core.features import take
from objrec_gpu.methods.mns.config import INVARIANTS

RED, GREEN, BLUE, YELLOW, WHITE = (200, 30, 40), (40, 180, 60), (30, 50, 190), (230, 220, 50), (240, 240, 240)
FLAT = np.full((40, 50, 3), RED, np.uint8)


def stripes(colours, widths):
    return np.uint8([colours]).repeat(96, 0).repeat(widths, 1)


@pytest.fixture(scope="module")
def stored(paint):
    """An object, relatives that share less and less with it, strangers, and a blank."""
    one = paint(0, (48, 64))
    shuffled = np.hstack([one[:, 32:], one[:, :32]])
    relatives = [one, np.uint8(one * 0.9), shuffled, one[:24], np.hstack([one[:, :24], paint(1, (48, 64))[:, 24:]])]
    return [*relatives, paint(2, (48, 64)), paint(3, (60, 50)), stripes([RED, BLUE], 30), FLAT]


@pytest.mark.parametrize("invariant", INVARIANTS)
def test_image_scores_one_against_itself_and_less_against_strangers(mns, preset, paint, invariant):
    one, other = paint(0, (36, 48)), paint(1, (36, 48))
    own, stranger, blank = mns(preset, f"invariant={invariant}").scores(one, [one, other, FLAT])
    assert own == pytest.approx(1) and 0 <= stranger < 0.7 and blank == 0


@pytest.mark.parametrize("spatial", [0, 0.3, 1])
def test_bound_is_never_below_the_score(mns, preset, stored, spatial):
    driver = mns(preset, f"spatial={spatial}")
    gallery = driver.gallery(stored)
    for query in driver.method.queries({"mns": driver.extract(stored[:-1])}):
        images, bounds = driver.method.candidates(query, gallery, np.arange(len(stored)))
        scores = driver.method.score(query, gallery, images, 0)
        assert len(images) == len(stored) and (bounds >= scores).all()
        assert scores.min() == 0 and scores.max() == pytest.approx(1)
        assert np.median(bounds) < 0.9  # or it would prune nothing


def test_floor_changes_no_score_that_reaches_it(mns, stored):
    driver = mns("mns", "spatial=1")
    query, gallery, images = driver.query(stored[0]), driver.gallery(stored), np.arange(len(stored))
    exact = driver.method.score(query, gallery, images, 0)
    for floor in [*exact, 2]:
        quick = driver.method.score(query, gallery, images, floor)
        assert np.array_equal(np.where(quick < floor, -1, quick), np.where(exact < floor, -1, exact))


def test_score_depends_neither_on_the_order_nor_on_the_other_images(mns, preset, stored):
    driver = mns(preset)
    query, features = driver.query(stored[1]), driver.extract(stored)

    def scores(*images):
        gallery = driver.method.prepare({"mns": take(features, np.array(images))})
        return driver.method.score(query, gallery, np.arange(len(images)), 0).tolist()

    order = range(len(stored))
    assert scores(*order) == scores(*order[::-1])[::-1] == [scores(image)[0] for image in order]


def test_torch_and_numba_score_exactly_the_same(mns, preset, stored):
    fused, plain = (mns(preset, "spatial=0.3", kernels=kernels) for kernels in ("auto", "torch"))
    query, gallery, images = fused.query(stored[1]), fused.gallery(stored), np.arange(len(stored))
    for step in (
        lambda mns: mns.candidates(query, gallery, images)[1],
        lambda mns: mns.score(query, gallery, images, 0),
    ):
        assert step(fused.method).tolist() == step(plain.method).tolist()


def test_turned_dimmed_noisy_view_matches_its_object_alone(mns, paint):
    driver = mns("mns")
    view = np.rot90(paint(0, (150, 170))) * 0.95 + np.random.default_rng(0).normal(0, 2, (170, 150, 3))
    query, gallery, images = driver.query(view), driver.gallery([*map(paint, range(6)), FLAT]), np.arange(7)
    scores = driver.method.score(query, gallery, images, 0)
    verdicts = driver.method.verify(query, gallery, images, scores)
    assert [verdict.confidence >= 0.5 for verdict in verdicts] == [True, *[False] * 6]
    assert (scores >= driver.method.match_floor(query)).tolist() == [True, *[False] * 6]
    assert verdicts[-1].confidence == 0 and verdicts[-1].instances == []


def test_published_score_depends_on_adjacencies_not_on_areas(mns):
    colours = [RED, GREEN, BLUE, YELLOW]
    stored = [stripes(colours, [100, 16, 16, 40]), stripes([GREEN, YELLOW, RED, BLUE], 30)]
    assert mns("mns_published").scores(stripes(colours, 30), stored).tolist() == [1, 0]


def test_published_score_is_the_share_of_the_model_found_and_clutter_is_free(mns):
    part, whole = stripes([RED, GREEN], 30), stripes([RED, GREEN, BLUE, YELLOW, WHITE], 30)
    assert mns("mns_published").scores(whole, [part]).tolist() == [1]
    assert mns("mns_published").scores(part, [whole]).tolist() == [1 / 4]


def test_published_score_falls_in_proportion_to_the_distance(mns):
    driver = mns("mns_published", "max_distance=45")
    shifts = np.array([10, 20, 40, 50])
    scores = driver.scores(stripes([RED, GREEN], 30), [stripes([RED, (40, 180, 60 + by)], 30) for by in shifts])
    assert scores == pytest.approx((1 - shifts / driver.config.max_distance).clip(0), abs=0.01)  # codes are rounded


def test_spatial_term_lowers_a_rearranged_layout_but_not_a_turned_one(mns, preset):
    def layout(*starts):
        """Three small two-coloured marks, each kept from the background by a transparent margin."""
        image = np.zeros((32, 320, 4), np.uint8)
        for start, colours in zip(starts, [(RED, GREEN), (BLUE, YELLOW), (WHITE, RED)], strict=True):
            image[:, start : start + 16] = np.uint8([(*colour, 255) for colour in colours] * 8)
        return image

    model, rearranged = layout(0, 24, 304), layout(0, 304, 150)
    for query, expected in [(np.rot90(model), 1), (rearranged, 0.7)]:
        with_layout, without = (mns(preset, f"spatial={share}").scores(query, [model]) for share in (0.3, 0))
        assert without > 0.8 and with_layout == pytest.approx(expected * without)


@pytest.mark.parametrize("object_is", ["stored", "the query"])
@pytest.mark.parametrize(("left", "top"), [(30, 250), (420, 20)])
def test_pasted_object_is_located_in_full_size_pixels(mns, preset, paint, object_is, left, top):
    driver, thing = mns(preset), paint(0, (144, 192))
    scene = np.uint8(paint(1, (480, 640)) * 0.4)
    scene[top : top + 144, left : left + 192] = thing
    asked, stored = (scene, thing) if object_is == "stored" else (thing, scene)
    (verdict,) = driver.method.verify(driver.query(asked), driver.gallery([stored]), np.arange(1), np.ones(1))
    (found,) = verdict.instances
    corners = np.array(found.in_query if object_is == "stored" else found.in_image)[[0, 2]]
    # Features lie where tiles meet, so each side may be off by a tile and by half a window: 24 + 8 pixels.
    assert np.abs(corners - [(left, top), (left + 192, top + 144)]).max() <= 32


def test_evidence_lists_the_strongest_matches_with_their_own_colours_and_places(mns, preset):
    driver = mns(preset)
    query = driver.query(stripes([RED, GREEN, BLUE], [20, 60, 20]))
    gallery = driver.gallery([FLAT, stripes([YELLOW, BLUE, GREEN, RED], 40)])
    evidence = driver.method.explain(query, gallery, 1)
    assert evidence.summary == "2 of 3 pairs matched"
    shares = [match.share for match in evidence.correspondences]
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(1)
    for match in evidence.correspondences:
        assert set(match.query_colours) == set(match.image_colours)
        edges = (20, 120) if RED in match.query_colours else (80, 80)
        assert (match.in_query[0], match.in_image[0]) == pytest.approx(edges, abs=4)  # half a window
    assert driver.method.explain(query, gallery, 0).correspondences == []


@pytest.mark.parametrize("image", [FLAT, stripes([RED, GREEN], 3)], ids=["blank", "tiny"])
def test_query_without_pairs_says_why(mns, preset, image):
    assert "blank, plain or too small" in mns(preset).query(image)


def test_published_form_drops_clipped_pairs_except_in_raw_colours(mns):
    image = stripes([(255, 255, 255), RED], 30)
    assert mns("mns_published").scores(image, [image]).tolist() == [1]
    assert "clipped" in mns("mns_published", "invariant=3d").query(image)
    assert mns("mns_published", "invariant=3d").scores(stripes([WHITE, RED], 30), [image]).tolist() == [0]


def test_grey_query_needs_a_higher_score_than_a_colourful_one(mns, paint):
    driver = mns("mns")
    assert driver.method.match_floor(driver.query(paint(0)[..., 0])) > driver.method.match_floor(driver.query(paint(0)))


@pytest.mark.parametrize("kernels", ["auto", "torch"])
@pytest.mark.parametrize("count", [0, 2])
def test_gallery_of_nothing_but_blanks_scores_zero(mns, preset, paint, kernels, count):
    driver = mns(preset, kernels=kernels)
    query, gallery = driver.query(paint(0)), driver.gallery([FLAT] * count)
    images, bounds = driver.method.candidates(query, gallery, np.arange(count))
    assert bounds.tolist() == driver.method.score(query, gallery, images, 0).tolist() == [0] * count

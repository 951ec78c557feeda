"""The default method, as a user meets it."""

import math

import cv2
import numpy as np
import pytest
import torch

from objrec_gpu import Index, UsageError
from objrec_gpu.engine.exhaustive import Exhaustive
from objrec_gpu.evaluation.metrics import coverage
from objrec_gpu.evaluation.rendering import compose, render
from objrec_gpu.images.decode import load
from objrec_gpu.methods.auto import examination, fusion
from objrec_gpu.methods.auto.config import CUES

SLANTED = [[210, 90], [400, 120], [385, 370], [190, 400]]


def box(left, top, width=180, height=240):
    return [[left, top], [left + width, top], [left + width, top + height], [left, top + height]]


def matches(result):
    return [hit.label for hit in result.hits if hit.match]


def grey(pixels):
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


@pytest.fixture(scope="module")
def posters(index_of, poster):
    return index_of([poster(seed) for seed in range(5)])


def test_it_is_the_default_and_a_stored_picture_finds_itself_first(shop, fronts):
    assert shop.info()["methods"] == ["auto"]
    assert [result.hits[0].label for result in shop.query_many(fronts[:8]) if result.match] == list("01234567")


@pytest.mark.parametrize(("number", "angle", "lighting"), [(0, 30, "A"), (3, -45, "B"), (4, 20, "B"), (6, 65, "A")])
def test_a_turned_object_in_other_light_is_the_only_match(shop, solids, number, angle, lighting):
    assert matches(shop.query(render(solids[number], angle, lighting=lighting).pixels)) == [str(number)]


def test_strangers_match_nothing_in_an_index_of_one_image_or_of_several(shop, index_of, solids, fronts, poster):
    strangers = [*(render(solid, 20).pixels for solid in solids[10:]), poster(0)]
    for index in (shop, index_of(fronts[:1])):
        results = list(index.query_many(strangers))
        assert all(result.hits and not result.match for result in results)


def test_the_cues_of_a_hit_add_up_to_its_confidence(shop, solids):
    hits = shop.query(render(solids[1], 40).pixels, explain=True).hits
    for hit in hits:
        assert list(hit.cues)[:5] == ["prior", "keypoints", "pixels", "mns", "histogram"]
        assert hit.confidence == pytest.approx(1 / (1 + math.exp(-sum(hit.cues.values()))))
    assert hits[0].cues["pixels"] > 3 > hits[-1].cues["pixels"]
    assert hits[0].to_json()["cues"]["pixels"] == pytest.approx(hits[0].cues["pixels"], abs=1e-3)
    assert "pixels +" in hits[0].evidence.summary and hits[0].evidence.correspondences and hits[0].evidence.aligned


def test_corners_follow_the_perspective(posters, poster, paste):
    (hit,) = posters.query(paste(poster(2), SLANTED), top="matches").hits
    (found,) = hit.instances
    assert np.array(found.in_query) == pytest.approx(np.array(SLANTED), abs=3)
    assert np.array(found.in_image) == pytest.approx(np.array(box(0, 0)), abs=0.5)


def test_an_object_that_leaves_the_picture_is_cut_to_it_in_both_polygons(posters, poster, paste):
    (found,) = posters.query(paste(poster(2), box(520, 100))).hits[0].instances
    assert coverage([found.in_query], box(520, 100, width=120)).overlap > 0.95
    assert coverage([found.in_image], box(0, 0, width=120)).overlap > 0.95


@pytest.mark.parametrize("grey_side", ["query", "stored", "both"])
def test_grey_pictures_match_without_a_warning(posters, index_of, poster, paste, grey_side):
    index = posters if grey_side == "query" else index_of([grey(poster(seed)) for seed in range(3)])
    scene = paste(poster(1), SLANTED)
    result = index.query(scene if grey_side == "stored" else grey(scene))
    assert matches(result) == ["1"] and not result.warnings


def test_each_object_of_a_scene_and_each_copy_has_its_own_polygon(shop, solids):
    shown = [0, 2, 2, 5, 2, 10]
    scene = compose([solids[number] for number in shown], np.random.default_rng(0))
    hits = shop.query(scene.pixels, top="matches").hits
    assert sorted((hit.label, len(hit.instances)) for hit in hits) == [("0", 1), ("2", 3), ("5", 1)]
    for number, outline in zip(shown[:-1], scene.outlines, strict=False):
        (own,) = (hit for hit in hits if hit.label == str(number))
        assert max(coverage([found.in_query], outline).overlap for found in own.instances) > 0.5


def test_stored_scenes_are_found_by_the_object_or_by_a_box_on_a_photo(index_of, poster, paste):
    twice = paste(poster(0), box(400, 200), wall=paste(poster(0), box(30, 40)))
    index = index_of([twice, paste(poster(1), SLANTED), paste(poster(0), SLANTED)])
    photo = paste(poster(1), box(400, 100), wall=paste(poster(0), box(50, 60)))
    for result in (index.query(poster(0), top="matches"), index.query(photo, box=[50, 60, 230, 300], top="matches")):
        found = {hit.label: sorted(one.in_image for one in hit.instances) for hit in result.hits}
        assert found.keys() == {"0", "2"}
        assert np.array(found["0"] + found["2"]) == pytest.approx(
            np.array([box(30, 40), box(400, 200), SLANTED]), abs=4
        )


def test_a_place_goes_to_the_variant_that_fits_it_and_to_every_copy_of_that_picture(index_of, poster, paste):
    original, variant = poster(0), poster(0)
    variant[150:] = poster(1)[150:]
    index = index_of([original, variant, cv2.resize(original, None, fx=1.3, fy=1.3)])
    assert sorted(matches(index.query(paste(original, SLANTED)))) == ["0", "2"]
    both = index.query(paste(variant, box(400, 200), wall=paste(original, box(30, 40))), top="matches")
    lefts = {hit.label: [round(found.in_query[0][0], -1) for found in hit.instances] for hit in both.hits}
    assert lefts == {"0": [30], "1": [400], "2": [30]}


def test_a_large_package_beside_another_counts_once_though_its_variant_is_taller(index_of, poster, paste):
    index = index_of([poster(0), np.vstack([poster(0)[:200], poster(1)[:110]]), poster(2)])
    shelf = paste(poster(2), box(200, 10), wall=paste(poster(0), box(10, 10), (390, 260)))
    assert sorted(matches(index.query(shelf, top="matches"))) == ["0", "2"]


def test_the_same_design_in_other_colours_is_no_match(posters, poster, paste):
    assert not posters.query(paste(poster(3)[..., ::-1].copy(), SLANTED)).match


def test_a_small_object_in_twelve_megapixels_is_located_in_full_size_pixels(posters, poster, paste):
    corners = np.add(SLANTED, (3000, 1700))
    (hit,) = posters.query(paste(poster(4), corners, (4000, 3000)), top="matches").hits
    assert hit.label == "4" and np.array(hit.instances[0].in_query) == pytest.approx(corners, abs=8)


@pytest.mark.parametrize("corners", [box(250, 100, 55, 260), box(300, 200, 48, 64)], ids=["oblique", "tiny"])
def test_a_second_look_finds_more_of_a_hard_object(posters, poster, paste, corners):
    scene = paste(poster(0), corners)
    for left, seed in ((10, 7), (440, 8)):
        scene = paste(np.tile(poster(seed)[::2, ::2], (4, 2, 1)), box(left, 0, 180, 480), wall=scene)
    once = Index.open(posters.path, overrides=["method.second_look=false"], device="cpu").query(scene).hits
    best = posters.query(scene).hits[0]
    assert (best.label, best.match) == ("0", True) and best.score > once[0].score + 0.5


def test_matches_are_not_limited_by_the_depth_and_group_by_label(index_of, poster, paste):
    views = [paste(poster(0), box(20 * step, 5 * step), (400, 300)) for step in range(9)]
    index = index_of([*views, poster(1), poster(2)], "method.depth=4", shard_images=4, batch_size=4)
    assert sorted(matches(index.query(poster(0), top="matches"))) == list("012345678")
    assert len(matches(index.query(poster(0), top=7))) == 7
    index.add(views, label="nine views")
    assert matches(index.query(poster(0), top="matches", group="label")) == ["nine views"]


def test_a_sure_answer_ends_the_examination_early(shop, fronts, poster, monkeypatch):
    examined, sightings = [], examination.sightings
    monkeypatch.setattr(examination, "sightings", lambda *given: examined.append(1) or sightings(*given))
    hasty = Index.open(shop.path, overrides=["method.patience=2", "method.second_look=false"], device="cpu")
    hits = hasty.query(fronts[0], top=8).hits
    assert len(examined) == 3 and [bool(hit.cues) for hit in hits] == [True] * 3 + [False] * 5
    hasty.query(poster(0))
    assert len(examined) == 3 + 8


def test_segments_and_a_small_cache_change_no_answer_and_evaluation_agrees(shop, index_of, fronts, solids):
    query = render(solids[3], 35).pixels
    expected = [(hit.label, pytest.approx(hit.score), hit.instances) for hit in shop.query(query).hits]
    split = index_of(fronts[:8], shard_images=3, batch_size=3, cache_mb=0)
    assert [(hit.label, hit.score, hit.instances) for hit in split.query(query).hits] == expected
    scores = Exhaustive(split).rank(*split.pipeline.queries([load(query, 2000)])).scores
    assert sorted(scores, reverse=True)[:5] == [score for _, score, _ in expected]


@pytest.mark.parametrize("query", [np.full((200, 300, 3), 128, np.uint8), np.full((1, 1, 3), (200, 0, 0), np.uint8)])
def test_a_blank_query_is_unusable_and_a_blank_stored_image_matches_nothing(index_of, poster, query):
    index = index_of([query, poster(0)])
    assert "blank" in index.query(query).error
    assert matches(index.query(poster(0))) == ["1"]


def printed(lines, size, ink, paper):
    pixels = np.full((int(size * 45 * len(lines)) + 60, 480, 3), paper, np.uint8)
    for row, line in enumerate(lines, start=1):
        cv2.putText(pixels, line, (25, int(size * 45 * row) + 10), cv2.FONT_HERSHEY_SIMPLEX, size, ink, int(3 * size))
    return pixels


@pytest.mark.parametrize("kind", ["page", "logo", "sepia"])
def test_two_toned_pictures_match_by_their_detail_and_not_by_their_palette(index_of, poster, kind):
    def make(seed):
        letters = np.random.default_rng(seed).choice([*"abcdefghiklmnoprstuw    "], (20, 44))
        if kind == "sepia":
            return (grey(poster(seed))[..., None] * [1, 0.85, 0.6]).astype(np.uint8)
        if kind == "page":
            return printed([*map("".join, letters)], 0.6, (30, 30, 60), (250, 240, 210))
        return printed([["Orbit", "Lumen", "Kayak", "Fjord", "Waves"][seed]], 3, (220, 20, 30), 255)

    index = index_of([make(seed) for seed in range(3)])
    queries = [cv2.resize(make(seed), None, fx=0.9, fy=0.9) for seed in (1, 3, 4)]
    assert [matches(result) for result in index.query_many(queries)] == [["1"], [], []]
    assert matches(index.query(queries[0], top=1)) == ["1"]


def test_a_stored_picture_is_first_however_plain_and_among_any_number_of_near_copies(index_of, poster):
    frames = [cv2.circle(poster(0), (20 + 20 * step, 100), 3, (0, 0, 0), -1) for step in range(7)]
    plain = cv2.rectangle(np.full((100, 140, 3), 255, np.uint8), (30, 20), (110, 80), (90, 90, 90), -1)
    index = index_of([*frames, plain], "method.depth=2")
    best = [result.hits[0] for result in index.query_many([*frames, plain], top=1)]
    assert [hit.label for hit in best if hit.match] == list("01234567")


def test_every_view_of_an_object_that_fills_the_query_is_a_match_even_beside_a_close_up(index_of, solids, poster):
    index = index_of([render(solids[0], angle).pixels for angle in (-30, -10, 10, 30)])
    assert sorted(matches(index.query(render(solids[0], 0).pixels))) == list("0123")
    worn = poster(0)
    worn[170:] = poster(1)[170:]
    assert sorted(matches(index_of([poster(0), worn, poster(0)[60:124, 50:114]]).query(poster(0)))) == list("012")


def test_every_choice_of_cues_has_weights_and_a_large_index_asks_for_more_evidence():
    measures = dict.fromkeys(["both_cut_out", "in_colour", "patches", "coherent", *examination.unseen()], 0.5)
    measures |= {"two_tone": 0, "is_print": 0, "is_identical": False}
    for chosen in range(1 << len(CUES)):
        cues = [cue for bit, cue in enumerate(CUES) if chosen >> bit & 1]
        one, hundred, many = (
            fusion.Fusion.shipped(cues).verdict(measures | dict.fromkeys(cues, 0.5), size) for size in (1, 100, 10**5)
        )
        assert one == hundred and one.keys() == {"prior", "keypoints", "pixels", *cues}
        assert many["prior"] == pytest.approx(one["prior"] - math.log(1000) / 2)


def test_better_geometry_never_ranks_lower_however_two_toned_the_pictures():
    wrong = examination.unseen() | {"mns": 0.9, "histogram": 0.95, "in_any_order": 5, "two_tone": 1, "in_colour": 1}
    wrong |= {"both_cut_out": 0, "is_print": 0, "is_identical": False}
    weighed = fusion.Fusion.shipped(["mns", "histogram"])
    steps = [wrong | dict.fromkeys(["of_query", "of_image", "detail"], x) | {"support": 20 * x} for x in np.r_[0:1:21j]]
    claims = [examination.Claim(None, one, weighed.verdict(one, 1)) for one in steps]
    assert claims[0].odds < 0 < claims[-1].odds and np.diff([claim.merit for claim in claims]).min() >= 0


def test_cues_are_configuration(index_of, fronts, solids):
    hit = index_of(fronts[:3], "method.cues=[arg,plastique]").query(render(solids[1], 25).pixels).hits[0]
    assert (hit.label, hit.match, set(hit.cues)) == ("1", True, {"prior", "keypoints", "pixels", "arg", "plastique"})
    with pytest.raises(UsageError, match="Use one of: mns"):
        index_of([], "method.cues=[sift]")


def test_the_features_of_auto_serve_its_cues_alone(shop, fronts):
    for method in ("keypoints", "mns", "histogram"):
        assert Index.open(shop.path, method, device="cpu").query(fronts[2]).hits[0].label == "2"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize(("writer", "reader"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_either_device_answers_alike_from_the_index_of_the_other(shop, index_of, fronts, solids, writer, reader):
    other = Index.open(index_of(fronts[:8], device=writer).path, device=reader)
    query = render(solids[2], 30).pixels
    assert other.query(query).hits[0].score == pytest.approx(shop.query(query).hits[0].score, rel=0.05)


def test_real_covers_are_found_and_absent_ones_are_not(data, tmp_path):
    labels = sorted(path.name for path in (data / "covers" / "models").iterdir())[8:32]
    index = Index.create(tmp_path, device="cpu")
    index.add([data / "covers" / "queries" / label for label in labels[:16]], label=labels[:16])
    results = index.query_many([data / "covers" / "models" / label for label in labels], top="matches")
    assert [matches(result) for result in results] == [[label] for label in labels[:16]] + [[]] * 8
    assert index.info()["feature_bytes"] < 16 * 32 * 1024 + 40_000  # the headers of three shards

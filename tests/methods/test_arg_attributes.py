"""The nodes that an image yields, and what their attributes survive."""

import math

import cv2
import numpy as np
import pytest
import torch

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import take
from objrec_gpu.images.decode import load, select
from objrec_gpu.methods.arg.attributes import Geometry, binary_attributes, geometry, unary_attributes
from objrec_gpu.methods.arg.config import GraphConfig, Sigmas
from objrec_gpu.methods.arg.nodes import NodeExtractor
from objrec_gpu.methods.arg.regions import Moments
from objrec_gpu.methods.arg.segmentation import SAMPLES

CPU = Runtime.choose("cpu")
SEGMENTATIONS = ["stable", "growing", "mean_shift"]
UNARY = ["appearance", "tint", "chroma", "intensity", "compactness", "moments"]

TURNS = np.linspace(0, 2 * math.pi, 90, endpoint=False)
DISC = np.stack([np.cos(TURNS), np.sin(TURNS)], 1)
SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
TRIANGLE = np.array([[-1, -1], [1.4, -0.6], [-0.4, 1.4]])
SCENE = [  # around the origin; each shape has one dominant gradient, where two rivals could swap
    (DISC * [15, 10] + [-22, -20], (150, 20, 30)),
    (SQUARE * [8, 13] + [18, -24], (20, 110, 40)),
    (TRIANGLE * 14 + [-24, 18], (30, 40, 150)),
    (DISC[:46] * 18 + [20, 10], (110, 100, 10)),
]
WARPS = {
    "turned": [[-0.5, -0.87], [0.87, -0.5]],
    "enlarged": [[1.6, 0], [0, 1.6]],
    "sheared": [[1, 0.6], [0, 1]],
    "squeezed and turned": [[0.5, 1.2], [-0.7, 0.9]],
}
SAME, MIRROR = [[1, 0], [0, 1]], [[-1, 0], [0, 1]]


def draw(shapes, warp=SAME, side=200):
    """Polygons on light grey, warped about the middle of the picture, with smooth edges."""
    fine = np.full((4 * side, 4 * side, 3), 220, np.uint8)
    for polygon, colour in shapes:
        cv2.fillPoly(fine, [np.int32(np.rint(4 * (polygon @ np.transpose(warp) + side / 2) - 0.5))], colour)
    return cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA)


def extract(images, box=None, mask=None, **settings):
    extractor = NodeExtractor(GraphConfig(**settings), CPU)
    return extractor.extract([load(image, extractor.side, select(box, mask)) for image in images])


def centroid(polygon):
    moments = cv2.moments(np.float32(polygon))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


def scene_nodes(warp):
    """The nodes of the warped scene, and for each of its shapes the row of the best node that lies on it."""
    nodes = extract([draw(SCENE, warp)])["nodes"]
    places = [np.array(warp) @ centroid(polygon) + 100 for polygon, _ in SCENE]
    return nodes, [np.flatnonzero(np.hypot(*(nodes["centre"] - place).T) < 1)[0] for place in places]


def unary_of(nodes, rows, name):
    only = Sigmas(**{other: None for other in UNARY if other != name})
    return unary_attributes(nodes, only, CPU)[rows]


def pairs_of(regions):
    """{name: (N, N)} for (N, 11) regions, in sigmas."""
    return binary_attributes(Geometry(*regions.T[:, :, None]), Geometry(*regions.T[:, None]), Sigmas(), False)


def assert_same(one, other):
    assert one.keys() == other.keys()
    for name, table in one.items():
        np.testing.assert_array_equal(table.offsets, other[name].offsets, strict=True)
        for column in table.columns:
            np.testing.assert_array_equal(table[column], other[name][column], strict=True)


@pytest.mark.parametrize("warp", ["turned", "squeezed and turned"])
@pytest.mark.parametrize(
    ("polygon", "ratio", "third", "fourth"),
    [(DISC, 1 / (16 * math.pi**2), 0, 0), (SQUARE, 1 / 144, 0, 2.4), (TRIANGLE, 1 / 108, 1.6 * math.sqrt(2), 0)],
    ids=["ellipse", "parallelogram", "triangle"],
)
def test_shape_has_the_moments_of_its_kind(polygon, ratio, third, fourth, warp):
    shape = extract([draw([(polygon * 35, (0, 0, 0))], WARPS[warp])])["nodes"]["shape"][0].astype(float)
    # Only 256 pixels are sampled. An ellipse and a parallelogram differ by 0.09.
    assert shape[0] == pytest.approx(math.log(ratio), abs=0.04)
    assert shape[1:] == pytest.approx([third, fourth], abs=0.2)


def test_rectangle_of_a_few_pixels_has_the_moments_of_any_parallelogram():
    points = torch.zeros(1, SAMPLES, 2)
    points[0, :24] = torch.cartesian_prod(torch.arange(6.0), torch.arange(4.0))
    moments = Moments.of(points, torch.tensor([24]), torch.tensor([24.0]), torch.ones(1))
    compactness = moments.shape(moments.axes())[0][0, 0].item()
    assert compactness == pytest.approx(-math.log(144), abs=1e-5)  # single precision


@pytest.mark.parametrize("warp", WARPS)
def test_unary_attributes_survive_a_warp(warp):
    before, after = scene_nodes(SAME), scene_nodes(WARPS[warp])
    for name in UNARY:
        moved = (unary_of(*after, name) - unary_of(*before, name)).norm(dim=1)
        # In sigmas. Edges stay a pixel wide at any scale, which gradients feel; other regions are 3 away.
        assert moved.max() < (1.5 if name == "appearance" else 0.5), name


@pytest.mark.parametrize("name", ["appearance", "tint", "chroma"])
def test_unary_attribute_tells_regions_apart(name):
    assert torch.pdist(unary_of(*scene_nodes(SAME), name)).median() > 2  # sigmas


@pytest.mark.parametrize("warp", WARPS)
def test_binary_attributes_survive_a_warp(warp):
    before, after = (pairs_of(geometry(nodes, CPU)[rows]) for nodes, rows in map(scene_nodes, (SAME, WARPS[warp])))
    for name in before:
        assert (after[name] - before[name]).abs().max() < 1, name  # a sigma: edges fall on whole pixels


@pytest.mark.parametrize("warp", [*WARPS.values(), MIRROR], ids=[*WARPS, "mirrored"])
def test_binary_attributes_of_exact_frames_change_only_in_a_mirror(warp):
    nodes, rows = scene_nodes(SAME)
    regions, warp = geometry(nodes, CPU)[rows].double(), torch.tensor(warp, dtype=torch.double)
    axes, moved = warp @ regions[:, 2:6].view(-1, 2, 2), regions.clone()
    axes[:, :, 1] *= warp.det().sign()  # a frame is always right-handed
    moved[:, :2], moved[:, 2:6] = regions[:, :2] @ warp.T + 7, axes.flatten(1)
    moved[:, 6:8] *= warp.det().abs()
    before, after = pairs_of(regions), pairs_of(moved)
    changed = {name for name in before if not torch.allclose(before[name], after[name], atol=1e-9)}  # rounding
    assert changed == ({"sin_ahead", "sin_back", "shear"} if warp.det() < 0 else set())


def test_only_directions_depend_on_which_gradient_dominates():
    nodes, rows = scene_nodes(SAME)
    regions, turn = geometry(nodes, CPU)[rows].double(), torch.tensor([[0.6, -0.8], [0.8, 0.6]], dtype=torch.double)
    turned = regions.clone()
    turned[:, 2:6] = (regions[:, 2:6].view(-1, 2, 2) @ turn).flatten(1)
    before, after = pairs_of(regions), pairs_of(turned)
    changed = {name for name in before if not torch.allclose(before[name], after[name], atol=1e-9)}  # rounding
    assert changed == {"cos_ahead", "sin_ahead", "cos_back", "sin_back"}


def test_binary_attributes_of_a_known_pair():
    # A unit frame, and 30 pixels below it one that is 2 wide and 8 high: four times as long along their axis.
    regions = torch.tensor([[0, 0, 1, 0, 0, 1, 1, 10, 0, 0, 0], [0, 30, 2, 0, 0, 8, 16, 30, 1, 2, 3.0]])
    found = binary_attributes(*(Geometry(*one) for one in regions), Sigmas(**dict.fromkeys(vars(Sigmas()), 1)), False)
    expected = {"area": 0.75, "stretch": math.log(4), "shear": 0}
    expected |= {"distance_ahead": math.log(31), "cos_ahead": 0, "sin_ahead": 1}
    expected |= {"distance_back": math.log(1 + 30 / 8), "cos_back": 0, "sin_back": 1}
    expected |= {"log_red_ratio": 1, "log_green_ratio": 2, "log_blue_ratio": 3}
    # Directions fade with nearness, here by 3.4% at most.
    assert {name: value.item() for name, value in found.items()} == pytest.approx(expected, abs=0.04)


def test_concentric_regions_have_no_direction_and_nothing_infinite():
    regions = torch.tensor([[5, 5, 1, 0, 0, 1, 1, 10, 0, 0, 0], [5, 5, 2, 0, 0, 8, 16, 30, 0, 0, 0.0]])
    assert {name for name, values in pairs_of(regions).items() if values.any()} == {"area"}


@pytest.mark.parametrize("segmentation", SEGMENTATIONS)
def test_batch_equals_single_images_whatever_their_sizes_and_masks(paint, segmentation):
    masked = np.dstack([paint(1), np.tri(96, 128, dtype=np.uint8) * 255])
    clear, flat = np.dstack([paint(2), np.zeros((96, 128), np.uint8)]), np.zeros((40, 50, 3), np.uint8)
    thin = [paint(3, size) for size in [(1, 1), (3, 1), (1, 4), (2, 2), (3, 900)]]
    images = [flat, paint(0, (51, 67)), clear, masked, np.rot90(paint(4)), *thin]
    batch = extract(images, segmentation=segmentation)
    assert np.flatnonzero(batch["nodes"].counts).tolist() == [1, 3, 4]
    assert all(np.isfinite(column).all() for table in batch.values() for column in table.columns.values())
    for number, image in enumerate(images):
        assert_same(take(batch, np.array([number])), extract([image], segmentation=segmentation))


def test_empty_batch_has_the_columns_of_any_other(paint):
    assert_same(extract([]), take(extract([paint(0)]), np.arange(0)))


def test_nodes_of_a_reduced_image_are_in_its_full_size_pixels():
    image = draw([(SQUARE * [40, 20] + [-30, 10], (150, 20, 30))])
    features = extract([image], side=100)
    node = {name: column[0] for name, column in features["nodes"].columns.items()}
    # A reduced pixel is two wide, and smoothing may move each edge by one: 15% of this area.
    assert node["centre"] == pytest.approx([70, 110], abs=1) and node["area"] == pytest.approx(3200, rel=0.16)
    assert np.hypot(*node["axes"].T) == pytest.approx(np.array([80, 40]) / math.sqrt(12), rel=0.11)
    assert features["extents"]["box"][0] == pytest.approx([30, 90, 110, 130], abs=2)


def test_slivers_and_regions_cut_by_the_border_are_no_nodes():
    shapes = [SQUARE * 15, SQUARE * [70, 2] + [0, 50], SQUARE * 20 + [-95, -40]]
    centres = extract([draw([(polygon, (0, 0, 0)) for polygon in shapes])])["nodes"]["centre"]
    assert len(centres) and np.abs(centres - 100).max() < 1


def test_grey_mode_sees_a_colour_image_as_its_grey_copy(paint):
    assert_same(extract([paint(0)], grey=True), extract([cv2.cvtColor(paint(0), cv2.COLOR_RGB2GRAY)], grey=True))


@pytest.mark.parametrize("selection", ["box", "mask"])
def test_nothing_outside_the_selection_changes_a_node(paint, selection):
    inside = np.zeros((96, 128), bool)
    inside[8:88, 40:120] = True
    options = {"box": (40, 8, 120, 88)} if selection == "box" else {"mask": np.uint8(255) * np.tril(inside, 70)}
    chosen = inside if selection == "box" else options["mask"] > 0
    one, other = (extract([np.where(chosen[..., None], paint(0), paint(seed))], **options) for seed in (1, 2))
    assert_same(one, other)
    x, y = one["nodes"]["centre"].astype(int).T
    assert len(x) >= 3 and chosen[y, x].all()


def test_hole_in_a_mask_is_no_node():
    mask = np.full((200, 200), 255, np.uint8)
    mask[150:180, 150:180] = 0
    centres = extract([draw(SCENE)], mask=mask)["nodes"]["centre"]
    assert len(centres) >= len(SCENE) and centres.max() < 150

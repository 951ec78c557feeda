"""Orientation, boxes, masks and transparency: where the object is, in upright, full-size pixels."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from objrec_gpu.core.errors import UsageError
from objrec_gpu.images.decode import SelectionError, full_size, load, select

# How a file holds an upright picture, by the EXIF standard's words for its first row and first column.
STORED = {
    1: lambda upright: upright,  # top, left
    2: lambda upright: upright[:, ::-1],  # top, right
    3: lambda upright: upright[::-1, ::-1],  # bottom, right
    4: lambda upright: upright[::-1],  # bottom, left
    5: lambda upright: upright.swapaxes(0, 1),  # left, top
    6: lambda upright: upright[:, ::-1].swapaxes(0, 1),  # right, top
    7: lambda upright: upright[::-1, ::-1].swapaxes(0, 1),  # right, bottom
    8: lambda upright: upright[::-1].swapaxes(0, 1),  # left, bottom
}
BOX, INSIDE = (16, 32, 80, 64), np.s_[32:64, 16:80]  # whole tiles of `paint`


def stencil(on=255, off=0, dtype=np.uint8):
    mask = np.full((96, 128, *np.shape(on)), off, dtype)
    mask[INSIDE] = on
    return mask


def exif(turn):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = turn
    return tags.tobytes()


@pytest.mark.parametrize("turn", STORED)
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
def test_orientation_is_applied_before_sizes_boxes_and_masks(paint, encode, gap, format, turn):
    upright, loss = paint(0), 6
    content = encode(STORED[turn](upright), format, exif=exif(turn))
    for source in (content, Image.open(io.BytesIO(content))):
        assert gap(full_size(source), upright) <= loss
    for selection in (select(box=BOX), select(mask=stencil())):
        picture = load(content, 16, selection)  # a quarter of the size, which JPEG decodes directly
        assert (picture.width, picture.height, picture.region) == (128, 96, BOX)
        assert gap(picture.crop(16).pixels, upright[INSIDE][::4, ::4]) <= loss
    assert np.array_equal(picture.mask, stencil()[::4, ::4])


@pytest.mark.parametrize("turn", STORED)
@pytest.mark.parametrize("kind", ["16-bit grey", "16-bit RGB", "float grey", "float RGB"])
def test_orientation_is_applied_to_deep_tiffs(paint, tiff, kind, turn):
    upright = paint(0)[..., : 1 if "grey" in kind else 3]
    deep = upright / np.float32(255) if "float" in kind else upright * np.uint16(257)
    assert np.array_equal(load(tiff(STORED[turn](deep), turn), 320).pixels, np.broadcast_to(upright, (96, 128, 3)))


@pytest.mark.parametrize("turn", [0, 9])
def test_unknown_orientation_leaves_the_picture_as_it_is(paint, encode, turn):
    assert np.array_equal(load(encode(paint(0), "PNG", exif=exif(turn)), 320).pixels, paint(0))


def test_mask_file_is_turned_upright_too(encode):
    assert np.array_equal(select(mask=encode(STORED[6](stencil()), "PNG", exif=exif(6))).mask, stencil())


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP", "HEIF", "AVIF", "float TIFF"])
def test_transparent_part_turns_white_and_alpha_is_the_mask(paint, encode, tiff, gap, format):
    rgba = np.dstack([paint(0), stencil()])
    picture = load(tiff(rgba / np.float32(255)) if format == "float TIFF" else encode(rgba, format), 320)
    assert picture.region == BOX and np.array_equal(picture.mask, stencil())
    assert gap(picture.pixels, np.where(stencil()[..., None], paint(0), 255)) <= 6  # the loss of HEIF


@pytest.mark.parametrize(
    ("mode", "format", "clear"),
    [("P", "PNG", 0), ("P", "PNG", b"\0\xff"), ("P", "GIF", 0), ("L", "PNG", 0), ("RGB", "PNG", (0, 0, 0))],
)
def test_colour_marked_as_transparent_is_masked(encode, mode, format, clear):
    image = Image.fromarray(stencil(1))
    image.putpalette([0, 0, 0, 90, 90, 90])
    picture = load(encode(image.convert(mode), format, transparency=clear), 320)
    assert picture.region == BOX and np.array_equal(picture.mask, stencil())
    assert np.array_equal(picture.pixels, stencil((90, 90, 90), 255))


def test_sixteen_bit_grey_marked_as_transparent_is_masked(encode):
    picture = load(encode(stencil(90 * 257, 300, np.uint16), "PNG", transparency=300), 320)
    assert picture.region == BOX and np.array_equal(picture.pixels, stencil((90, 90, 90), 255))


def test_translucent_object_is_blended_with_white_and_still_masked():
    picture = load(stencil((0, 0, 0, 51)), 320)
    assert picture.region == BOX and np.array_equal(picture.pixels, stencil((204, 204, 204), 255))


def test_alpha_that_hides_nothing_is_no_mask(paint):
    assert load(np.dstack([paint(0), stencil(255, 255)]), 320).mask is None


def test_wholly_transparent_image_decodes_with_an_empty_mask(paint):
    picture = load(np.dstack([paint(0), stencil(0)]), 320)
    assert picture.pixels.min() == 255 and not picture.crop(320).mask.any()


def test_box_mask_and_alpha_all_narrow_the_region(paint):
    right = np.zeros((96, 128), bool)
    right[:, 40:] = True
    picture = load(np.dstack([paint(0), stencil()]), 320, select((0, 0, 128, 50), right))
    assert picture.region == (40, 32, 80, 50)
    assert np.array_equal(picture.mask, stencil() * right)


@pytest.mark.parametrize(
    "mask",
    [
        pytest.param(stencil(True, False, bool), id="bool"),
        pytest.param(stencil(1), id="0 and 1"),
        pytest.param(stencil(1, 0, np.int64), id="int64"),
        pytest.param(stencil(0.9, 0.1, np.float32), id="probabilities"),
        pytest.param(stencil((0, 0, 128)), id="blue on black"),
        pytest.param(stencil((0, 0, 0, 255), (255, 255, 255, 0)), id="black on transparent"),
        pytest.param(stencil((255, 255, 255, 255), (0, 0, 0, 255)), id="opaque RGBA"),
    ],
)
def test_mask_is_where_it_is_bright_or_opaque(mask):
    assert np.array_equal(select(mask=mask).mask, stencil())


def test_small_box_keeps_its_full_resolution(paint, encode):
    scene = paint(0, (960, 1280))
    scene[100:196, 200:328] = paint(1)
    assert np.array_equal(load(encode(scene, "BMP"), 128, select((200, 100, 328, 196))).crop(128).pixels, paint(1))


@pytest.mark.parametrize(
    ("box", "region"), [((-9, -9, 32, 999), (0, 0, 32, 96)), ((127.5, 95.5, 200, 200), (127.5, 95.5, 128, 96))]
)
def test_box_is_cut_to_the_image(paint, box, region):
    picture = load(paint(0), 320, select(box))
    assert picture.region == region and picture.crop(320).pixels.size


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize(
    ("choice", "reason"),
    [
        ({"box": (128, 0, 200, 50)}, "outside the 128x96 image"),
        ({"mask": stencil().T}, "the mask is 96x128, the image 128x96"),
        ({"mask": stencil(), "box": (100, 0, 128, 96)}, "marks nothing inside the box"),
    ],
)
def test_selection_that_misses_the_image_is_refused(paint, encode, format, choice, reason):
    with pytest.raises(SelectionError, match=reason):
        load(encode(paint(0), format), 320, select(**choice))


@pytest.mark.parametrize(
    ("choice", "reason"),
    [
        ({"box": (5, 5, 5, 9)}, "x0 < x1"),
        ({"box": (0, 0, 9)}, "x0 < x1"),
        ({"box": (0, 0, float("nan"), 9)}, "x0 < x1"),
        ({"mask": stencil(0)}, "is empty"),
        ({"mask": "no-such-mask.png"}, "mask=no-such-mask.png: cannot be read"),
    ],
)
def test_malformed_selection_is_refused(choice, reason):
    with pytest.raises(UsageError, match=reason):
        select(**choice)

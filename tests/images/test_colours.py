"""Depths, modes, colour profiles and pictures in memory all end as 8-bit sRGB."""

import itertools
import struct

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageCms

from objrec_gpu.core.errors import ImageError
from objrec_gpu.images.decode import full_size, load

RAMP = np.tile(np.arange(256, dtype=np.uint8), (8, 1))
GREYS = np.dstack([RAMP] * 3)
COLOURS = np.dstack([RAMP, 255 - RAMP, RAMP // 2])
# Red, green and blue in XYZ, adapted to D50.
SRGB = np.array([[0.43607, 0.22249, 0.01392], [0.38515, 0.71687, 0.09708], [0.14307, 0.06061, 0.71410]])
DISPLAY_P3 = np.array([[0.51512, 0.24120, -0.00105], [0.29198, 0.69225, 0.04189], [0.15710, 0.06657, 0.78407]])


def fixed(*numbers):
    return struct.pack(f">{len(numbers)}i", *(round(number * 65536) for number in numbers))


def icc(name, kinds, tags):
    """A version 2 profile. `kinds` is its class, its colour space and the space that it maps to."""
    white = fixed(0.9642, 1, 0.8249)
    description = b"desc" + struct.pack(">4xI", len(name) + 1) + name.encode() + bytes(79)
    tags = {b"desc": description, b"wtpt": b"XYZ \0\0\0\0" + white, **tags}
    start, table, body = 132 + 12 * len(tags), b"", b""
    for signature, content in tags.items():
        table += struct.pack(">4sII", signature, start + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    header = struct.pack(">I4xI12s12x4s28x12s48xI", start + len(body), 0x02100000, kinds, b"acsp", white, len(tags))
    return header + table + body


def curve(gamma):
    return b"curv" + struct.pack(">4xIH", 1, round(gamma * 256))


def rgb_profile(name, primaries, gamma):
    tags = {letter + b"XYZ": b"XYZ \0\0\0\0" + fixed(*primaries[i]) for i, letter in enumerate([b"r", b"g", b"b"])}
    return icc(name, b"mntrRGB XYZ ", tags | dict.fromkeys([b"rTRC", b"gTRC", b"bTRC"], curve(gamma)))


def srgb_of(light):
    light = light.clip(0, 1)
    return 255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


@pytest.mark.parametrize("expected", [GREYS, COLOURS], ids=["grey", "RGB"])
@pytest.mark.parametrize("suffix", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("columns", [256, 100, 1], ids=["whole range", "dim", "nearly black"])
def test_sixteen_bits_are_scaled_not_clipped_or_stretched(gap, suffix, expected, columns):
    deep = (expected[:, :columns] * np.uint16(257)) | np.uint16(100)
    content = cv2.imencode(suffix, deep[..., 0] if expected is GREYS else deep[..., ::-1])[1].tobytes()
    assert gap(load(content, 320).pixels, deep / 257) <= 1


@pytest.mark.parametrize("expected", [GREYS, COLOURS], ids=["grey", "RGB"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (0, 4), (0, 255), (0, 4000), (-1, 1)])
def test_float_tiff_is_scaled_not_clipped(tiff, expected, dtype, low, high):
    values = (low + expected / 255 * (high - low)).astype(dtype)
    assert np.array_equal(load(tiff(values[..., :1] if expected is GREYS else values), 320).pixels, expected)


@pytest.mark.parametrize(("low", "high"), [(0, 4), (-1, 1), (0, 255)])
def test_float_alpha_of_one_is_opaque_whatever_the_range_of_the_colours(low, high):
    picture = load(np.dstack([low + COLOURS / 255 * (high - low), np.ones(RAMP.shape)]), 320)
    assert picture.mask is None and np.array_equal(picture.pixels, COLOURS)


def test_missing_values_do_not_spoil_the_other_pixels():
    values = RAMP / 255
    values[0, :3] = np.nan, np.inf, -np.inf
    assert np.array_equal(load(values, 320).pixels[1:], GREYS[1:])


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        *[("CMYK", format) for format in ("JPEG", "TIFF")],
        *[("L", format) for format in ("JPEG", "PNG", "PPM")],
        *[("1", format) for format in ("PNG", "TIFF", "BMP", "PPM")],
        *[("P", format) for format in ("PNG", "TIFF", "BMP")],
        ("LA", "PNG"),
    ],
)
def test_every_mode_of_file_becomes_rgb(paint, encode, gap, mode, format):
    grey = paint(0)[..., [0, 0, 0]]
    expected = {"L": grey, "LA": grey, "1": np.uint8(255) * (grey > 127)}.get(mode, paint(0))
    image = Image.fromarray(expected).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert gap(load(encode(image, format), 320).pixels, expected) <= (4 if format == "JPEG" else 0)


def test_png_suite_reads_as_opencv_reads_it_interlaced_or_not(data, gap):
    files = sorted((data / "formats" / "pngsuite").glob("basn*.png"))
    assert len(files) >= 15
    for path in files:
        theirs = np.atleast_3d(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
        theirs = theirs[..., {1: [0, 0, 0], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[theirs.shape[2]]]
        for file in (path, path.with_name(path.name.replace("basn", "basi"))):
            assert gap(full_size(file), theirs * (255 / np.iinfo(theirs.dtype).max)) <= 1, file.name


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
@pytest.mark.parametrize(("name", "primaries", "gamma"), [("Display P3", DISPLAY_P3, 2.2), ("Linear sRGB", SRGB, 1)])
def test_rgb_profile_is_converted_to_srgb(encode, gap, format, name, primaries, gamma):
    stored = np.full((64, 64, 3), (190, 90, 60), np.uint8)
    expected = srgb_of((stored / 255) ** gamma @ primaries @ np.linalg.inv(SRGB))
    content = encode(stored, format, icc_profile=rgb_profile(name, primaries, gamma))
    assert gap(stored, expected) > 12
    assert gap(load(content, 320).pixels, expected) <= 3  # rounding, twice, and the loss of the format
    assert gap(full_size(content), expected) <= 3


def test_profile_leaves_alpha_and_the_white_background_alone(encode, gap):
    rgba = np.dstack([GREYS, np.uint8(255) * (RAMP > 99)])
    picture = load(encode(rgba, "PNG", icc_profile=rgb_profile("Linear", SRGB, 1)), 320)
    assert np.array_equal(picture.mask, rgba[..., 3])
    assert gap(picture.pixels, np.where(GREYS > 99, srgb_of(GREYS / 255), 255)) <= 1


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_profile_is_applied(encode, gap, format):
    # A press on which every ink but black prints the neutral grey of L* = 50, which is 119 in sRGB.
    lightness = [0 if inks[3] else 128 if any(inks) else 255 for inks in itertools.product([0, 1], repeat=4)]
    corners = b"".join(bytes([value, 128, 128]) for value in lightness)
    straight = bytes(range(256))
    table = b"mft1\0\0\0\0\4\3\2\0" + fixed(*np.eye(3).flat) + straight * 4 + corners + straight * 3
    profile = icc("Grey press", b"scnrCMYKLab ", {b"A2B0": table})
    content = encode(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), format, icc_profile=profile)
    assert gap(load(content, 320).pixels, np.full((8, 8, 3), 119)) <= 2


@pytest.mark.parametrize(
    "profile",
    [
        pytest.param(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), id="sRGB"),
        pytest.param(b"not a profile", id="junk"),
        pytest.param(rgb_profile("Cut", DISPLAY_P3, 2.2)[:300], id="cut"),
        pytest.param(icc("Grey", b"mntrGRAYXYZ ", {b"kTRC": curve(1)}), id="for another mode"),
    ],
)
def test_srgb_or_unusable_profile_changes_nothing(encode, profile):
    assert np.array_equal(load(encode(COLOURS, "PNG", icc_profile=profile), 320).pixels, COLOURS)


IN_MEMORY = {
    "uint8": lambda rgb: rgb,
    "channels first": lambda rgb: rgb.transpose(2, 0, 1),
    "reversed view": lambda rgb: rgb[..., ::-1].copy()[..., ::-1],
    "Fortran order": np.asfortranarray,
    "lists": lambda rgb: rgb.tolist(),
    "uint16": lambda rgb: rgb * np.uint16(257),
    "big-endian uint16": lambda rgb: (rgb * np.uint16(257)).astype(">u2"),
    "int32 to 65535": lambda rgb: rgb * np.int32(257),
    "int64 to 255": lambda rgb: rgb.astype(np.int64),
    "float16": lambda rgb: (rgb / 255).astype(np.float16),
    "float32 to 255": lambda rgb: rgb.astype(np.float32),
    "float64": lambda rgb: rgb / 255,
    "uint8 tensor": lambda rgb: torch.tensor(rgb),
    "tensor with gradient": lambda rgb: torch.tensor(rgb / 255, requires_grad=True).permute(2, 0, 1),
    "bfloat16 tensor": lambda rgb: torch.tensor(rgb).permute(2, 0, 1).bfloat16(),
    "RGBA tensor": lambda rgb: torch.tensor(np.dstack([rgb / 255, np.ones(rgb.shape[:2])])).permute(2, 0, 1),
}


@pytest.mark.parametrize("form", IN_MEMORY)
def test_array_or_tensor_of_any_layout_and_type_gives_the_same_pixels(paint, form):
    picture = load(IN_MEMORY[form](paint(0)), 320)
    assert picture.pixels.dtype == np.uint8 and picture.mask is None
    assert np.array_equal(picture.pixels, paint(0))


@pytest.mark.parametrize(
    "grey",
    [
        RAMP,
        RAMP[None],
        RAMP[..., None],
        np.dstack([RAMP, RAMP | 255]),
        *(Image.fromarray(RAMP).convert(mode) for mode in ("L", "LA", "I", "F")),
        Image.fromarray(RAMP).convert("LA").convert("La"),
        *(Image.fromarray((RAMP * np.uint16(257)).astype(order)) for order in ("<u2", ">u2")),
    ],
    ids=lambda grey: getattr(grey, "mode", None) or str(grey.shape),
)
def test_grey_in_memory_fills_all_three_channels(grey):
    picture = load(grey, 320)
    assert np.array_equal(picture.pixels, GREYS) and picture.is_grey


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "RGBa", "RGBX", "CMYK", "YCbCr", "HSV", "LAB", "P", "PA"])
def test_pil_image_of_any_mode_keeps_its_colours(paint, gap, mode):
    image = Image.fromarray(paint(0))
    image = (image.quantize() if mode[0] == "P" else image).convert(mode)
    picture = load(image, 320)
    # Eight bits of these spaces cannot hold every RGB colour.
    assert gap(picture.pixels, paint(0)) <= {"YCbCr": 3, "HSV": 6, "LAB": 16}.get(mode, 0)
    assert not picture.is_grey


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (None, "is not an image"),
        (np.zeros(9), "is not an image"),
        (np.zeros((9, 9, 9)), "is not an image"),
        (np.zeros((9, 9), complex), "is not an image"),
        (np.zeros((0, 9, 3)), "has no pixels"),
        (Image.new("RGB", (0, 9)), "has no pixels"),
        (np.broadcast_to(np.uint8(0), (20000, 20000)), "more than the limit"),
    ],
)
def test_object_that_is_no_picture_says_why(source, reason):
    with pytest.raises(ImageError, match=reason):
        load(source, 320)

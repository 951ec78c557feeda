"""Files of each format, sound and damaged."""

import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from objrec_gpu.core.errors import ImageError
from objrec_gpu.images import decode
from objrec_gpu.images.decode import UnreadableError, load

# The error that each format adds to a mosaic, at its best setting.
LOSS = {"PNG": 0, "BMP": 0, "GIF": 0, "PPM": 0, "TIFF": 0, "WEBP": 0, "JPEG": 4, "AVIF": 4, "HEIF": 6}


@pytest.mark.parametrize("format", LOSS)
def test_content_decides_the_format_whatever_the_extension(tmp_path, paint, encode, gap, format):
    path = tmp_path / ("photo.png" if format == "JPEG" else "photo.jpg")
    path.write_bytes(encode(paint(0), format))
    picture = load(path, 320)
    assert gap(picture.pixels, paint(0)) <= LOSS[format]
    assert (picture.width, picture.height, picture.region, picture.mask) == (128, 96, (0, 0, 128, 96), None)


@pytest.mark.parametrize("format", ["EPS", "PCX", "TGA", "ICO"])
def test_format_off_the_list_is_not_decoded(paint, encode, format):
    with pytest.raises(ImageError, match="not an image in a supported format"):
        load(encode(paint(0), format), 320)


@pytest.mark.parametrize("format", ["GIF", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "MPO"])
def test_only_the_first_frame_is_read(paint, encode, gap, format):
    options = {"quality": 98, "subsampling": 0} if format == "MPO" else {}
    content = encode(paint(0), format, save_all=True, append_images=[Image.fromarray(paint(1))], **options)
    assert gap(load(content, 320).pixels, paint(0)) <= max(LOSS.values())


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty file"),
        (b"<html>404</html>", "not an image"),
        (b"\x89HDF\r\n\x1a\n" + bytes(100), "not an image"),
        (b"II*\0", "not an image"),
        (b"II+\0\x08\0\0\0" + bytes(50), "not an image"),
    ],
    ids=["empty", "page", "hdf5", "tiff", "bigtiff"],
)
def test_what_is_no_image_says_so(content, reason):
    with pytest.raises(ImageError, match=reason):
        load(content, 320)


@pytest.mark.parametrize("side", [320, 16], ids=["full", "reduced"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}], ids=str)
def test_jpeg_cut_anywhere_is_refused(paint, encode, options, side):
    content = encode(paint(0), "JPEG", **options)
    # Between the scans of a progressive file, what came before is a whole, blurred picture.
    markers = [at for at in range(len(content) - 2) if content[at] == 0xFF and content[at + 1]]
    for cut in [*range(1, len(content) - 8, 23), *markers]:
        with pytest.raises(ImageError):
            load(content[:cut], side)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", [*LOSS, "float TIFF"])
def test_cut_file_is_refused_unless_every_pixel_is_there(paint, encode, tiff, format):
    content = tiff(paint(0) / np.float32(255)) if format == "float TIFF" else encode(paint(0), format)
    whole, refused = load(content, 320).pixels, 0
    for cut in np.linspace(1, len(content) - 1, 40, dtype=int):
        try:
            assert np.array_equal(load(content[:cut], 320).pixels, whole)
        except ImageError:
            refused += 1
    assert refused >= 35


@pytest.mark.filterwarnings("ignore")
def test_float_tiff_with_any_byte_of_its_directory_changed_raises_nothing_but_image_errors(tiff):
    pixels = np.ones((4, 4, 3), np.float32)
    content, refused = tiff(pixels), 0
    for at in [*range(8), *range(8 + pixels.nbytes, len(content))]:
        for value in (0, 2, 5, 255):
            try:
                load(content[:at] + bytes([value]) + content[at + 1 :], 320)
            except ImageError:
                refused += 1
    assert refused


def test_jpeg_followed_by_a_video_is_read(paint, encode):
    content = encode(paint(0), "JPEG")
    assert np.array_equal(load(content + b"\0\0\0\x18ftypmp42" * 99, 320).pixels, load(content, 320).pixels)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_png_with_megabytes_of_compressed_metadata_is_read(paint, encode):
    (metadata := PngImagePlugin.PngInfo()).add_text("Raw profile type xmp", "a" * 3_000_000, zip=True)
    assert np.array_equal(load(encode(paint(0), "PNG", pnginfo=metadata), 320).pixels, paint(0))


_NO_ORIENTATION = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0" + bytes(12)  # the tag, with no value


@pytest.mark.parametrize(
    "exif", [b"junkjunk", b"II*\0\xff\xff\0\0", b"II*\0\x08\0\0\0\x09\0\x12", b"MM", _NO_ORIENTATION], ids=repr
)
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_damaged_exif_does_not_cost_the_picture(paint, encode, gap, format, exif):
    content = encode(paint(0), format, exif=b"Exif\0\0" + exif, dpi=(72, 72))
    assert gap(load(content, 320).pixels, paint(0)) <= LOSS[format]


@pytest.mark.parametrize("side", [13_100, 60_000], ids=["over our limit", "over Pillow's"])
@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP", "PPM", "float TIFF"])
def test_header_that_claims_a_huge_size_is_refused_without_decoding(paint, encode, tiff, recwarn, format, side):
    if format == "float TIFF":
        content = tiff(np.ones((4, 4, 3), np.float32), size=(side, side))
    elif format == "PPM":
        content = b"P6 %d %d 255\n" % (side, side)
    else:
        content = bytearray(encode(paint(0), format))
        if format == "JPEG":
            struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, side, side)
        elif format == "BMP":
            struct.pack_into("<II", content, 18, side, side)
        else:
            struct.pack_into(">II", content, 16, side, side)
            struct.pack_into(">I", content, 29, zlib.crc32(content[12:29]))
    with pytest.raises(ImageError, match="limit of 170,000,000 pixels"):
        load(bytes(content), 320)


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize(
    ("size", "reduced"), [((1, 1), (1, 1)), ((3, 20000), (1, 320)), ((20000, 3), (320, 1)), ((641, 1283), (160, 320))]
)
def test_longer_side_is_reduced_and_no_side_vanishes(encode, gap, format, size, reduced):
    picture = load(encode(np.full((*size, 3), (200, 90, 40), np.uint8), format), 320)
    assert (picture.height, picture.width) == size
    assert gap(picture.pixels, np.full((*reduced, 3), (200, 90, 40))) <= LOSS[format]
    assert picture.crop(16).pixels.size and load(picture.jpeg(16).tobytes(), 16).pixels.size


def test_reducing_averages_fine_stripes_instead_of_aliasing(gap):
    stripes = np.tile(np.uint8([0, 255]), (700, 500))
    assert gap(load(stripes, 110).pixels, np.full((77, 110, 3), 127.5)) <= 1


@pytest.mark.parametrize("name", ["a.CR2", "a.nef", "a.dng"])
def test_camera_raw_is_unsupported_though_its_preview_would_decode(tmp_path, paint, encode, name):
    (tmp_path / name).write_bytes(encode(paint(0), "TIFF"))
    with pytest.raises(ImageError, match="RAW is not supported"):
        load(tmp_path / name, 320)


def test_pipe_is_refused_without_waiting_for_a_writer(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    with pytest.raises(ImageError, match="not a regular file"):
        load(tmp_path / "pipe.jpg", 320)


def test_file_that_cannot_be_read_is_told_from_a_damaged_one(tmp_path):
    with pytest.raises(UnreadableError, match="No such file"):
        load(tmp_path / "gone.jpg", 320)


def test_file_over_the_size_limit_is_not_read(tmp_path):
    with open(tmp_path / "film.jpg", "wb") as file:
        file.truncate(decode.MAX_FILE_BYTES + 1)  # sparse
    with pytest.raises(ImageError, match="limit of 1 GiB"):
        load(tmp_path / "film.jpg", 320)

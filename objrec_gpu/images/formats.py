"""Which files are images. The content decides, never the name."""

import io
import re
import struct
from contextlib import suppress
from functools import cache
from typing import IO, Any, Literal
from xml.etree.ElementTree import ParseError, XMLPullParser

import webencodings
from PIL import Image, TiffImagePlugin, UnidentifiedImageError

from objrec_gpu.core.errors import ImageError

MAX_PIXELS = 170_000_000  # just under the size at which Pillow refuses a file
UNSUPPORTED = "not an image in a supported format"

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "HEIF")
_RAW = re.compile(r"\.(3fr|arw|cr[23w]|dng|erf|iiq|nef|nrw|orf|pef|raf|raw|rw2|srw|x3f)\Z", re.IGNORECASE)
_PICTURE = re.compile(
    r"\.(avif|bmp|gif|hei[cf]|hif|jfif|jp2|jpe?g|jxl|p[bgnp]m|png|psd|svg|tiff?|webp)\Z", re.IGNORECASE
)
_HEAD_BYTES = 4096
# How a JSON sketch starts, once its white space is removed.
_POINT = r"\[[-+.\deE]+,[-+.\deE]+\]"
_JSON_SKETCH = re.compile(rf'\[(\[{_POINT}(,{_POINT}){{1,2}}\]|\{{"(line|arc|polyline)":\[{_POINT})')


def open_image(file: IO[bytes]) -> Image.Image:
    """Read an image's header only. Raises `UnidentifiedImageError` for what is not on the list of formats."""
    try:
        image = Image.open(file, formats=_registered_formats())
    except Image.DecompressionBombError as error:
        raise ImageError(f"more than the limit of {MAX_PIXELS:,} pixels") from error
    check_size(*image.size)
    return image


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"{width}x{height} is more than the limit of {MAX_PIXELS:,} pixels")
    if not width * height:
        raise ImageError(f"{width}x{height} has no pixels")


def float_tiff_size(file: IO[bytes]) -> tuple[int, int] | None:
    """The width and height of a TIFF with floating-point colour, which Pillow does not open; else None."""
    file.seek(0)
    try:
        tags = TiffImagePlugin.ImageFileDirectory_v2(file.read(8))
        file.seek(tags.next)
        tags.load(file)
        is_float = tags[TiffImagePlugin.SAMPLEFORMAT][0] == 3
        return (int(tags[TiffImagePlugin.IMAGEWIDTH]), int(tags[TiffImagePlugin.IMAGELENGTH])) if is_float else None
    except (SyntaxError, LookupError, TypeError, ValueError, struct.error):
        return None


def is_camera_raw(path: str) -> bool:
    # By name, as the one exception: most RAW files are TIFFs, and would decode to their small preview.
    return bool(_RAW.search(path))


def sketch_format(content: bytes) -> Literal["svg", "json"] | None:
    """The reader for a file that starts as XML or JSON does. No raster format starts like either."""
    if content.startswith(b"\xff\xd8"):  # JPEG, the usual case
        return None
    first = _head(content).lstrip()[:1]
    # A comment or a Markdown fence is not JSON, but the JSON reader can say where the fault is.
    return "svg" if first == "<" else "json" if first in ("[", "{", "/", "`") else None


def suffix_of(content: bytes) -> str:
    """For the name of a file that decodes."""
    try:
        kind = sketch_format(content) or str(open_image(io.BytesIO(content)).format).lower()
    except UnidentifiedImageError:
        return "tiff"  # of floats
    return "jpg" if kind in ("jpeg", "mpo") else kind


def _head(content: bytes) -> str:
    text: str = webencodings.decode(content[:_HEAD_BYTES], "utf-8")[0]
    return text


def _starts_like_sketch(head: bytes) -> bool:
    """Stricter than `sketch_format`: data sets keep XML and JSON of their own beside their images."""
    if sketch_format(head) != "svg":
        return bool(_JSON_SKETCH.match("".join(_head(head).split())))
    parser: XMLPullParser[Any] = XMLPullParser(["start"])
    with suppress(ParseError, ValueError, LookupError):
        parser.feed(head.lstrip())
        for event in parser.read_events():
            return getattr(event[-1], "tag", None) in ("svg", "{http://www.w3.org/2000/svg}svg")
    return False


def is_named_like_picture(path: str) -> bool:
    return bool(_PICTURE.search(path)) or is_camera_raw(path)


def is_worth_trying(path: str) -> bool:
    """True for a file named like a picture, so that its failure is reported, and for an image under any name."""
    if is_named_like_picture(path):
        return True
    try:
        with open(path, "rb") as file:
            if sketch_format(head := file.read(_HEAD_BYTES)):
                return _starts_like_sketch(head)
            file.seek(0)
            try:
                open_image(file)
            except UnidentifiedImageError:
                return float_tiff_size(file) is not None
    except PermissionError:
        return False
    except Exception:  # an image, but a bad one: decoding will say how
        return True
    return True


@cache
def _registered_formats() -> tuple[str, ...]:
    import pillow_heif
    from PIL import PngImagePlugin

    pillow_heif.register_heif_opener()
    # Editors leave compressed metadata of more than the 1 MB at which Pillow refuses a whole PNG.
    PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY)
    return _FORMATS

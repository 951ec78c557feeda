"""The one loader for indexing, queries and thumbnails."""

import io
import os
import stat
import zlib
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from objrec_gpu.core.errors import ImageError, UsageError
from objrec_gpu.core.features import Array
from objrec_gpu.images import formats, pixels
from objrec_gpu.images.archives import Located, locate
from objrec_gpu.images.picture import Box, Picture, shrink
from objrec_gpu.images.sketch import Sketch
from objrec_gpu.images.sketch_json import read_json

MAX_FILE_BYTES = 1 << 30
MAX_SKETCH_BYTES = 32 << 20  # room for a photo that was traced over

_LARGEST_RENDERING = 4096

_JPEG_FLAGS = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
# These flags only reduce; IMREAD_COLOR_RGB keeps the colour.
_JPEG_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    1: 0,
}


class UnreadableError(ImageError):
    """The file could not be read, so nothing is known of its content."""


class SelectionError(ImageError, UsageError):
    """The box or the mask does not fit this image."""


@dataclass(frozen=True)
class File:
    content: bytes
    modified_ns: int

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.content)


@dataclass(frozen=True)
class Selection:
    """The user's word on where the object is."""

    box: Box | None = None
    mask: Array | None = None  # (height, width) uint8, 255 on the object

    def region(self, width: int, height: int) -> Box:
        """The box, cut to the image and to the extent of the mask."""
        region = (0.0, 0.0, float(width), float(height))
        if self.box:
            region = _overlap(region, self.box, f"box={list(self.box)} lies outside the {width}x{height} image")
        if self.mask is not None:
            if self.mask.shape != (height, width):
                raise SelectionError(
                    f"the mask is {self.mask.shape[1]}x{self.mask.shape[0]}, the image {width}x{height}"
                )
            region = _overlap(region, _extent(self.mask), "the mask marks nothing inside the box")
        return region


EVERYTHING = Selection()


def read(source: str | os.PathLike[str]) -> File:
    path = os.fspath(source)
    if formats.is_camera_raw(path):
        raise ImageError("camera RAW is not supported: export it as JPEG or TIFF")
    try:
        place = source if isinstance(source, Located) else Located(path)
        if place.archive is None or os.stat(place.archive).st_mtime_ns != place.modified_ns:
            place = locate(path)
        # Taken before the content: an edit in between then shows as a change next time.
        status = os.stat(place.archive or path)
        if not stat.S_ISREG(status.st_mode):
            raise ImageError("not a regular file")
        if (place.size if place.archive else status.st_size) > MAX_FILE_BYTES:
            raise ImageError(f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB")
        with open(place.archive or path, "rb") as file:
            file.seek(place.start)
            return File(file.read(place.size if place.archive else -1), status.st_mtime_ns)
    except OSError as error:
        raise UnreadableError(f"cannot be read: {error.strerror}") from error


def load(source: Any, side: int, selection: Selection = EVERYTHING) -> Picture:
    """Decode a path, a file's bytes, an array, a tensor or a PIL image.

    The picture is reduced until the longer side of the object's region is `side`. A vector sketch is also
    enlarged to that.
    """
    source = _content(source)
    if sketch := _read_sketch(source):
        return _render(sketch, side, selection)
    image, (width, height), profile = _decode(source, side, selection)
    region, mask = selection.region(width, height), selection.mask
    if image.shape[2] == 4:
        image, opaque = _flatten(image)
        if opaque is not None:
            mask = opaque if mask is None else mask & opaque
            region = Selection(selection.box, mask).region(width, height) if mask.any() else region
    image = shrink(image, side / _longer_side(region) * max(width, height) / max(image.shape[:2]))
    if mask is not None:
        mask = cv2.resize(mask, image.shape[1::-1], interpolation=cv2.INTER_AREA)
    return Picture(pixels.to_srgb(image, profile), mask, width, height, region)


def full_size(source: Any) -> Array:
    """Decode anything but a sketch, without reducing or flattening: (height, width, 3 or 4) uint8."""
    image, _, profile = _decode(_content(source), formats.MAX_PIXELS, EVERYTHING)
    return np.dstack([pixels.to_srgb(image[..., :3], profile), image[..., 3:]]) if profile else image


def select(box: Any = None, mask: Any = None) -> Selection:
    """Check the user's box and read their mask, in which the object is bright or opaque."""
    if box is not None:
        try:
            box = tuple(map(float, box))
        except (TypeError, ValueError) as error:
            raise UsageError(f"box={box} is not four numbers.") from error
        if len(box) != 4 or not (box[0] < box[2] and box[1] < box[3]):
            raise UsageError(f"box={list(box)} is not [x0,y0,x1,y1] with x0 < x1 and y0 < y1.")
    if mask is not None:
        name = f"mask={os.fspath(mask)}" if isinstance(mask, str | os.PathLike) else "The mask"
        try:
            mask = _content(mask)
            if _read_sketch(mask):
                raise ImageError("a sketch has only outlines, so export the mask as PNG")
            image = full_size(mask)
        except ImageError as error:
            raise UsageError(f"{name}: {error}.") from error
        has_alpha = image.shape[2] == 4 and image[..., 3].min() < 255
        mask = _upper_half(image[..., 3] if has_alpha else image[..., :3].max(2))
        if not mask.any():
            raise UsageError(f"{name} is empty. Paint the object white and the rest black.")
    return Selection(box, mask)


def _content(source: Any) -> Any:
    return read(source).content if isinstance(source, str | os.PathLike) else source


def _read_sketch(source: Any) -> Sketch | None:
    if not isinstance(source, bytes) or not (kind := formats.sketch_format(source)):
        return None
    if len(source) > MAX_SKETCH_BYTES:
        raise ImageError(f"larger than the limit of {MAX_SKETCH_BYTES >> 20} MiB for a sketch")
    if kind == "json":
        return read_json(source)
    from objrec_gpu.images.sketch_svg import read_svg  # its parsers are slow to import

    return read_svg(source)


def _render(sketch: Sketch, side: int, selection: Selection) -> Picture:
    chosen = selection.region(sketch.width, sketch.height)
    region = _overlap(chosen, sketch.region, "the box or the mask lies outside the drawing")
    # A small box would otherwise enlarge the whole page without bound.
    scale = min(side / _longer_side(region), _LARGEST_RENDERING / max(sketch.width, sketch.height))
    image, mask = sketch.draw(scale), selection.mask
    if mask is not None:
        mask = cv2.resize(mask, image.shape[1::-1], interpolation=cv2.INTER_AREA)
    return Picture(image, mask, sketch.width, sketch.height, region, sketch.strokes)


def _decode(source: Any, side: int, selection: Selection) -> tuple[Array, tuple[int, int], bytes | None]:
    """Return upright pixels, perhaps reduced, the upright full size, and the colour profile."""
    try:
        if not isinstance(source, bytes | Image.Image):
            image = pixels.from_array(source)
            return image, (image.shape[1], image.shape[0]), None
        opened = source if isinstance(source, Image.Image) else formats.open_image(io.BytesIO(source))
        profile = opened.info.get("icc_profile")
        if isinstance(source, bytes) and opened.format in ("JPEG", "MPO") and opened.mode != "CMYK":
            return *_decode_jpeg(source, opened, side, selection), profile
        image = pixels.from_pillow(opened)
    except UnidentifiedImageError:
        image, profile = _decode_float_tiff(source), None
    except (ImageError, MemoryError):
        raise
    except Exception as error:  # decoders raise anything on a damaged file
        raise ImageError(f"truncated or damaged ({error})") from error
    return image, (image.shape[1], image.shape[0]), profile


def _decode_jpeg(content: bytes, header: Image.Image, side: int, selection: Selection) -> tuple[Array, tuple[int, int]]:
    """OpenCV is a quarter faster than Pillow here, and holds the GIL less."""
    turn = pixels.orientation(header)
    width, height = header.size[:: -1 if turn >= 5 else 1]
    spare = _longer_side(selection.region(width, height)) / side
    reduction = next(flag for factor, flag in _JPEG_REDUCTIONS.items() if factor <= max(1, spare))
    image = cv2.imdecode(np.frombuffer(content, np.uint8), _JPEG_FLAGS | reduction)
    if image is None:
        raise ImageError("truncated or damaged JPEG")
    return pixels.upright(image, turn), (width, height)


def _decode_float_tiff(content: bytes) -> Array:
    size = formats.float_tiff_size(io.BytesIO(content))
    if size is None:
        raise ImageError(formats.UNSUPPORTED if content else "empty file")
    formats.check_size(*size)
    try:
        # OpenCV cannot change the number of channels of a float image. It does apply a TIFF's orientation.
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        image = None
    if image is None:
        raise ImageError("truncated or damaged TIFF")
    if image.ndim == 3 and image.shape[2] >= 3:
        image[..., [0, 2]] = image[..., [2, 0]]
    return pixels.from_array(image)


def _flatten(rgba: Array) -> tuple[Array, Array | None]:
    """Return the image on white, and the mask of its opaque part unless that is all of it."""
    alpha = cv2.extractChannel(rgba, 3)
    if alpha.min() == 255:
        return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), None
    layer = Image.fromarray(rgba)
    white = Image.new("RGB", layer.size, "white")
    white.paste(layer, mask=layer)
    return np.asarray(white), _upper_half(alpha)


def _upper_half(values: Array) -> Array:
    # Relative to the maximum, so that masks of 0 and 1 and translucent objects work too.
    return cv2.threshold(values, int(values.max()) // 2, 255, cv2.THRESH_BINARY)[1]


def _extent(mask: Array) -> Box:
    x, y, width, height = cv2.boundingRect(mask)
    return x, y, x + width, y + height


def _overlap(one: Box, other: Box, complaint: str) -> Box:
    box = max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])
    if box[0] >= box[2] or box[1] >= box[3]:
        raise SelectionError(complaint)
    return box


def _longer_side(box: Box) -> float:
    return max(box[2] - box[0], box[3] - box[1])

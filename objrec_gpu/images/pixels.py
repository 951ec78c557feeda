"""From any pixel format to upright 8-bit sRGB, with or without alpha."""

import io
from contextlib import suppress
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms

from objrec_gpu.core.errors import ImageError
from objrec_gpu.core.features import Array
from objrec_gpu.images.formats import check_size

_PROBE = np.indices((6, 6, 6), np.uint8).reshape(3, 1, -1).T * np.uint8(51)  # a grid over the RGB cube


def from_pillow(image: Image.Image) -> Array:
    """Return (h, w, 3 or 4) uint8. A CMYK profile is applied here, an RGB one by `to_srgb`."""
    check_size(*image.size)
    image.load()  # before the orientation is read: the TIFF reader applies it while loading
    turn = orientation(image)
    if image.mode.startswith(("I", "F")):
        return upright(_from_deep_grey(image), turn)
    if image.mode == "La":  # which Pillow converts to nothing else
        image = image.convert("LA")
    if image.mode in ("CMYK", "LAB"):
        image = _apply_profile(image, image.info.get("icc_profile"))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return upright(np.asarray(image if image.mode == mode else image.convert(mode)), turn)


def _from_deep_grey(image: Image.Image) -> Array:
    values = np.asarray(image)
    if image.format == "PPM" and image.mode == "I":
        values = values.astype(np.uint16)  # as int32, a dark 16-bit picture would pass for an 8-bit one
    pixels = from_array(values)
    if "transparency" in image.info:
        return np.dstack([pixels, np.uint8(255) * (values != image.info["transparency"])])
    return pixels


def from_array(array: Any) -> Array:
    """Take (h, w), (h, w, channels) or (channels, h, w) of any number type; return (h, w, 3 or 4) uint8."""
    if hasattr(array, "detach"):  # a tensor; numpy has no bfloat16
        array = (array.float() if array.is_floating_point() else array).detach().cpu()
    array = np.asarray(array)
    if array.ndim == 3 and array.shape[2] > 4 and array.shape[0] <= 4:
        array = array.transpose(1, 2, 0)
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or not 1 <= array.shape[2] <= 4 or array.dtype.kind not in "buif":
        raise ImageError(f"an array of shape {array.shape} and type {array.dtype} is not an image")
    check_size(array.shape[1], array.shape[0])
    channels = {1: [0, 0, 0], 2: [0, 0, 0, 1]}.get(array.shape[2], slice(None))
    if array.dtype.kind == "f" and array.shape[2] in (2, 4):
        # Apart, or highlights above 1 would make an opaque picture translucent.
        array = np.dstack([_to_bytes(array[..., :-1]), _to_bytes(array[..., -1:])])
    return np.ascontiguousarray(_to_bytes(array)[..., channels])


def _to_bytes(array: Array) -> Array:
    """Scale to 0-255 from the range that the type or the values suggest. Nothing is clipped."""
    if array.dtype == np.uint8:
        return array
    values = np.nan_to_num(array.astype(np.float32), posinf=0, neginf=0)
    low, high = min(0.0, float(values.min())), float(values.max())
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        white = 65535.0
    elif array.dtype.kind in "fb" and high < 16:  # 0-1, perhaps with highlights or standardised
        white = max(1.0, high)
    else:
        white = 255.0 if high <= 255 else max(high, 65535.0 if array.dtype.kind != "f" else 0)
    return np.rint((values - low) * (255 / (white - low))).astype(np.uint8)


def orientation(image: Image.Image) -> int:
    try:
        turn = image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # Pillow raises anything on damaged metadata, which says nothing against the pixels
        return 1
    return turn if isinstance(turn, int) and 1 <= turn <= 8 else 1


def upright(pixels: Array, turn: int) -> Array:
    """Undo EXIF orientation 1-8: 5-8 are transposed, and each four are then mirrored in one of four ways."""
    if turn >= 5:
        pixels = cv2.transpose(pixels)
    axis = (None, 1, -1, 0)[(turn - 1) % 4]
    return pixels if axis is None else cv2.flip(pixels, axis)


def to_srgb(pixels: Array, profile: bytes | None) -> Array:
    """Convert (h, w, 3) from an embedded RGB profile. Phones save Display P3, whose numbers are less saturated."""
    transform = _transform(profile, "RGB") if profile else None
    return pixels if transform is None else np.asarray(transform.apply(Image.fromarray(pixels)))


def _apply_profile(image: Image.Image, profile: bytes | None) -> Image.Image:
    transform = _transform(profile, image.mode) if profile else None
    return image if transform is None else transform.apply(image)


@lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    # A profile that is broken, or is for another mode, is ignored, as viewers do.
    with suppress(OSError, ImageCms.PyCMSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        srgb = ImageCms.createProfile("sRGB")
        # Without its one-pixel cache, a transform can be shared between threads.
        transform = ImageCms.buildTransform(source, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
        if mode != "RGB" or not _is_srgb(source, transform):
            return transform
    return None


def _is_srgb(source: ImageCms.ImageCmsProfile, transform: ImageCms.ImageCmsTransform) -> bool:
    """The name alone would let "Linear sRGB" through. Versions of the true profile differ by a few levels."""
    if "sRGB" not in (source.profile.profile_description or ""):
        return False
    return bool(cv2.absdiff(np.asarray(transform.apply(Image.fromarray(_PROBE))), _PROBE).mean() < 8)

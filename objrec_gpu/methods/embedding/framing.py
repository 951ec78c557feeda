"""What the network is shown of a picture."""

import math

import cv2
import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.images.picture import Picture
from objrec_gpu.methods.locate import foreground

_MARGIN = 3  # pixels of backdrop that stay around an object
_LONGEST = 4  # columns to a row, or rows to a column
_STRETCH = 0.5  # the power of the proportions that is kept: a thing seen edge-on then looks more like its front
_LEAST_RANGE = 40  # levels. A duller picture is not stretched further, since that would only show its noise


def framed(picture: Picture, side: int) -> tuple[Array, Array]:
    """The object's pixels, without a plain backdrop around them, and their region in the full-size image."""
    crop, region = picture.crop(side), np.array(picture.region, np.float32)
    if crop.mask is not None:
        return np.where(crop.mask[..., None], crop.pixels, np.uint8(255)), region
    # A sketch's region is tight already, and its fine lines would pass for specks.
    if picture.strokes is not None or (mask := foreground(crop.pixels, may_touch=True)) is None:
        return crop.pixels, region
    x, y, width, height = cv2.boundingRect(mask)
    size = mask.shape[::-1]
    corners = np.array([[x - _MARGIN, y - _MARGIN], [x + width + _MARGIN, y + height + _MARGIN]]).clip(0, size)
    (left, top), (right, bottom) = corners
    inner = region[:2] + corners / size * (region[2:] - region[:2])
    return crop.pixels[top:bottom, left:right], inner.astype(np.float32).ravel()


def in_patches(pixels: Array, patches: int, patch: int) -> Array:
    """Resize to about so many whole patches, and stretch the levels to the full range."""
    height, width = pixels.shape[:2]
    columns = round(math.sqrt(patches * min(_LONGEST, max(1 / _LONGEST, (width / height) ** _STRETCH))))
    size = columns * patch, round(patches / columns) * patch
    pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if width > size[0] else cv2.INTER_CUBIC)
    sample = pixels[::3, ::3].reshape(-1, 3).T.copy()
    black, white = min(np.percentile(sample.min(0), 1), 255 - _LEAST_RANGE), np.percentile(sample.max(0), 99)
    levels = (np.arange(256) - black) * (255 / max(white - black, _LEAST_RANGE))
    return cv2.LUT(pixels, levels.clip(0, 255).astype(np.uint8))

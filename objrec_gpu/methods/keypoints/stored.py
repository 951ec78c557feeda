"""Keypoints as the index holds them, 32 bytes each, and as matching reads them."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.features import Array, Features, Table
from objrec_gpu.methods.keypoints.codes import encode
from objrec_gpu.methods.polygons import corners_of

_SIZE_STEPS = 24  # to an octave
_BLANK = 3  # the standard deviation of the levels of a picture that shows anything
PLACE_STEPS = 16  # to a pixel of the canvas, whose side is at most 4,096
SIZES = (2 ** (np.arange(256) / _SIZE_STEPS)).astype(np.float32)
TURNS = np.exp(np.arange(256) * (1j * math.pi / 128)).astype(np.complex64)


def word_keys(descriptors: Tensor, words: Tensor) -> Tensor:
    """int32 that order the near words by likeness, with the word in the low bits: values sort faster than places."""
    likeness = (descriptors @ words.T).view(torch.int32)
    return likeness.bitwise_and_(-len(words)).bitwise_or_(
        torch.arange(len(words), dtype=torch.int32, device=words.device)
    )


def pack(xy: Tensor, sigma: Tensor, angle: Tensor, descriptors: Tensor, words: Tensor) -> dict[str, Tensor]:
    """Positions and sizes are in pixels of the canvas."""
    return {
        "xy": (xy * PLACE_STEPS).round().clamp(0, 0xFFFF).int().to(torch.uint16),
        "size": (sigma.log2() * _SIZE_STEPS).round().clamp(0, 255).byte(),
        "angle": ((angle * (128 / math.pi)).round().int() & 255).byte(),
        "code": encode(descriptors),
        "word": (word_keys(descriptors, words).amax(-1) & len(words) - 1).short(),
    }


class Packed(NamedTuple):
    """The columns of the table `points`, in a form that a compiled loop takes."""

    xy: Array
    size: Array
    angle: Array
    code: Array
    word: Array
    offsets: Array

    @classmethod
    def of(cls, points: Table) -> "Packed":
        return cls(**points.columns, offsets=points.offsets)


@dataclass(frozen=True)
class View:
    """All that is known of one image. It shares no memory with the others of its batch."""

    points: Packed  # of a batch of one
    to_image: Array  # (3, 3), from pixels of the canvas to those of the full-size image
    frame: Array  # (4, 2) float32: the corners of the canvas
    outline: Array  # (n, 2) float32, convex, on the canvas
    box: Array  # (4, 2) float32: the corners of the outline's box, which the copy shows
    copy: Array  # a JPEG file
    is_cut_out: bool  # by a mask or a plain backdrop. Otherwise the outline is the whole picture's
    digest: int  # of the canvas's pixels

    @classmethod
    def of(cls, features: Features, image: int) -> Self:
        views = features["views"]
        left, top, across, down = views["canvas"][image].tolist()
        return cls(
            Packed.of(features["points"].take(np.array([image]))),
            np.array([[across, 0, left], [0, down, top], [0, 0, 1]]),
            corners_of(np.array([0, 0, *views["size"][image]])),
            features["outlines"].of_image(image, "xy").copy(),
            corners_of(views["box"][image]),
            features["copies"].of_image(image, "jpeg").copy(),
            bool(views["is_cut_out"][image]),
            int(views["digest"][image]),
        )

    @property
    def is_blank(self) -> bool:
        return not self.is_cut_out and bool(cv2.meanStdDev(self.pixels())[1].max() < _BLANK)

    def pixels(self) -> Array:
        return np.asarray(cv2.imdecode(self.copy, cv2.IMREAD_COLOR_RGB))

"""Affine invariants of regions and of pairs of them, in units of their sigmas."""

from typing import NamedTuple

import torch
from torch import Tensor

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Table
from objrec_gpu.methods.arg.config import Sigmas
from objrec_gpu.methods.arg.nodes import APPEARANCE_UNITS, TINT_UNITS
from objrec_gpu.methods.colour import chroma


class Geometry(NamedTuple):
    """Regions, in tensors of any one shape. [[a, b], [c, d]] maps a region's frame to the image."""

    x: Tensor
    y: Tensor
    a: Tensor
    b: Tensor
    c: Tensor
    d: Tensor
    size: Tensor  # the determinant of that
    area: Tensor
    log_red: Tensor
    log_green: Tensor
    log_blue: Tensor


def geometry(nodes: Table, runtime: Runtime) -> Tensor:
    """Return (N, 11): the fields of `Geometry`."""
    centre, axes, area, colour = (runtime.tensor(nodes[name]) for name in ("centre", "axes", "area", "colour"))
    size = axes[:, 0, 0] * axes[:, 1, 1] - axes[:, 0, 1] * axes[:, 1, 0]
    return torch.cat([centre, axes.flatten(1), size[:, None], area[:, None], (colour + 10.0).log()], 1)


def unary_attributes(nodes: Table, sigmas: Sigmas, runtime: Runtime) -> Tensor:
    """Return (N, D), roughly centred, so that half precision holds them."""
    appearance, tint, colour, shape = (
        runtime.tensor(nodes[name]).float() for name in ("appearance", "tint", "colour", "shape")
    )
    parts = [
        (appearance / APPEARANCE_UNITS, sigmas.appearance),
        (tint / TINT_UNITS, sigmas.tint),
        (chroma(colour), sigmas.chroma),
        ((colour.sum(1, keepdim=True) + 30).log() - 5.5, sigmas.intensity),
        (shape[:, :1] + 4.5, sigmas.compactness),
        (shape[:, 1:].sqrt(), sigmas.moments),
    ]
    return torch.cat([colour[:, :0], *(values / sigma for values, sigma in parts if sigma)], 1)


def binary_attributes(one: Geometry, other: Geometry, sigmas: Sigmas, grey: bool) -> dict[str, Tensor]:
    """The attributes of ordered pairs; the two sides broadcast. No affine map that keeps handedness changes them."""
    dx, dy = other.x - one.x, other.y - one.y
    parts = {"area": (other.area / (one.area + other.area), sigmas.area)}
    for name, viewer in (("back", other), ("ahead", one)):
        u, v = (viewer.d * dx - viewer.b * dy) / viewer.size, (viewer.a * dy - viewer.c * dx) / viewer.size
        squared = u * u + v * v
        # A unit vector, which fades for concentric regions, where it would be noise.
        fade = (squared + 1).rsqrt()
        u, v = u * fade, v * fade
        parts[f"distance_{name}"] = squared.sqrt().log1p(), sigmas.distance
        parts[f"cos_{name}"], parts[f"sin_{name}"] = (u, sigmas.direction), (v, sigmas.direction)

    # The frame of the pair is the first region's, turned so that the second lies along +x. In it, the logarithm
    # of the second's covariance has a trace, which the areas say already, and these two numbers.
    a, b = one.d * other.a - one.b * other.c, one.d * other.b - one.b * other.d
    c, d = one.a * other.c - one.c * other.a, one.a * other.d - one.c * other.b
    xx, yy = a * a + b * b, c * c + d * d
    stretch, shear = (xx - yy) / (xx + yy), 2 * (a * c + b * d) / (xx + yy)
    amount = (stretch * stretch + shear * shear).sqrt().clamp(1e-4, 0.9999)
    logarithm = ((1 + amount) / (1 - amount)).log() / (2 * amount)
    cos, sin = (u * u - v * v) * logarithm, 2 * u * v * logarithm
    parts["stretch"], parts["shear"] = (
        (stretch * cos + shear * sin, sigmas.shape),
        (shear * cos - stretch * sin, sigmas.shape),
    )

    for channel in ("log_green",) if grey else ("log_red", "log_green", "log_blue"):
        parts[f"{channel}_ratio"] = getattr(other, channel) - getattr(one, channel), sigmas.colour_ratio
    return {name: values / sigma for name, (values, sigma) in parts.items() if sigma}

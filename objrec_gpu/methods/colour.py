"""Colour without its intensity."""

import math

import torch
from torch import Tensor

NOISE = 3.0  # added to each channel, or the chroma of a dark pixel would be mostly noise


def chroma(colours: Tensor) -> Tensor:
    """Chromaticity of (..., 3) RGB on two orthogonal axes, red-green and yellow-blue. Grey is the origin."""
    red, green, blue = colours.unbind(-1)
    intensity = red + green + blue + 3 * NOISE
    return (
        torch.stack([(red - green) * math.sqrt(0.5), (red + green - 2 * blue) / math.sqrt(6)], -1)
        / intensity[..., None]
    )

"""How much a colour pair says about an object."""

import torch
from torch import Tensor

from objrec_gpu.methods.mns.invariants import chroma

_CODES_PER_DOUBLING = 9
# The masses that one byte can name: 8% apart, from 1 to beyond the largest possible.
_MASSES = (2 ** (torch.arange(256, dtype=torch.float64) / _CODES_PER_DOUBLING)).round()


def mass_code(mass: Tensor) -> Tensor:
    """Round positive integers down to one logarithmic byte, by table, so that all devices agree."""
    return (torch.bucketize(mass.double(), _MASSES.to(mass.device), right=True) - 1).byte()


def salience(colours: Tensor, mass_codes: Tensor) -> Tensor:
    """Weigh pairs: (..., 6) uint8 colours and their mass codes give (...,) int32, at least 1.

    Common pairs count more, but far less than in proportion, since area changes with the view. Saturated and
    contrasting pairs count more than greys and shades of one colour, which every scene has.
    """
    pairs = colours.float().unflatten(-1, (2, 3))
    saturation = chroma(pairs).square().sum(-1).sqrt().sum(-1)
    contrast = (pairs[..., 0, :] - pairs[..., 1, :]).square().sum(-1).sqrt()
    mass = _MASSES.to(colours.device, torch.float32)[mass_codes.long()]
    return ((mass * (contrast + 20)).sqrt() * (1 + 1.5 * saturation) / 4).round().int()

"""How much a colour pair says about an object."""

import torch
from torch import Tensor

from objrec_gpu.methods.colour import chroma

_CODES_PER_DOUBLING = 9
# The masses that one byte can name: 8% apart, from 1 to beyond the largest possible.
_MASSES = (2 ** (torch.arange(256, dtype=torch.float64) / _CODES_PER_DOUBLING)).round()
_COMMONNESS = (_MASSES**0.4 / 2).float()


def mass_code(mass: Tensor) -> Tensor:
    """Round positive integers down to one logarithmic byte, by table, so that all devices agree."""
    return (torch.bucketize(mass.double(), _MASSES.to(mass.device), right=True) - 1).byte()


def salience(colours: Tensor, mass_codes: Tensor) -> Tensor:
    """Weigh pairs: (..., 6) uint8 colours and their mass codes give (...,) int32, at least 1.

    Common pairs count more, but far less than in proportion, since area changes with the view. Saturated and
    contrasting pairs count more than greys and shades of one colour, which every scene has.
    """
    contrast = (colours[..., :3].float() - colours[..., 3:]).square().sum(-1).sqrt()
    commonness = _COMMONNESS.to(colours.device)[mass_codes.long()]
    return (commonness * (contrast + 20).sqrt() * (1 + 1.5 * _saturation(colours))).round().int()


def greyness(colours: Tensor, weights: Tensor) -> Tensor:
    """The share of the (G, n) weights that lies on pairs with hardly any colour, as (G,) from 0 to 1."""
    return (weights * (-_saturation(colours) / 0.2).exp()).sum(1) / weights.sum(1).clamp_min(1)


def _saturation(colours: Tensor) -> Tensor:
    return chroma(colours.float().unflatten(-1, (2, 3))).square().sum(-1).sqrt().sum(-1)

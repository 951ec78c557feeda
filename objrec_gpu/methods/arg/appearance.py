"""What a region and its surroundings look like in the region's own affine frame.

The image is sampled on rings around each region, in coordinates that make its covariance the identity. What is
then left of an affine map is a rotation, which shifts the rings, and so only turns the phase of their harmonics.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

_RINGS, _SPOKES = 9, 24
_BANDS, _HARMONICS = 3, 3  # of rings; around each, beside the mean
_DIRECTIONS = 36
_SIZES = 6  # copies of the image, each half the one before


def sample_rings(image: Tensor, centres: Tensor, axes: Tensor, context: float) -> Tensor:
    """Sample a (3, h, w) image at (N, 2) centres + (N, 2, 2) axes @ ring points. Returns (N, 3, rings, spokes)."""
    angles = _angles(_SPOKES, image)
    radii = (torch.arange(_RINGS, device=image.device) + 0.5) * (context / _RINGS)
    offsets = (radii[:, None, None] * torch.stack([angles.cos(), angles.sin()], 1)).view(-1, 2)
    points = (centres[:, None] + offsets @ axes.mT) * (2 / centres.new_tensor(image.shape[:0:-1])) - 1
    # Each region reads the copy of the image whose pixels are about as far apart as its samples.
    spacing = (axes[:, 0, 0] * axes[:, 1, 1] - axes[:, 0, 1] * axes[:, 1, 0]).sqrt() * (context / _RINGS)
    sizes = (spacing.log2() + 0.5).floor().clamp(0, _SIZES - 1)
    rings, copy = image.new_empty(len(centres), 3, len(offsets)), image[None]
    for size in range(_SIZES):
        own = (sizes == size).nonzero()[:, 0]
        sampled = functional.grid_sample(copy, points[own][None], padding_mode="border", align_corners=False)
        rings[own] = sampled[0].transpose(0, 1)
        copy = functional.adaptive_avg_pool2d(copy, (max(1, copy.shape[2] // 2), max(1, copy.shape[3] // 2)))
    return rings.view(-1, 3, _RINGS, _SPOKES)


def describe(rings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return each region's dominant direction in radians, and, turned to it, its appearance and its tint."""
    red, green, blue = rings.unbind(1)
    grey = 0.3 * red + 0.59 * green + 0.11 * blue
    arcs = (torch.arange(1, _RINGS, device=rings.device) * (2 * math.pi / _SPOKES))[:, None]  # between spokes
    between = (grey[:, 1:] + grey[:, :-1]) / 2
    radial, tangential = grey.diff(dim=1), (between.roll(-1, 2) - between.roll(1, 2)) / (2 * arcs)
    length = (radial.square() + tangential.square() + 1e-3).sqrt()
    weights = length * arcs * torch.exp(-2 * (arcs / arcs[-1]) ** 2)
    direction = _commonest(torch.atan2(tangential, radial) + _angles(_SPOKES, rings), weights)

    # The gradient's angle to the radius, as harmonics too. The root keeps a few strong edges from deciding.
    cos, sin = radial / length, tangential / length
    channels = torch.stack([0.7 * torch.ones_like(cos), cos, sin, 0.8 * (cos * cos - sin * sin), 1.6 * cos * sin], 1)
    channels *= length.sqrt()[:, None]
    channels[:, 0] -= channels[:, 0].mean((1, 2), keepdim=True)
    appearance = functional.normalize(_harmonics(channels, direction, _BANDS, _HARMONICS), dim=1)

    # Logarithms less their mean, which the light's colour does not change.
    red, green, blue = (rings + 10).log().unbind(1)
    opponents = torch.stack([red - green, (red + green) / 2 - blue], 1)
    tint = _harmonics(opponents - opponents.mean((2, 3), keepdim=True), direction, 2, 1)
    return direction, appearance, tint / (tint.norm(dim=1, keepdim=True) + 0.1)


def _angles(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, device=like.device) * (2 * math.pi / count)


def _commonest(angles: Tensor, weights: Tensor) -> Tensor:
    """The peak of each region's smoothed histogram of (N, ...) angles, to three degrees."""
    bins = (angles * (_DIRECTIONS / (2 * math.pi))).round().long() % _DIRECTIONS
    votes = weights.new_zeros(len(weights), _DIRECTIONS).scatter_add_(1, bins.flatten(1), weights.flatten(1))
    fine = _angles(120, votes)
    return fine[(votes @ torch.exp(10 * (_angles(_DIRECTIONS, votes)[:, None] - fine).cos())).argmax(1)]


def _harmonics(channels: Tensor, direction: Tensor, bands: int, harmonics: int) -> Tensor:
    """Pool (N, C, rings, spokes) into bands of rings, and take the low harmonics of each from `direction` on."""
    device, rings = channels.device, channels.shape[2]
    place = (torch.arange(rings, device=device) + 0.5) * (bands / rings) - 0.5
    pooling = (1 - (place.clamp(0, bands - 1) - torch.arange(bands, device=device)[:, None]).abs()).clamp_min(0)
    pooled = (pooling / pooling.sum(1, keepdim=True)) @ channels
    orders = torch.arange(1, harmonics + 1, device=device)
    phases = (_angles(_SPOKES, channels) - direction[:, None])[..., None] * orders
    damping = math.sqrt(2) * 0.9**orders
    basis = torch.cat([torch.ones_like(phases[..., :1]), phases.cos() * damping, phases.sin() * damping], 2)
    return (pooled.flatten(1, 2) @ basis).flatten(1) / _SPOKES

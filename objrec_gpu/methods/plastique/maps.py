"""Polar maps of an object's contours, compared at the best turn and either way round.

A map sums the strength of contours by ring, by sector, and by their direction relative to the radius, so turning
the object only shifts it along the sectors. It is kept as its harmonics along those, where every shift is tried at
once. There are three maps: of the outline, of the outline with its holes, and of all coarse edges, which still
show the object where its outline was missed.
"""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array
from objrec_gpu.images.picture import shrink
from objrec_gpu.methods.plastique.edges import gradient, stacked
from objrec_gpu.methods.plastique.figures import Figure
from objrec_gpu.methods.plastique.masks import shrunk
from objrec_gpu.ops.jit import compiled

_MAPS, _RINGS, _DIRECTIONS, _SECTORS, _HARMONICS = 3, 4, 6, 24, 9
SHAPE = _HARMONICS, 2, _MAPS * _RINGS, _DIRECTIONS  # the second axis: real, imaginary
_BLUR, _SECTOR_BLUR = 1.2, 0.7  # pixels at half the resolution; sectors
_NOISE = 3.0  # levels for each pixel
_REACH = 1.8  # of the rings, in root mean square radii
_ROUNDING = 0.45  # how far an elongated object is made round, which takes up some foreshortening
_POWER = 0.7  # on each bin, so that no long straight contour outweighs all else
_LEVELLING = 1.5  # a cell is divided by its own length plus this many times the mean length, so faint ones count too
_EVENNESS = 0.45  # the share of the mean over directions that is taken off
_AT_ONCE = {"cpu": 256, "cuda": 1 << 16}  # maps compared; more would leave a CPU's cache

_PHASES = torch.outer(torch.arange(_SECTORS) * (2 * math.pi / _SECTORS), torch.arange(_HARMONICS))
_TO_TURNS = torch.stack([_PHASES.cos(), _PHASES.sin()], 2).flatten(1)
# Among the `correlations`: within one sector of no turn. The mirror is upside down, so it takes half a turn.
UPRIGHT = [(2 * turn + mirror) % (2 * _SECTORS) for turn in (-1, 0, 1) for mirror in (0, _SECTORS + 1)]


def contour_maps(figures: Sequence[Figure], runtime: Runtime) -> Array:
    """Return (B, *SHAPE) float16, each of length 1, or 0 for an empty figure."""
    layers = [_layers(figure) for figure in figures]
    with runtime.turn, torch.inference_mode():
        images = stacked(layers, runtime)
        fields = [torch.stack(gradient(part, _BLUR), 1).cpu().numpy() for part in images.split([1, 1, 3], 1)]
    maps = np.zeros((len(figures), _MAPS, _RINGS, _DIRECTIONS, _SECTORS))
    for i, figure in enumerate(figures):
        photo = _halved(shrunk(figure.photo, 4)) / np.float32(255)
        for kind, field in enumerate(fields):
            strength, cos, sin = field[i, :, : photo.shape[0], : photo.shape[1]]
            weights = strength if kind < 2 else photo * _prominence(strength)
            maps[i, kind] = _polar_map(weights, cos, sin)
    softening = np.exp(-0.5 * (2 * np.pi * _SECTOR_BLUR * np.fft.rfftfreq(_SECTORS)) ** 2)
    maps = np.fft.irfft(np.fft.rfft(maps) * softening).clip(0) ** _POWER
    lengths = np.linalg.norm(maps, axis=3, keepdims=True)
    maps /= lengths + _LEVELLING * lengths.mean((2, 4), keepdims=True) + 1e-12
    harmonics = np.fft.rfft(maps)[..., :_HARMONICS]
    # Clutter runs in all directions, and would otherwise be somewhat like everything.
    harmonics -= _EVENNESS * harmonics.mean(3, keepdims=True)
    harmonics[..., 1:] *= math.sqrt(2)  # each stands for its negative too
    harmonics /= np.sqrt(_MAPS * (abs(harmonics) ** 2).sum((2, 3, 4), keepdims=True)) + 1e-12
    return np.moveaxis(np.stack([harmonics.real, harmonics.imag], 1), -1, 1).reshape(-1, *SHAPE).astype(np.float16)


def likeness(ones: Tensor, others: Tensor) -> Tensor:
    """The (A, B) correlations of two batches of maps at their best turn, from 0 to 1."""
    return torch.cat([part.amax(0) for part in correlations(ones, others)], 1).clamp(0, 1)


def correlations(ones: Tensor, others: Tensor) -> Iterator[Tensor]:
    """(2 * sectors, A, b), for a few of the others at a time: at each turn, first as they are and then mirrored."""
    real, imaginary = (part.flatten(2) for part in with_mirrors(ones))
    rows = torch.cat([torch.cat([real, imaginary], 2), torch.cat([imaginary, -real], 2)]).transpose(0, 1).contiguous()
    to_turns = _TO_TURNS.to(ones.device)
    for part in others.split(_AT_ONCE[ones.device.type] // (1 + len(ones) // 64) + 1):
        products = rows @ part.float().flatten(2).permute(1, 2, 0)
        yield (to_turns @ products.view(2 * _HARMONICS, -1)).view(2 * _SECTORS, len(ones), len(part))


def at_every_turn(maps: Tensor) -> Tensor:
    """A batch of one, flat, at each turn and either way round. Their best product with a map is the `likeness`."""
    turned = torch.complex(*with_mirrors(maps.cpu()))[:, None] * torch.exp(-1j * _PHASES)[..., None, None]
    return torch.stack([turned.real, turned.imag], 3).flatten(0, 1).flatten(1)


def with_mirrors(maps: Tensor) -> tuple[Tensor, Tensor]:
    """The real and the imaginary parts. A mirror conjugates the harmonics, and it reverses the directions."""
    real, imaginary = maps.float().unbind(2)
    return torch.cat([real, real.flip(-1).roll(1, -1)]), torch.cat([imaginary, -imaginary.flip(-1).roll(1, -1)])


def _layers(figure: Figure) -> Array:
    """At half the resolution, with room around them: the solid figure, the figure with holes, the colours."""
    masks = [_halved(mask) for mask in (figure.solid, figure.mask)]
    pixels = figure.view.pixels
    if figure.view.mask is not None:  # what lies behind a marked object is of no interest
        pixels = np.where(figure.view.mask[..., None], pixels, 255)
    return np.dstack([*masks, cv2.copyMakeBorder(shrink(pixels, 0.5), 4, 4, 4, 4, cv2.BORDER_REPLICATE)])


def _halved(mask: Array) -> Array:
    return np.pad(shrink(mask * np.uint8(255), 0.5), 4)


def _prominence(strength: Array) -> Array:
    """Near 1 for an edge that stands out from those around it, however faint. Texture does not."""
    return np.asarray(strength**2 / (strength**2 + (cv2.blur(strength, (9, 9)) + _NOISE) ** 2))


@compiled
def _polar_map(weights: Array, cos: Array, sin: Array) -> Array:
    """Of the pixels that have weight, around their own centre and scaled by their own spread."""
    result, total, centre, square, stretch = np.zeros((_RINGS, _DIRECTIONS, _SECTORS)), 1e-9, 0j, 0.0, 0j
    pixels = np.argwhere(weights > 0.03 * weights.max())
    for y, x in pixels:
        total, centre = total + weights[y, x], centre + weights[y, x] * complex(x, y)
    centre /= total
    for y, x in pixels:
        z = complex(x, y) - centre
        square, stretch = square + weights[y, x] * (z.real**2 + z.imag**2), stretch + weights[y, x] * z * z
    # z - squeeze * conj(z) shortens the long axis and lengthens the short one.
    ratio = ((square + abs(stretch) + 0.1 * total) / (square - abs(stretch) + 0.1 * total)) ** (_ROUNDING / 2)
    squeeze = (ratio - 1) / (ratio + 1) * stretch / (abs(stretch) + 1e-9)
    radius = np.sqrt((square * (1 + abs(squeeze) ** 2) - 2 * abs(squeeze * stretch)) / total) + 1e-9
    for y, x in pixels:
        z, normal = complex(x, y) - centre, np.sqrt(complex(cos[y, x], sin[y, x]))
        z, normal = z - squeeze * z.conjugate(), normal + squeeze * normal.conjugate()
        ring = min(max(abs(z) / radius / _REACH * _RINGS - 0.5, 0.0), _RINGS - 1.001)
        direction = (np.angle(normal * z.conjugate()) / np.pi + 1) * _DIRECTIONS
        sector = (np.angle(z) / (2 * np.pi) + 1) * _SECTORS
        for a, b, c in np.ndindex(2, 2, 2):
            share = (1 - a - ring % 1) * (1 - b - direction % 1) * (1 - c - sector % 1)
            place = int(ring) + a, (int(direction) + b) % _DIRECTIONS, (int(sector) + c) % _SECTORS
            result[place] += weights[y, x] * abs(share)
    return result

"""What a keypoint's surroundings look like: RootSIFT and a patch of colour, mapped by a small fixed network."""

import math
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from objrec_gpu.methods.keypoints.atlas import Spots, sample, square_grid
from objrec_gpu.methods.keypoints.detection import gradients

WEIGHTS = Path(__file__).with_name("descriptor.npz")  # written by scripts/fit_descriptor.py
DIMENSIONS, WORDS = 48, 512

_REACH, _SAMPLES, _CELLS, _BINS = 8.5, 16, 4, 8
_TINT_CELLS = 5
_MEASURES, _HIDDEN = _CELLS**2 * _BINS + 2 * _TINT_CELLS**2, 512


class Descriptor(nn.Module):
    """From `measure` to a unit vector that changes little with viewpoint, blur and light."""

    mean: Tensor
    words: Tensor  # (WORDS, DIMENSIONS) unit vectors: a keypoint is filed under the nearest

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(_MEASURES))
        self.register_buffer("words", torch.zeros(WORDS, DIMENSIONS))
        self.direct = nn.Linear(_MEASURES, DIMENSIONS)
        self.bent = nn.Sequential(nn.Linear(_MEASURES, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, DIMENSIONS))

    def forward(self, measures: Tensor) -> Tensor:
        centred = 10 * (measures - self.mean)
        return functional.normalize(self.direct(centred) + self.bent(centred), dim=-1)


@cache
def shipped_descriptor(device: torch.device) -> Descriptor:
    with torch.device("meta"):  # random weights would use up the caller's random numbers
        network = Descriptor()
    with np.load(WEIGHTS) as arrays:
        weights = {name: torch.from_numpy(array).to(device, torch.float32) for name, array in arrays.items()}
    network.load_state_dict(weights, assign=True)
    return network.requires_grad_(False)


def measure(spots: Spots, levels: Tensor, atlases: Tensor, octaves: Tensor, whites: Tensor) -> Tensor:
    """Return (B, n, 178). `atlases` are (B, H, W, 4) uint8, and `whites` (B,) their brightest levels."""
    return torch.cat([_root_sift(spots, levels, octaves), _tint(spots, atlases, octaves, whites)], 2)


def _root_sift(spots: Spots, levels: Tensor, octaves: Tensor) -> Tensor:
    """Arandjelović and Zisserman, CVPR 2012, with Gaussian cells."""
    angles, lengths = gradients(spots, levels, octaves, _REACH, _SAMPLES)
    place = angles.mul_(_BINS / (2 * math.pi)).add_(_BINS)
    lower, upper_share = place.long()[:, :, None], place.frac().mul_(lengths)
    binned = lengths.new_zeros(*lengths.shape[:2], _BINS, _SAMPLES**2)
    binned.scatter_(2, lower & (_BINS - 1), (lengths - upper_share)[:, :, None])
    binned.scatter_(2, (lower + 1) & (_BINS - 1), upper_share[:, :, None])
    cells = (binned @ _pooling(levels.device)).flatten(2)
    return (cells / cells.sum(2, keepdim=True).clamp_min(1e-9)).sqrt()


def _tint(spots: Spots, atlases: Tensor, octaves: Tensor, whites: Tensor) -> Tensor:
    """Opponent logarithms less their mean, which the light's colour does not change. Zero in a grey picture."""
    # Read an octave higher, where samples are a pixel or two apart. Those octaves lie right of the first.
    octave, left = (spots.octave + 1).clamp_max(len(octaves) - 1), int(octaves[1, 0])
    shrink = 0.5 ** (octave - spots.octave)
    higher = replace(spots, xy=spots.xy * shrink[..., None], sigma=spots.sigma * shrink, octave=octave)
    planes = atlases[:, :, left:, :3].permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)
    patches = sample(planes, octaves - octaves.new_tensor([left, 0, 0, 0]), higher, _REACH, 2 * _TINT_CELLS)
    rows = patches[..., ::2, :] + patches[..., 1::2, :]
    cells = (rows[..., ::2] + rows[..., 1::2]).flatten(3) / 4
    red, green, blue = (cells + 0.06 * whites[:, None, None, None]).log().unbind(1)
    opponents = torch.stack([red - green, (red + green) / 2 - blue], 2)
    tint = (opponents - opponents.mean(3, keepdim=True)).flatten(2)
    return tint / (tint.norm(dim=2, keepdim=True) + 0.5)


@cache
def _pooling(device: torch.device) -> Tensor:
    samples, cells = square_grid(_SAMPLES) * (_SAMPLES / (_SAMPLES + 1)), square_grid(_CELLS) * 0.88
    window = torch.exp(-samples.square().sum(1, keepdim=True) / (2 * 0.9**2))
    return (window * torch.exp(-(samples[:, None] - cells).square().sum(2) / (2 * 0.2**2))).to(device)

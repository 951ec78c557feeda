"""Illumination invariants of a colour pair (a, b).

Each is split into a part that is unchanged when a and b swap and a part that changes sign. One Euclidean
distance, taken with the better sign, then serves them all. With I = R + G + B, s and t positive numbers and
D a positive diagonal matrix:

    6d    a, b                                   survives nothing but a change of view
    5d    a/Ia, b/Ib, ln(Ia/Ib)                  (sa, sb): intensity
    4d    a/Ia, b/Ib                             (sa, tb): separate shading, as at a crease
    3d    ln(a/b) for each channel               (Da, Db): the light's colour and intensity
    2d    differences between those logarithms   (sDa, tDb): all of these
    soft  5d plus a little of ln(Ia Ib)          tolerates intensity, yet tells white from black
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from objrec_gpu.methods.colour import NOISE, chroma
from objrec_gpu.methods.confidence import Calibration
from objrec_gpu.ops.matching.reference import MAX_CODE, REACH

_HALF = math.sqrt(0.5)  # (x + y) and (x - y) times this is a rotation

Parts = tuple[list[Tensor], list[Tensor]]  # unchanged by a swap; negated by it. At most three columns each.


def _log_intensity(colours: Tensor) -> Tensor:
    return (colours.sum(-1, keepdim=True) + 3 * NOISE).log()


def _chromaticity(colours: Tensor) -> Tensor:
    lit = colours.clamp_min(1)
    return lit[..., :2] / lit.sum(-1, keepdim=True)


def _log_ratios(a: Tensor, b: Tensor) -> Tensor:
    return (a.clamp_min(1) / b.clamp_min(1)).log()


def _raw(a: Tensor, b: Tensor) -> Parts:
    return [(a + b - 255) * _HALF], [(a - b) * _HALF]


def _chromaticities(a: Tensor, b: Tensor) -> Parts:
    first, second = _chromaticity(a), _chromaticity(b)
    return [(first + second) * _HALF], [(first - second) * _HALF]


def _chromaticities_and_ratio(a: Tensor, b: Tensor) -> Parts:
    kept, negated = _chromaticities(a, b)
    return kept, [*negated, 0.1 * _log_ratios(a.sum(-1, keepdim=True), b.sum(-1, keepdim=True))]


def _channel_ratios(a: Tensor, b: Tensor) -> Parts:
    return [], [_log_ratios(a, b)]


def _cross_ratios(a: Tensor, b: Tensor) -> Parts:
    return [], [-_log_ratios(a, b).diff(dim=-1)]


def _soft(a: Tensor, b: Tensor) -> Parts:
    first, second, light_a, light_b = chroma(a), chroma(b), _log_intensity(a), _log_intensity(b)
    return [first + second, 0.06 * (light_a + light_b)], [0.8 * (first - second), 0.15 * (light_a - light_b)]


@dataclass(frozen=True)
class Invariant:
    parts: Callable[[Tensor, Tensor], Parts]
    max_distance: float
    calibration: Calibration

    def codes(self, colours: Tensor, max_distance: float) -> Tensor:
        """Turn (G, n, 6) colours into the (G, 6, n) int16 codes of `ops.matching`."""
        columns = []
        for part in self.parts(*colours.float().split(3, -1)):
            unused = 3 - sum(column.shape[-1] for column in part)
            columns += [*part, colours.new_zeros(*colours.shape[:-1], unused, dtype=torch.float32)]
        scaled = torch.cat(columns, -1) * (REACH / max_distance)
        return scaled.round().clamp(-MAX_CODE, MAX_CODE).short().mT.contiguous()


INVARIANTS = {
    "soft": Invariant(_soft, 0.28, Calibration(0.26, 0.78, 7.9)),
    "6d": Invariant(_raw, 55, Calibration(0.167, 0.83, 6.5)),
    "5d": Invariant(_chromaticities_and_ratio, 0.12, Calibration(0.212, 1.03, 6.8)),
    "4d": Invariant(_chromaticities, 0.1, Calibration(0.241, 0.91, 6.7)),
    "3d": Invariant(_channel_ratios, 0.5, Calibration(0.276, 1.12, 3.9)),
    "2d": Invariant(_cross_ratios, 0.4, Calibration(0.407, 1.03, 3.4)),
}

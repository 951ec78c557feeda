"""Scale space and its peaks, in plain torch. This defines the answer."""

import math
from itertools import pairwise

import torch
from kornia.filters import get_gaussian_kernel1d
from torch import Tensor
from torch.nn import functional

# The blur of each level, in pixels: the picture as it comes, then three steps to an octave.
SIGMAS = (0.5, *(1.1 * 2 ** (step / 3) for step in range(5)))
BLURS = tuple(math.sqrt(after**2 - before**2) for before, after in pairwise(SIGMAS))
TAPS = tuple(2 * math.ceil(3 * blur) + 1 for blur in BLURS)
RIM = 2  # pixels along the border in which no peak is sought


def scale_space(grey: Tensor) -> Tensor:
    """Blur (B, H, W) float32 pictures to each of SIGMAS. Returns (B, 6, H, W)."""
    levels = [grey]
    for blur, taps in zip(BLURS, TAPS, strict=True):
        weights = get_gaussian_kernel1d(taps, blur, device=torch.device("cpu"))[0].tolist()
        image = functional.pad(levels[-1], (taps // 2,) * 4, mode="replicate")
        # Not a convolution, which CUDA may round to TF32: second derivatives would be mostly that noise.
        for axis in (1, 2):
            shifted = [image.narrow(axis, start, grey.shape[axis]) for start in range(taps)]
            image = shifted[0] * weights[0]
            for part, weight in zip(shifted[1:], weights[1:], strict=True):
                image.add_(part, alpha=weight)
        levels.append(image)
    return torch.stack(levels, 1)


def hessian_peaks(levels: Tensor, allowed: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    """Find where the scale-normalised determinant of the Hessian exceeds `threshold` and none of its 26 neighbours'.

    Args:
        levels: from `scale_space`. The first has no response, and the second and the last only serve as neighbours.
        allowed: (B, H, W) bool.

    Returns:
        places: (N, 4) int64, in order of image, level, y and x.
        responses: (N, 7) float32: at the place, then before and after it in level, in y and in x.
    """
    blurred = levels[:, 1:]
    twice = 2 * blurred[..., 1:-1, 1:-1]
    across = blurred[..., 1:-1, 2:] + blurred[..., 1:-1, :-2] - twice
    down = blurred[..., 2:, 1:-1] + blurred[..., :-2, 1:-1] - twice
    slope = blurred[..., 2:] - blurred[..., :-2]
    twist = slope[..., 2:, :] - slope[..., :-2, :]
    response = (across * down).addcmul_(twist, twist, value=-1 / 16) * levels.new_tensor(SIGMAS[1:])[:, None, None] ** 4
    highest = response
    for axis in (1, 2, 3):
        before, at, after = (highest.narrow(axis, start, highest.shape[axis] - 2) for start in range(3))
        highest = before.maximum(at).maximum(after)
    is_peak = (response[:, 1:-1, 1:-1, 1:-1] == highest) & (highest > threshold) & allowed[:, None, RIM:-RIM, RIM:-RIM]
    places = is_peak.nonzero()
    steps = places.new_tensor([[0, 0, 0], [-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [0, 0, 1]])
    around = places[:, None, 1:] + 1 + steps
    return places + places.new_tensor([0, 2, RIM, RIM]), response[places[:, :1], *around.unbind(2)]

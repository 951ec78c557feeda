"""Fit the maps from the default network's tokens to the stored vectors (Mikolajczyk and Matas, ICCV 2007).

They whiten the differences between the tokens of a picture and of its distorted copies, so they need no labels. Give
it pictures on which recognition is not measured. An index that was made with other maps cannot be searched with these.
"""

import argparse
import math
from pathlib import Path

import cv2
import numpy as np
import torch
from distortions import distort, originals, turn
from torch import Tensor

from objrec_gpu.core.features import Array
from objrec_gpu.engine.workers import Workers
from objrec_gpu.images.picture import Picture
from objrec_gpu.methods.embedding.config import NetworkConfig
from objrec_gpu.methods.embedding.extractor import detailed
from objrec_gpu.methods.embedding.framing import framed, in_patches
from objrec_gpu.methods.embedding.network import load_network
from objrec_gpu.methods.embedding.whitening import DIMENSIONS, WEIGHTS

_SIDE, _COPIES, _MOST_BLUR = 220, 2, 3.5
_SHRINKAGE = 0.2  # of the mean variance, which every direction is given besides its own
_CONFIG, _CPU = NetworkConfig(), torch.device("cpu")


def _viewpoint(size: Array, random: np.random.Generator) -> Array:
    """Nearly upright, as the network expects, and mostly closer."""
    axis, squeeze = turn(random.uniform(0, 7)), np.diag([1, math.exp(-random.uniform(0, 0.6))])
    linear = turn(random.normal(0, 0.25)) @ axis @ squeeze @ axis.T * random.uniform(0.9, 1.7)
    return np.column_stack([linear, (np.eye(2) - linear) @ size / 2 + random.normal(0, 0.08, 2) * size])


@torch.inference_mode()
def _pairs(job: tuple[int, Picture]) -> tuple[Tensor, Tensor]:
    """(N, 2, channels) of whole pictures, and of patches that show the same place."""
    random, network = np.random.default_rng(job[0]), load_network(_CONFIG.model, _CPU)
    pixels = framed(job[1], 400)[0][..., random.permutation(3) if random.random() < 0.5 else slice(None)]
    scale = _SIDE / math.sqrt(pixels.shape[0] * pixels.shape[1])
    pixels = cv2.resize(
        pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    )
    size = np.array(pixels.shape[1::-1])
    maps = [_viewpoint(size, random) for _ in range(_COPIES)]
    views = [pixels, *(distort(pixels, affine, _MOST_BLUR, random) for affine in maps)]
    shown = [in_patches(view, _CONFIG.patches, network.patch) for view in views]
    wholes, grids = network(torch.from_numpy(np.array(shown)), _CONFIG.depth)
    patches, cell = [], size / grids.shape[2:0:-1]
    for affine, grid, view in zip(maps, grids[1:], shown[1:], strict=True):
        cells = detailed(view, *grid.shape[:2])
        sources = np.floor(((cells + 0.5) * cell - affine[:, 2]) @ np.linalg.inv(affine[:, :2]).T / cell).astype(int)
        inside = ((sources >= 0) & (sources < grids.shape[2:0:-1])).all(1)
        (x, y), (from_x, from_y) = cells[inside].T, sources[inside].T
        patches.append(torch.stack([grids[0][from_y, from_x], grid[y, x]], 1))
    return torch.stack([wholes[:1].expand(_COPIES, -1), wholes[1:]], 1), torch.cat(patches)


def _fit(pairs: Tensor, dimensions: int) -> tuple[Tensor, Tensor]:
    """The mean, and the directions in which tokens differ most for how little a pair does."""
    tokens, differences = pairs.flatten(0, 1), pairs[:, 0] - pairs[:, 1]
    variances, axes = torch.linalg.eigh((differences.T @ differences).double() / len(pairs))
    whitening = axes * (variances + _SHRINKAGE * variances.mean()).rsqrt()
    widest = torch.linalg.eigh(whitening.T @ tokens.T.cov().double() @ whitening).eigenvectors.flip(1)
    return tokens.mean(0), whitening @ widest[:, :dimensions]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="of photos")
    pictures = originals(parser.parse_args().folders)
    wholes, patches = map(torch.cat, zip(*Workers(None, 1).map(_pairs, list(enumerate(pictures))), strict=True))
    print(f"{len(patches):,} pairs of patches from {len(pictures)} pictures")
    arrays = {"fingerprint": np.array(load_network(_CONFIG.model, _CPU).fingerprint(_CONFIG.depth))}
    for kind, pairs, dimensions in (("whole", wholes, wholes.shape[2]), ("patch", patches, DIMENSIONS)):
        arrays[f"{kind}_mean"], arrays[f"{kind}_matrix"] = (part.half().numpy() for part in _fit(pairs, dimensions))
    np.savez_compressed(WEIGHTS, allow_pickle=False, **arrays)


if __name__ == "__main__":
    main()

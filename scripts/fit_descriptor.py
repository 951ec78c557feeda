"""Fit the network that turns a keypoint's gradients and colours into its descriptor, and the words that file it.

It learns from pairs of keypoints that were found at the same place of a picture and of a distorted copy, so it needs
no labels. Give it pictures on which recognition is not measured.
An index that was made with other weights cannot be searched with these.
"""

import argparse
import math
from pathlib import Path

import cv2
import numpy as np
import torch
from distortions import distort, originals, turn
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn import functional

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array
from objrec_gpu.engine.workers import Workers
from objrec_gpu.images.picture import Crop
from objrec_gpu.methods.keypoints.config import PointsConfig
from objrec_gpu.methods.keypoints.description import WEIGHTS, WORDS, Descriptor
from objrec_gpu.methods.keypoints.extractor import Canvas, find_and_measure

_BATCH, _SHARPNESS = 1024, 14
_CPU = Runtime.choose("cpu")


def _distort(pixels: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Another view, with its (2, 3) map."""
    uniform = random.uniform
    linear = turn(uniform(0, 7)) @ np.diag([1, math.exp(-uniform(0, 0.8))]) @ turn(uniform(0, 7)) * uniform(0.8, 1.2)
    affine = np.c_[linear, (np.eye(2) - linear) @ pixels.shape[1::-1] / 2]
    return _sometimes_grey(distort(pixels, affine, 2, random), 0.15, random), affine


def _sometimes_grey(pixels: Array, chance: float, random: np.random.Generator) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2) if random.random() < chance else pixels


def _keypoints(pixels: Array, second: float) -> tuple[Array, Array, Array, Tensor]:
    spots, measures = find_and_measure([Canvas.of(Crop(pixels, None), PointsConfig(small=1))], second, _CPU)
    zoom = 2 ** spots.octave[0]
    return (spots.xy[0] * zoom[:, None]).numpy(), (spots.sigma[0] * zoom).numpy(), spots.angle[0].numpy(), measures[0]


def _pairs(job: tuple[int, Array]) -> Tensor:
    """(N, 2, measures) of the keypoints that a picture shares with two distorted copies."""
    random = np.random.default_rng(job[0])
    pixels = np.ascontiguousarray(job[1][:, :: random.choice([1, -1]), random.permutation(3)])
    scale = random.uniform(240, 380) / max(pixels.shape[:2])
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    pixels = cv2.resize(~pixels if random.random() < 0.3 else pixels, None, fx=scale, fy=scale, interpolation=method)
    xy, sigma, angle, measures = _keypoints(_sometimes_grey(pixels, 0.08, random), 1)
    pairs = []
    for view, affine in (_distort(pixels, random) for _ in range(2)):
        their_xy, their_sigma, their_angle, theirs = _keypoints(view, 0.8)
        (a, b, _), (c, d, _) = affine
        misses = np.linalg.norm(((xy - 0.5) @ affine[:, :2].T + affine[:, 2] + 0.5)[:, None] - their_xy, axis=2)
        growth = np.log(their_sigma / (sigma[:, None] * math.sqrt(a * d - b * c)))
        aligned = np.cos(their_angle - angle[:, None] - math.atan2(c - b, a + d))
        ours, partners = np.nonzero((misses < 1.3 * their_sigma) & (np.abs(growth) < 0.35) & (aligned > 0.9))
        pairs.append(torch.stack([measures[ours], theirs[partners]], 1).half())
    return torch.cat(pairs)


def _fit(pairs: Tensor, steps: int) -> Descriptor:
    """Each keypoint must pick its partner out of a batch (InfoNCE)."""
    torch.manual_seed(0)
    network = Descriptor()
    network.mean = pairs[:, 0].mean(0, dtype=torch.float32)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    for _ in range(steps):
        ours, theirs = network(pairs[torch.randint(len(pairs), (_BATCH,))].float()).unbind(1)
        optimiser.zero_grad()
        functional.cross_entropy(_SHARPNESS * ours @ theirs.T, torch.arange(_BATCH)).backward()
        optimiser.step()
        schedule.step()
    network.requires_grad_(False)
    descriptors = network(pairs[torch.randperm(len(pairs))[:100_000], 0].float()).numpy()
    centres = KMeans(WORDS, init="random", n_init=1, max_iter=30, random_state=0).fit(descriptors).cluster_centers_
    network.words = functional.normalize(torch.from_numpy(centres), dim=1)
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="of photos")
    parser.add_argument("--rounds", type=int, default=5, help="over the pictures")
    parser.add_argument("--steps", type=int, default=5000)
    options = parser.parse_args()
    pictures = [picture.pixels for picture in originals(options.folders)]
    pairs = torch.cat(list(Workers(None, 1).map(_pairs, list(enumerate(pictures * options.rounds)))))
    print(f"{len(pairs):,} pairs from {len(pictures)} pictures", flush=True)
    weights = _fit(pairs, options.steps).state_dict()
    np.savez_compressed(WEIGHTS, **{name: values.half().numpy() for name, values in weights.items()})


if __name__ == "__main__":
    main()

"""Comparing contour maps again, by what the best images for a query have in common.

Most objects are somewhat round, or long, or standing on something. The maps are whitened with the covariance of those
images, so that what is rare among them counts most (Hariharan, Malik and Ramanan, ECCV 2012).
"""

import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.features import Array
from objrec_gpu.methods.plastique.maps import UPRIGHT, correlations, likeness, with_mirrors

_RIDGE = 8.0  # times the mean variance: a hundred images say little about the directions in which they hardly vary
_TURNED = 0.2  # the most that two images lose, if they fit only when one is turned


class Neighbourhood:
    def __init__(self, maps: Tensor) -> None:
        # One covariance for each harmonic, with the mirror images: no turn or mirror of any map changes it.
        rows = torch.complex(*with_mirrors(maps)).flatten(2).transpose(0, 1)
        ridge = _RIDGE * rows.shape[1] * torch.view_as_real(rows).square().mean() * 2
        covariances = rows.mH @ rows + ridge * torch.eye(rows.shape[2], device=maps.device)
        # On the host: they are small, and CUDA's solvers fail if two threads are the first to call them.
        self._inverse = torch.linalg.inv(covariances.cpu()).to(maps.device)
        self._ones, self._others = self._whitened(maps)

    def likeness_of(self, maps: Tensor) -> Array:
        """Of a batch of one to each image, at any turn."""
        return likeness(self._whitened(maps)[0], self._others)[0].cpu().numpy()

    def between(self) -> Array:
        """The (N, N) likeness of the images. Where most stand the same way up, a fit at another turn is suspect."""
        parts = [(part.amax(0), part[UPRIGHT].amax(0)) for part in correlations(self._ones, self._others)]
        turned, upright = (torch.cat(own, 1).cpu().numpy() for own in zip(*parts, strict=True))
        nearest = np.arange(len(turned)), (turned - np.eye(len(turned))).argmax(1)
        aligned = np.mean(upright[nearest] > turned[nearest] - 1e-3)
        return np.asarray(np.maximum(upright, turned - _TURNED * aligned**2))

    def _whitened(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Two forms of the maps, whose product is that of whitened maps of length 1. That saves a matrix root."""
        maps = maps.float()
        rows = torch.complex(*maps.unbind(2)).flatten(2).transpose(0, 1) @ self._inverse
        weighted = torch.view_as_real(rows).permute(1, 0, 3, 2).reshape(maps.shape)
        lengths = (maps * weighted).sum((1, 2, 3, 4), keepdim=True).sqrt()
        return maps / lengths, weighted / lengths

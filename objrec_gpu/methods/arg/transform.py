"""The map from a stored image to the query that the matched regions agree on."""

import cv2
import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.features import Array
from objrec_gpu.core.results import Instance
from objrec_gpu.methods.arg.matching import Labelling
from objrec_gpu.methods.polygons import area_of, corners_of, is_like, mapped

_PROPOSALS, _REFITS = 8, 3
_FRAME_WEIGHT = 0.3  # of the regions' own axes beside their centres, which alone may lie on a line
_SIZE_SLACK = 0.8  # in the logarithm of area
_MOST_SQUEEZE = 8.0  # beyond this ratio between its axes, a map has collapsed
_FOR_PERSPECTIVE = 12  # regions


def fit_affine(asked: Tensor, stored: Tensor, labelling: Labelling, tolerances: Tensor) -> tuple[Tensor, Tensor]:
    """Let the best supported regions, each with its neighbours, propose a map; refit it; keep the best.

    Args:
        asked, stored: (M, I, 11), the `Geometry` of the regions and of their labels.
        tolerances: (M,) in pixels of the stored images.

    Returns:
        maps: (M, 2, 3), from the query to the stored image.
        inliers: (M, I) bool. None is, if the map is mirrored or has collapsed.
    """
    asked, stored, matched = asked.double(), stored.double(), labelling.matched[:, None]
    seeds = (labelling.agreement.sum(2) * labelling.matched).topk(min(_PROPOSALS, asked.shape[1]), 1).indices[..., None]
    weights = asked.new_zeros(*seeds.shape[:2], asked.shape[1])
    weights.scatter_add_(
        2, labelling.neighbours.take_along_dim(seeds, 1), labelling.agreement.take_along_dim(seeds, 1).double() / 5
    )
    weights = weights.scatter_(2, seeds, 1.0) * matched

    # Each region adds its centre to the normal equations, and its two axes as directions.
    def columns(nodes: Tensor) -> Tensor:
        return torch.cat([nodes[..., :2, None], _FRAME_WEIGHT**0.5 * nodes[..., 2:6].unflatten(2, (2, 2))], 3)

    source = torch.cat([columns(asked), asked.new_tensor([1, 0, 0]).expand(*asked.shape[:2], 1, 3)], 2)
    squares, products = (source @ source.mT).flatten(2), (columns(stored) @ source.mT).flatten(2)
    steadying = 1e-6 * torch.eye(3, device=asked.device)  # for a proposal that has no regions
    for _ in range(_REFITS):
        maps = (weights @ products).unflatten(2, (2, 3)) @ (
            (weights @ squares).unflatten(2, (3, 3)) + steadying
        ).inverse()
        errors = (maps @ source[:, None, :, :, 0].mT - stored[:, None, :, :2].mT).square().sum(2)
        determinants = maps[..., 0, 0] * maps[..., 1, 1] - maps[..., 0, 1] * maps[..., 1, 0]
        is_sound = determinants * (_MOST_SQUEEZE + 1 / _MOST_SQUEEZE) > maps[..., :2].square().sum((2, 3))
        sizes = determinants[..., None].clamp_min(1e-12) * (asked[..., 6] / stored[..., 6])[:, None]
        agrees = (errors < tolerances[:, None, None] ** 2) & (sizes.log().abs() < _SIZE_SLACK)
        weights = (agrees & matched & is_sound[..., None]).double()
    best = torch.arange(len(maps), device=maps.device), (weights * labelling.evidence[:, None]).sum(2).argmax(1)
    return maps[best], weights[best] > 0


def place(affine: Array, asked: Array, stored: Array, extents: tuple[Array, Array], tolerance: float) -> Instance:
    """Map the corners of whichever picture is the object into the other one, which is the scene.

    Args:
        asked, stored: (N, 2), the centres of the inliers. Enough of them also give the perspective.
        extents: the boxes of the query and of the stored image.
    """
    query_corners, image_corners = (corners_of(box).astype(np.float64) for box in extents)
    to_image = np.vstack([affine, [0, 0, 1]])
    query_is_object = 2 * area_of(mapped(query_corners, to_image)) < area_of(image_corners)

    def corners(to_image: Array) -> tuple[Array, Array]:
        if query_is_object:
            return query_corners, mapped(query_corners, to_image)
        return mapped(image_corners, np.linalg.pinv(to_image)), image_corners

    found = corners(to_image)
    if len(asked) >= _FOR_PERSPECTIVE:
        homography, agree = cv2.findHomography(asked, stored, cv2.USAC_MAGSAC, tolerance / 4)
        if homography is not None and agree.sum() >= max(_FOR_PERSPECTIVE, len(asked) / 2):
            refined = corners(homography)
            if all(is_like(new, old) for new, old in zip(refined, found, strict=True)):
                found = refined
    return Instance(*([(x, y) for x, y in polygon.tolist()] for polygon in found))

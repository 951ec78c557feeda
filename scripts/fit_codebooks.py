"""Fit the codebooks by which the sieves of the keypoints and of ARG file local features.

Give it an index of a few thousand varied pictures on which recognition is not measured, with `auto` and `arg`.
Indexes build their sieves again when a codebook has changed.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from objrec_gpu import Index
from objrec_gpu.core.features import Array, Table
from objrec_gpu.methods.arg import sieve as regions
from objrec_gpu.methods.codebook import DIMENSIONS, PARTS, WORDS, nearest
from objrec_gpu.methods.keypoints import sieve as keypoints
from objrec_gpu.methods.point_sieve import PointSieve
from objrec_gpu.store.manifest import read_manifest
from objrec_gpu.store.shards import Shards

_SAMPLE = 200_000
_WHITENING = 0.5  # 1 would give every axis the same spread, noise included


def _sample(path: Path, method: str, sieve: PointSieve) -> Table:
    key, shards = Index.open(path, method).pipeline.keys[sieve.extractor], Shards(path)
    table = Table.concatenate([shards.read(one.features[key])[sieve.table] for one in read_manifest(path).segments])
    rows = np.random.default_rng(0).integers(table.offsets[-1], size=_SAMPLE)
    return Table.one_row_each(**{name: column[rows] for name, column in table.columns.items()})


def _centres(points: Tensor, count: int) -> Tensor:
    fitted = KMeans(count, init="random", n_init=1, max_iter=20, random_state=0).fit(points.numpy())
    return torch.from_numpy(fitted.cluster_centers_)


def _save(sieve: PointSieve, descriptors: Tensor, words: Array, **others: Tensor) -> None:
    coarse = torch.stack([descriptors[words == word].mean(0) for word in range(WORDS)])
    rest = descriptors - coarse[words.astype(int)]
    fine = _centres(rest, WORDS)
    parts = torch.stack([_centres(piece, 256) for piece in (rest - fine[nearest(rest, fine)]).chunk(PARTS, 1)])
    arrays = others | {"coarse": coarse, "fine": fine, "parts": parts}
    np.savez_compressed(
        sieve.codebook, allow_pickle=False, **{name: values.half().numpy() for name, values in arrays.items()}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    path = parser.parse_args().index
    _save(keypoints.SIEVE, *keypoints.SIEVE.describe(_sample(path, "auto", keypoints.SIEVE)))

    looks = regions.looks(_sample(path, "arg", regions.SIEVE))
    variances, axes = torch.linalg.eigh(looks.T.cov())
    # Dealt out like cards, so that each of the parts gets its share of the strong axes.
    order = torch.arange(-DIMENSIONS, 0).view(-1, PARTS).T.flatten()
    mean, projection = looks.mean(0), axes[:, order] / variances[order] ** (_WHITENING / 2)
    descriptors = regions.project(looks, mean, projection)
    words = nearest(descriptors, _centres(descriptors, WORDS))
    _save(regions.SIEVE, descriptors, words, mean=mean, projection=projection)


if __name__ == "__main__":
    main()

"""What a user would run instead of objrec, for the benchmarks."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from PIL import Image, ImageOps

from objrec_gpu.core.features import Array, Table
from objrec_gpu.methods.keypoints.codes import decode

_NEIGHBOURS, _SHORTLIST, _RATIO, _ENOUGH_INLIERS = 5, 10, 0.85, 8


class Keypoints(NamedTuple):
    xy: Array
    descriptors: Array


class SiftPeer:
    """OpenCV RootSIFT with 2,000 keypoints. A kd-forest votes for ten images, and MAGSAC verifies those.

    With `threads` = 1 it is the usual loop, in which OpenCV spreads each image over the cores. With more, it
    takes several images at once, as objrec does.
    """

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads)

    def index(self, paths: Sequence[str]) -> None:
        self._stored = list(self._pool.map(_keypoints, paths))

    def prepare(self) -> None:
        self._table = np.concatenate([image.descriptors for image in self._stored])
        self._owners = np.repeat(np.arange(len(self._stored)), [len(image.xy) for image in self._stored])
        self._forest = cv2.flann.Index(self._table, {"algorithm": 1, "trees": 4})

    def query(self, paths: Sequence[str]) -> list[int]:
        """Return the best stored image for each query."""
        return list(self._pool.map(self._best, paths))

    def _best(self, path: str) -> int:
        query = _keypoints(path)
        if len(query.xy) < 2:
            return 0
        rows, distances = self._forest.knnSearch(query.descriptors, _NEIGHBOURS + 1, params={"checks": 64})
        # A neighbour votes with its lead over the first one that does not vote.
        leads = distances[:, -1:] - distances[:, :-1]
        votes = np.bincount(self._owners[rows[:, :-1].astype(int)].ravel(), leads.ravel(), len(self._stored))
        shortlist = np.argsort(-votes)[:_SHORTLIST].tolist()
        return int(max(shortlist, key=lambda image: _inliers(query, self._stored[image])))


def _keypoints(path: str) -> Keypoints:
    found, descriptors = cv2.SIFT.create(2000).detectAndCompute(_read(path, cv2.IMREAD_GRAYSCALE), None)
    if not found:
        return Keypoints(np.empty((0, 2), np.float32), np.empty((0, 128), np.float32))
    rooted = np.sqrt(descriptors / descriptors.sum(1, keepdims=True).clip(1e-7))
    return Keypoints(np.array([point.pt for point in found], np.float32), rooted)


def _inliers(query: Keypoints, stored: Keypoints) -> int:
    squared = (2 - 2 * stored.descriptors @ query.descriptors.T).clip(0)
    nearest, second = np.partition(squared, 1, axis=1)[:, :2].T
    distinct = np.flatnonzero(nearest < _RATIO**2 * second)
    if len(distinct) < _ENOUGH_INLIERS:
        return 0
    partners = squared[distinct].argmin(1)
    _, agree = cv2.findHomography(stored.xy[distinct], query.xy[partners], cv2.USAC_MAGSAC, 5.0)
    count = 0 if agree is None else len(np.unique(partners[agree.ravel() > 0]))
    return count if count >= _ENOUGH_INLIERS else 0


class DinoPeer:
    """The class token of DINOv2-small for each picture padded to 224x224, in batches of 16, as transformers runs it."""

    def __init__(self, device: str) -> None:
        from transformers import AutoModel

        self._device, self._model = device, AutoModel.from_pretrained("facebook/dinov2-small").to(device)

    def index(self, paths: Sequence[str]) -> None:
        self._stored = self._vectors(paths)

    def prepare(self) -> None:
        """Nothing: a query is compared with every vector."""

    def query(self, paths: Sequence[str]) -> list[int]:
        return (self._vectors(paths) @ self._stored.T).argmax(1).tolist()

    @torch.inference_mode()
    def _vectors(self, paths: Sequence[str]) -> torch.Tensor:
        mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], device=self._device)
        vectors = []
        for start in range(0, len(paths), 16):
            squares = [ImageOps.pad(Image.open(path).convert("RGB"), (224, 224)) for path in paths[start : start + 16]]
            pixels = (torch.from_numpy(np.array(squares)).to(self._device) / 255 - mean) / deviation
            vectors.append(self._model(pixels.permute(0, 3, 1, 2)).pooler_output)
        return torch.nn.functional.normalize(torch.cat(vectors))


def decode_only(paths: Sequence[str], threads: int) -> None:
    """The limit of any method that looks at half the resolution: read, decode, and do nothing."""

    def decode(share: int) -> None:
        for path in paths[share::threads]:
            _read(path, cv2.IMREAD_REDUCED_COLOR_2)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(decode, range(threads)))


def _read(path: str, flags: int) -> Array:
    image = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if image is None:
        raise ValueError(f"{path} cannot be decoded")
    return image


class FaissPeer:
    """An inverted multi-index of the same keypoints as the sieve keeps, with as many cells and 8-byte codes.

    Each point's neighbours vote with their lead over the last of them (Jégou, Douze and Schmid, 2011).
    """

    def __init__(self, tables: Sequence[Table]) -> None:
        import faiss

        points = Table.concatenate(tables)
        kept = [
            np.argsort(255 - points.of_image(i, "size"), kind="stable")[:340] + points.offsets[i]
            for i in range(len(points))
        ]
        self._owners, self._images = np.repeat(np.arange(len(kept)), [*map(len, kept)]), len(kept)
        descriptors = self._unit(points["code"][np.concatenate(kept)])
        self._index: Any = faiss.index_factory(descriptors.shape[1], "IMI2x9,PQ8np")
        self._index.train(descriptors[:: len(descriptors) // 100_000])
        self._index.add(descriptors)
        self.size = len(faiss.serialize_index(self._index))
        faiss.omp_set_num_threads(1)

    def scores(self, points: Table, cells: int) -> Array:
        self._index.nprobe = cells
        distances, rows = self._index.search(self._unit(points["code"]), 32)
        distances = np.where(rows >= 0, distances, np.nan)
        leads = np.nan_to_num(np.fmax.reduce(distances, 1, keepdims=True) - distances)
        return np.bincount(self._owners[rows].ravel(), leads.ravel(), self._images)

    @staticmethod
    def _unit(codes: Array) -> Array:
        descriptors = decode(codes)
        return np.asarray(descriptors / np.linalg.norm(descriptors, axis=1, keepdims=True))

"""Rendered packages, an index of them, and a tiny vision network."""

import cv2
import numpy as np
import pytest
import torch

from objrec_gpu import Index
from objrec_gpu.evaluation.rendering import make_objects, render

STORED = 8


@pytest.fixture(scope="session")
def solids():
    """Nine boxes, of which the fifth is a variant of the fourth, and three round things. Eight are stored."""
    return make_objects(12, 9, seed=3)


@pytest.fixture(scope="session")
def fronts(solids):
    return [render(solid, 0).pixels for solid in solids]


@pytest.fixture(scope="session")
def index_of(tmp_path_factory):
    """index_of(pictures, *overrides) labels them "0", "1" and so on."""

    def index_of(pictures, *overrides, **settings):
        index = Index.create(tmp_path_factory.mktemp("index"), overrides=overrides, **{"device": "cpu"} | settings)
        index.add(list(pictures), label=[str(number) for number in range(len(pictures))])
        return index

    return index_of


@pytest.fixture(scope="session")
def shop(index_of, fronts):
    return index_of(fronts[:STORED])


@pytest.fixture(scope="session")
def poster():
    """poster(seed) is a flat 240x180 design that fills its picture: blotches and letters."""

    def poster(seed):
        random = np.random.default_rng(seed)
        pixels = cv2.resize(random.integers(0, 256, (8, 6, 3), np.uint8), (180, 240), interpolation=cv2.INTER_CUBIC)
        for _ in range(40):
            letter, place, colour = (
                chr(random.integers(65, 91)),
                random.integers(0, (170, 250)),
                random.uniform(0, 255, 3),
            )
            cv2.putText(
                pixels, letter, place.tolist(), cv2.FONT_HERSHEY_SIMPLEX, random.uniform(0.6, 1.6), colour.tolist(), 3
            )
        return pixels

    return poster


@pytest.fixture(scope="session")
def paste():
    """paste(picture, corners, size) puts it on a wall, with its corners clockwise from the top left."""

    def paste(picture, corners, size=(640, 480), wall=None):
        if wall is None:
            wall = cv2.resize(np.random.default_rng(1).integers(60, 190, (9, 12, 3), np.uint8), size, interpolation=2)
        own = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]]) * np.float32(picture.shape[1::-1])
        matrix = cv2.getPerspectiveTransform(own - 0.5, np.float32(corners) - 0.5)
        return cv2.warpPerspective(picture, matrix, wall.shape[1::-1], wall.copy(), borderMode=cv2.BORDER_TRANSPARENT)

    return paste


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a DINOv2 with three layers of random weights."""
    transformers = pytest.importorskip("transformers", reason="the extra 'embedding' is not installed")
    folder = tmp_path_factory.mktemp("model")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(hidden_size=48, num_hidden_layers=3, num_attention_heads=2, image_size=56)
    transformers.Dinov2Model(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text('{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.2, 0.2, 0.2]}')
    return folder

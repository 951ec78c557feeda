"""Options and fixtures for all tests."""

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--cpu-only", action="store_true", help="hide every GPU, from subprocesses too")


def pytest_configure(config):
    if config.getoption("--cpu-only"):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    import torch

    if not torch.cuda.is_available():
        os.environ["TRITON_INTERPRET"] = "1"  # read when a kernel is defined


@pytest.fixture(scope="session")
def data():
    """The folder of real photographs described in docs/results.md."""
    if not os.environ.get("OBJREC_DATA"):
        pytest.skip("OBJREC_DATA does not name a folder of real photographs")
    return Path(os.environ["OBJREC_DATA"])


@pytest.fixture(scope="session")
def paint():
    """paint(seed, size) draws an object of its own for each seed: an RGB mosaic of 6 x 8 random colours."""

    def paint(seed, size=(96, 128)):
        tiles = np.random.default_rng(seed).integers(20, 236, (6, 8, 3), np.uint8)
        return np.array(Image.fromarray(tiles).resize(size[::-1], Image.Resampling.NEAREST))

    return paint


@pytest.fixture(scope="session")
def save(paint):
    """save(path, seed) writes that object as a file, in the format of its suffix, and returns the path."""

    def save(path, seed, size=(96, 128)):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(paint(seed, size)).save(path)
        return path

    return save

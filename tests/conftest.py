"""Options and fixtures for all tests."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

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

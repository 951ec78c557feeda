"""Small indexes of painted objects, in a temporary working directory."""

import logging
import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from objrec_gpu import Index
from objrec_gpu.engine import describing
from objrec_gpu.engine.compose import load_settings
from objrec_gpu.store.catalogue import Catalogue
from objrec_gpu.store.manifest import read_manifest
from objrec_gpu.store.shards import Shards


@pytest.fixture(autouse=True)
def _surroundings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The command sends the package's messages past `caplog`, and may have run in this process.
    monkeypatch.setattr(logging.getLogger("objrec_gpu"), "propagate", True)


@pytest.fixture(scope="session")
def index_at():
    """index_at(path, *overrides, **settings) is an Index that the first `add` creates, by default of the quick MNS."""
    composed = cache(lambda overrides: load_settings(["device=cpu", "method=mns", *overrides]))
    return lambda path, *overrides, **settings: Index(path, replace(composed(overrides), **settings))


@pytest.fixture
def index(index_at, _surroundings):
    return index_at("shop.objrec")


@pytest.fixture
def fill(save):
    """fill(folder, seeds) writes 00.png and so on, one for each seed, and returns their paths."""
    return lambda folder, seeds: [save(Path(folder, f"{seed:02}.png"), seed) for seed in seeds]


@pytest.fixture(scope="session")
def contents():
    """contents(index) is the label and every stored byte of each image, by its path from the working directory."""

    def contents(index):
        shards, found = Shards(index.path), {}
        for segment in read_manifest(index.path).segments:
            feature_sets = {key: shards.read(shard) for key, shard in segment.features.items()}
            for row, entry in enumerate(Catalogue(shards.read(segment.catalogue)).entries()):
                if entry.alive:
                    path = os.path.relpath(entry.path("INDEX"))
                    assert path not in found
                    found[path] = {"label": entry.label} | {
                        (key, name, column): table.of_image(row, column).tobytes()
                        for key, features in feature_sets.items()
                        for name, table in features.items()
                        for column in table.columns
                    }
        assert len(found) == len(index)
        return found

    return contents


@pytest.fixture(scope="session")
def labels(contents):
    return lambda index: {path: stored["label"] for path, stored in contents(index).items()}


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that indexing has read for extraction."""
    names, read = [], describing.read
    monkeypatch.setattr(describing, "read", lambda path: names.append(os.path.basename(path)) or read(path))
    return names

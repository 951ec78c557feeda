"""The command, run in this process from a temporary working directory."""

import json
import logging
from pathlib import Path
from typing import NamedTuple

import pytest

from objrec_gpu.cli.main import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def records(self):
        assert self.code == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def objrec(tmp_path, monkeypatch, capsys):
    """objrec(*arguments) returns the exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    log = logging.getLogger("objrec_gpu")
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)

    def objrec(*arguments):
        capsys.readouterr()
        return Outcome(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return objrec


@pytest.fixture
def photos(objrec, save):
    """The folder photos/, with two views of tea and one of rice."""
    for name, seed in [("tea/front.png", 0), ("tea/back.png", 1), ("rice.png", 2)]:
        save(Path("photos", name), seed)


@pytest.fixture(scope="session")
def _settings():
    from objrec_gpu.engine.compose import load_settings

    return load_settings(["device=cpu", "method=mns"])


@pytest.fixture
def shop(photos, _settings):
    """The index shop/ of those photos."""
    from objrec_gpu import Index

    index = Index("shop", _settings)
    index.add("photos")
    return index

import json

import numpy as np
import pytest
from PIL import Image

from objrec_gpu.cli.main import main


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def objrec(capsys):
    """Run the command in this process, and return its JSON lines and its messages. It defaults to the quick MNS."""

    def run(*arguments, code=0):
        capsys.readouterr()
        arguments = [*map(str, arguments), "format=jsonl"]
        is_chosen = any(one.startswith("method=") or one == "experiment=invariants" for one in arguments)
        assert main(arguments + ["method=mns"] * (not is_chosen and arguments[0] != "query")) == code
        out, err = capsys.readouterr()
        return [json.loads(line) for line in out.splitlines()], err

    return run


@pytest.fixture(scope="session")
def shop(tmp_path_factory, paint):
    """Eight objects with two models each. Queries show more and more of the next object, so some fail."""
    folder = tmp_path_factory.mktemp("shop")
    for number in range(8):
        own, next_one = paint(number), paint((number + 1) % 8)
        views = {"models/front": own, "models/top": own[:48]}
        views |= {f"queries/{cut}": np.hstack([own[:, :cut], next_one[:, cut:]]) for cut in (120, 72, 30)}
        for name, pixels in views.items():
            role, view = name.split("/")
            (folder / role / f"thing{number}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(folder / role / f"thing{number}" / f"{view}.png")
    return folder

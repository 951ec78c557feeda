"""Paths reach the program as the shell gave them, whatever Hydra would make of them."""

import os
from pathlib import Path

import pytest

from objrec_gpu.cli.arguments import parse
from objrec_gpu.engine.compose import load_settings

NAMES = [
    "é",
    "img (1)",
    "a=b",
    "top=3",
    "a[1]",
    "it's",
    'a"b',
    "a&b",
    "#1",
    "~",
    "2024_01",
    "1.10",
    "null",
    "${x}",
    "a,b",
]


def test_an_awkward_name_is_a_path(objrec, save):
    for seed, name in enumerate(NAMES):
        save(Path(name, "x.png"), seed)
    assert objrec("index", "k=v, ${x}.objrec", *NAMES, "labels=folder").code == 0
    results = objrec("query", "k=v, ${x}.objrec", *NAMES, "format=jsonl").records
    assert {result["query"]: result["hits"][0]["label"] for result in results} == {f"{n}/x.png": n for n in NAMES}


@pytest.mark.parametrize("start", range(0, len(NAMES) + 3, 3))
def test_an_awkward_name_stays_that_text_in_a_setting(objrec, start):
    names = [*NAMES, "back\\", "\\${x}", "-"][start : start + 3]
    query = parse("query", [f"mask={names[0]}", f"report={names[1]}"], least=0)
    index = parse("index", [f"labels={names[2]}"], least=0)
    settings = load_settings(query.overrides + index.overrides)
    assert [settings.mask, settings.report, settings.labels] == names


def test_paths_overrides_and_the_sweep_flag_come_in_any_order(objrec):
    call = parse("query", ["top=1,2", "shop", "-m", "group=label", "~/q", "--", "-m", "top=9"], least=2)
    assert call.paths == ["shop", os.path.expanduser("~/q"), "-m", "top=9"]
    assert call.overrides == ["top=1,2", "group=label"] and call.sweep

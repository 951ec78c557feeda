"""Paths reach the program as the shell gave them, whatever Hydra would make of them."""

import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

from objrec_gpu.cli.arguments import parse
from objrec_gpu.cli.jobs import record_run
from objrec_gpu.core.errors import UsageError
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


_TEXTS = st.text("a1.,:=\\/'\"${}[]()?~#* \né", min_size=1, max_size=8)


@settings(max_examples=12)
@given(_TEXTS.map("x{}".format))
def test_any_path_stays_that_text_in_a_setting(text):
    assert load_settings(parse("query", [f"mask={text}"], least=0).overrides).mask == text


def test_the_record_of_a_run_keeps_a_path_that_looks_like_an_interpolation(tmp_path):
    overrides = parse("demo", ["report=a${b"], least=0).overrides
    record_run(tmp_path, load_settings(overrides), overrides)
    assert OmegaConf.load(tmp_path / ".hydra" / "config.yaml").report == "a${b"


@settings(max_examples=12)
@given(st.sampled_from(["top", "+box", "~method", "method.cues", "hydra.job.env_copy"]), _TEXTS | st.just("[a]"))
def test_any_override_gives_settings_or_one_line(key, value):
    try:
        assert load_settings(parse("query", [f"{key}={value}"], least=0).overrides).method.name == "auto"
    except UsageError as error:
        assert str(error).replace(value, "").isprintable()


def test_paths_overrides_and_the_sweep_flag_come_in_any_order(objrec):
    call = parse("query", ["top=1,2", "shop", "-m", "group=label", "~/q", "--", "-m", "top=9"], least=2)
    assert call.paths == ["shop", os.path.expanduser("~/q"), "-m", "top=9"]
    assert call.overrides == ["top=1,2", "group=label"] and call.sweep

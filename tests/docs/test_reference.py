"""The reference pages name all that the code has, and nothing else."""

import dataclasses
import inspect
import json
import re

import pytest
from fastapi.testclient import TestClient
from omegaconf import OmegaConf

import objrec_gpu
from objrec_gpu import Index
from objrec_gpu.cli.usage import COMMANDS
from objrec_gpu.core import results
from objrec_gpu.engine.compose import CONF, flatten, load_settings
from objrec_gpu.engine.indexing import Summary
from objrec_gpu.engine.settings import Settings
from objrec_gpu.evaluation.settings import EvalSettings
from objrec_gpu.methods.auto.config import CUES
from objrec_gpu.web.app import create_app
from objrec_gpu.web.service import Service
from objrec_gpu.web.settings import ServeSettings

METHOD_FOLDERS = sorted(path.parent.name for path in (CONF.parent / "objrec_gpu").glob("methods/*/config.py"))
NOT_FOR_USERS = {"pipeline", "searcher"}  # of an Index: the layers above it reach the engine through these


def _defaults(schema):
    """Without `method` and the keys `name`, which choosing from a group sets."""
    return {key: value for key, value in flatten(schema).items() if not re.fullmatch(r"method|(\w+\.)?name", key)}


def _first_column(rows):
    return [name for row in rows for name in row[0]]


def _public(owner):
    fields = [field.name for field in dataclasses.fields(owner)] if dataclasses.is_dataclass(owner) else []
    return {name for name in [*vars(owner), *fields] if not name.startswith("_")}


@pytest.fixture(scope="module")
def listed(tables):
    """listed(heading) is the default of each key under that heading of configuration.md."""
    sections = tables("configuration.md")

    def listed(heading):
        pairs = (pair for keys, values, _ in sections.get(heading, []) for pair in zip(keys, values, strict=True))
        return {key: OmegaConf.create(f"value: {value}").value for key, value in pairs}

    return listed


def _assert_same(listed, defaults):
    missing = [
        f"| `{key}` | `{value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}` |"
        for key, value in defaults.items()
        if key not in listed or listed[key] != value
    ]
    assert not missing, "\n".join(["docs/configuration.md lacks, or has other defaults for:", *missing])
    assert not listed.keys() - defaults.keys(), "docs/configuration.md names settings that do not exist"


@pytest.mark.parametrize(
    "heading, schema", [("All commands", Settings), ("serve", ServeSettings), ("eval", EvalSettings)]
)
def test_each_setting_is_listed_with_its_default(listed, heading, schema):
    _assert_same(listed("All commands") | listed(heading), _defaults(schema()))


@pytest.mark.parametrize("method", METHOD_FOLDERS)
def test_each_setting_of_a_method_is_listed_with_its_default(listed, method):
    keys = listed(method)
    if method == "auto":
        keys |= listed("keypoints") | {f"{cue}.{key}": value for cue in CUES for key, value in listed(cue).items()}
    _assert_same(keys, _defaults(load_settings([f"method={method}"]).method))


def test_each_group_is_listed_with_its_choices_and_the_default_first(tables):
    groups = {group: choices for (group,), choices in tables("configuration.md")["Configuration"]}
    files = {folder.name: {file.stem for file in folder.glob("*.yaml")} for folder in CONF.glob("*/")}
    assert {group: set(choices) for group, choices in groups.items()} == files
    chosen = OmegaConf.to_container(OmegaConf.load(CONF / "eval.yaml").defaults)
    assert all({group: choices[0]} in chosen for group, choices in groups.items())


def test_settings_that_any_page_mentions_exist(trees, listed):
    keys = {key for method in METHOD_FOLDERS for key in listed(method)}
    keys |= {f"{cue}.{key}" for cue in CUES for key in listed(cue)}
    spans = (node.content for tree in trees.values() for node in tree.walk() if node.type == "code_inline")
    mentioned = {key for span in spans for key in re.findall(r"\bmethod\.([a-z_.]*[a-z])", span)}
    assert mentioned and not {name for name in mentioned if not any(f"{key}.".startswith(f"{name}.") for key in keys)}


def test_each_command_is_listed(tables):
    assert set(_first_column(tables("usage.md")["Usage"])) == {f"objrec {known.call}" for known in COMMANDS.values()}


def test_each_call_of_an_index_is_listed_with_its_signature_and_its_arguments_are_explained(tables):
    calls, arguments = set(), set()
    for name in _public(Index) - NOT_FOR_USERS:
        parameters = inspect.signature(getattr(Index, name)).parameters
        plain = [one.replace(annotation=one.empty) for one in parameters.values() if one.name != "self"]
        calls.add(f"{name}{inspect.Signature(plain)}")
        arguments |= parameters.keys()
    plain_enough = {"self", "path", "paths", "image", "method", "options"}
    assert set(_first_column(tables("python.md")["Index"])) == calls | arguments - plain_enough


def test_each_field_of_what_is_returned_is_listed(tables):
    sections = tables("python.md")
    listed = {name: set(fields) for (name,), fields in sections["Smaller types"]}
    for name in ("Result", "Hit", "Summary"):
        listed[name] = {field.removesuffix("()") for field in _first_column(sections[name])}
    types = filter(dataclasses.is_dataclass, [Summary, *vars(results).values()])
    assert listed == {one.__name__: _public(one) for one in types}


def test_each_export_is_listed(tables):
    assert {"Index", *_first_column(tables("python.md")["Errors"])} == set(objrec_gpu.__all__)


def test_each_route_is_listed_with_its_fields(tables, tmp_path):
    Index.create(tmp_path, "histogram")
    app = create_app(Service(tmp_path, load_settings(["method=histogram"], config="serve")))
    schema = TestClient(app, "http://127.0.0.1").get("/openapi.json").json()

    def fields(operation):
        names = {one["name"] for one in operation.get("parameters", []) if one["in"] == "query"}
        for form in operation.get("requestBody", {}).get("content", {}).values():
            names |= schema["components"]["schemas"][form["schema"]["$ref"].rpartition("/")[2]]["properties"].keys()
        return names

    routes = {
        f"{verb.upper()} {path}": fields(operation)
        for path, operations in schema["paths"].items()
        for verb, operation in operations.items()
    }
    assert {call: set(names) for (call,), names, _ in tables("web.md")["API"]} == routes

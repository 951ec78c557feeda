"""Every `sh` and `python` block of the manual runs, page by page, and prints what the page shows."""

import argparse
import io
import json
import logging
import os
import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
import tomllib
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest
import uvicorn

from objrec_gpu.cli.arguments import parse
from objrec_gpu.cli.main import main
from objrec_gpu.engine.compose import load_settings

# The commands that are not run, by how they start. The last tests here check what can be checked of them.
NOT_RUN = {
    "installing": (r"python3 -m venv|(\.venv/bin/)?(pip install|pytest)", "it needs the network; .ci/run installs"),
    "scripts": (r"python scripts/", "they take up to hours, on data that is not distributed"),
    "cluster": (r"ray |objrec .* executor\.address=", "it needs other machines; tests/engine has two nodes on one"),
}
# What is run on a smaller scale than the page says.
SCALED_DOWN = {
    r"(?<=objrec eval rendered)": " dataset.objects=1",
    r"n_trials=\d+": "n_trials=2",
    r"n_jobs=\d+": "n_jobs=1",  # so, in this process
}
# What a page takes for granted, as Python that runs before it.
GIVEN = {
    "index-format.md": """
import h5py, pathlib, objrec_gpu
objrec_gpu.Index.create("shop.objrec", "mns").add(["catalogue", "photos", "shelves"])
(shard,) = pathlib.Path("shop.objrec/shards").glob("mns-*.h5")""",
}
# The shell finds no other program, so a command that is new to the manual fails here instead of being passed over.
PROGRAMS = ["cat", "cp", "curl", "cut", "grep", "head", "ls", "mkdir", "sort"]
SHELL = """set -euo pipefail
objrec() {
    printf '%s\\0' "$PWD" "${OBJREC_TOKEN-}" "$@" > "$DESK/call"
    echo >&"$BELL"; read -r code <&"$BELL"
    cat "$DESK/out"; cat "$DESK/err" >&2; return "$code"
}
.venv/bin/objrec() { objrec "$@"; }
curl() { command curl --fail-with-body -sS --connect-to "::127.0.0.1:$PORT" "$@"; }
"""


class Reader:
    """Types the blocks of one page. bash runs them, and hands `objrec` back to this process, which has torch loaded."""

    def __init__(self, desk, stack):
        self.desk, self.stack, self.names, self.environment = desk, stack, {}, {"PATH": str(desk), "DESK": str(desk)}
        for program in filter(None, map(shutil.which, PROGRAMS)):
            (desk / Path(program).name).symlink_to(program)

    def python(self, code):
        with redirect_stdout(io.StringIO()) as out:
            exec(code, self.names)
        return out.getvalue()

    def sh(self, code):
        for start, _reason in NOT_RUN.values():
            code = _commands(start).sub("true ", code)
        for pattern, smaller in SCALED_DOWN.items():
            code = re.sub(pattern, smaller, code)
        ours, theirs = socket.socketpair()
        with ours, (self.desk / "terminal").open("w+") as terminal:
            with theirs:
                shell = subprocess.Popen(
                    [shutil.which("bash"), "--norc", "-c", SHELL + code],
                    env=self.environment | {"BELL": str(theirs.fileno())},
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=terminal,
                    stderr=terminal,
                )
            while ours.recv(1):
                ours.sendall(b"%d\n" % self._objrec(*(self.desk / "call").read_text().split("\0")[:-1]))
            status = shell.wait()
        printed = (self.desk / "terminal").read_text()
        assert status == 0, f"{code}\n{printed}"
        return printed

    def _objrec(self, folder, token, *arguments):
        with (
            (self.desk / "out").open("w", newline="") as out,
            (self.desk / "err").open("w") as err,
            redirect_stdout(out),
            redirect_stderr(err),
            chdir(folder),
            patch.dict(os.environ, {"OBJREC_TOKEN": token} if token else {}),
        ):
            return self._serve(arguments) if arguments[0] == "serve" else main(arguments)

    def _serve(self, arguments):
        """On a free port, to which curl is led, until the page ends."""
        thread = threading.Thread(target=main, args=[[*arguments, "port=0"]])
        with patch.object(uvicorn.Server, "run", autospec=True, side_effect=uvicorn.Server.run) as run:
            thread.start()
            while thread.is_alive() and not (run.called and run.call_args.args[0].started):
                time.sleep(0.01)
        if not thread.is_alive():
            return 1
        server = run.call_args.args[0]
        self.environment["PORT"] = str(server.servers[0].sockets[0].getsockname()[1])
        self.stack.callback(thread.join)
        self.stack.callback(setattr, server, "should_exit", True)
        return 0


def _commands(start):
    return re.compile(rf"(?:^|(?<=&& ))(?:{start})[^&\n]*", re.MULTILINE)


def _blocks(tree):
    return [node for node in tree.walk() if node.type in ("fence", "code_block")]


def _code(block):
    return block.content.replace("\\\n", " ") if block.info == "sh" else block.content


def _fits(shown, printed):
    """Whether the lines shown are printed in that order, but for their numbers, their spacing and `...`."""
    position = 0
    for line in shown.splitlines():
        pieces = re.findall(r"\.\.\.|-?\d+(?:\.\d+)?|\s+|.", line.strip())
        # Whole numbers of one digit are counts and ranks, which the stand-ins reproduce.
        wild = {r"\.\.\.": ".*?", r"-?\d+\.\d+|-?\d\d+": r"-?[\d.]+", r"\s+": r"\s+"}
        pattern = "".join(
            next((loose for kind, loose in wild.items() if re.fullmatch(kind, piece)), re.escape(piece))
            for piece in pieces
        )
        if not (found := re.compile(pattern).search(printed, position)):
            return False
        position = found.end()
    return True


@pytest.fixture
def reader(stand_ins, tmp_path, monkeypatch):
    log = logging.getLogger("objrec_gpu")
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)
    for name in ("OBJREC_TOKEN", "RAY_ADDRESS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("objrec_gpu.evaluation.datasets.solids._IMAGES", 12)
    (tmp_path / "desk").mkdir()
    with ExitStack() as stack:
        yield Reader(tmp_path / "desk", stack)


def _stand_in_for_dinov2():
    """A folder with the hub's id, which is found before the hub is asked."""
    transformers = pytest.importorskip("transformers", reason="the extra 'embedding' is not installed")
    config = transformers.Dinov2Config(hidden_size=48, num_hidden_layers=3, num_attention_heads=2, image_size=56)
    transformers.Dinov2Model(config).save_pretrained("facebook/dinov2-small")
    Path("facebook/dinov2-small/preprocessor_config.json").write_text("{}")


def _stand_in_for_slurm(monkeypatch):
    submitit = pytest.importorskip("submitit", reason="the extra 'sweeps' is not installed")
    executor = submitit.AutoExecutor
    monkeypatch.setattr(submitit, "AutoExecutor", lambda cluster, **options: executor(cluster="debug", **options))


def test_the_blocks_run_and_print_what_is_shown(page, trees, reader, monkeypatch):
    blocks = _blocks(trees[page])
    commands = "\n".join(_code(block) for block in blocks if block.info == "sh")
    if re.search(r"method=\S*(deep|embedding)", commands):
        _stand_in_for_dinov2()
    if "submitit_slurm" in commands:
        _stand_in_for_slurm(monkeypatch)
    if "curl " in commands and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    reader.python(GIVEN.get(page.name, ""))
    printed = None
    for block in blocks:
        place = f"{page.name}:{block.map[0] + 1}"
        if block.info in ("sh", "python"):
            printed = getattr(reader, block.info)(_code(block))
        elif (before := block.previous_sibling) and before.type == "fence" and before.info in ("sh", "python"):
            assert _fits(block.content, printed), f"{place} shows\n{block.content}but the output is\n{printed}"
        elif block.info == "json":
            json.loads(block.content)
        else:
            is_prose = block.info in ("", "text", "yaml", "csv")
            assert is_prose and not re.search(r"^(\$ )?(objrec|pip|python) ", block.content, re.M), (
                f"{place} is not run"
            )


@pytest.mark.parametrize("command", ["objrec info absent.objrec", "objrec info absent.objrec | cat", "pip list"])
def test_a_command_that_fails_or_is_unknown_fails_its_page(reader, command):
    with pytest.raises(AssertionError):
        reader.sh(f"{command}\nobjrec --version")


@pytest.mark.parametrize("printed", ["tea 9.5 +1\nrice", "rice\ntea 9.5 +2", "tea high +2\nrice", "tea 9.5 +2"])
def test_other_output_does_not_fit(printed):
    assert _fits("tea 12.25 +2\nri...", "tea   9.5 +2\nrice") and not _fits("tea 12.25 +2\nri...", printed)


@pytest.fixture
def not_run(trees):
    """not_run(kind) has the words of each such command in the manual."""

    def not_run(kind):
        code = "\n".join(_code(block) for tree in trees.values() for block in _blocks(tree) if block.info == "sh")
        found = [shlex.split(match[0], comments=True) for match in _commands(NOT_RUN[kind][0]).finditer(code)]
        assert found
        return found

    return not_run


def test_installs_name_only_extras_that_exist(not_run, root):
    extras = tomllib.loads((root / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    named = {name for words in not_run("installing") for name in re.findall(r"[\[,](\w+)", " ".join(words))}
    assert named and named <= extras.keys()


def test_scripts_take_the_arguments_that_are_shown(not_run, root, monkeypatch):
    class Parsed(Exception):
        pass

    def stop_after_parsing(parser, parse_args=argparse.ArgumentParser.parse_args):
        assert set(getattr(parse_args(parser), "tables", [])) <= set(re.findall(r"\w+", parser.format_help()))
        raise Parsed

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", stop_after_parsing)
    monkeypatch.syspath_prepend(root / "scripts")
    for _python, script, *arguments in not_run("scripts"):
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        with patch.dict(os.environ), pytest.raises(Parsed):
            runpy.run_path(str(root / script), run_name="__main__")


def test_the_commands_for_a_cluster_are_valid_calls(not_run):
    ray = pytest.importorskip("ray.scripts.scripts", reason="the extra 'ray' is not installed")
    for program, command, *arguments in not_run("cluster"):
        if program == "ray":
            assert ray.cli.commands[command].make_context(command, arguments).params
        else:
            assert load_settings(parse(command, arguments, least=2).overrides).executor.address

"""Telling paths from Hydra overrides."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from hydra.core.override_parser.types import Quote, QuotedString

from objrec_gpu.cli.usage import COMMANDS
from objrec_gpu.core.errors import UsageError
from objrec_gpu.engine.compose import key_of

_OVERRIDE = re.compile(r"(\+\+?|~)?(hydra/[\w/]+|[A-Za-z_][\w.]*)=.*", re.DOTALL)
LITERAL_SETTINGS = (
    "report",
    "mask",
    "labels",
    "token",
    "cache_dir",
    "dataset.path",
    "dataset.faces",
    "method.network.model",
    "method.embedding.network.model",
    "hydra.run.dir",
    "hydra.sweep.dir",
)
# Settings that one command would otherwise accept and silently ignore.
_ONLY_FOR = {
    "box": ("query",),
    "mask": ("query",),
    "report": ("query", "demo"),
    "labels": ("index",),
    "prune": ("index",),
    "top": ("query", "demo", "serve"),
    "group": ("query", "demo", "serve"),
    "search": ("query", "serve"),
    "candidates": ("query", "serve"),
}
_SWEEPING = ("index", "query", "eval")


@dataclass
class Call:
    paths: list[str] = field(default_factory=list)
    overrides: list[str] = field(default_factory=list)
    sweep: bool = False


def parse(command: str, arguments: Sequence[str], least: int, most: int | None = None) -> Call:
    """Split the arguments of a command that takes from `least` to `most` paths. After `--`, all are paths."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    flags = {"-m", "--multirun"}
    call = Call(sweep=bool(flags & set(arguments[:end])))
    for argument in (argument for argument in arguments[:end] if argument not in flags):
        if _is_override(argument):
            call.overrides.append(_protect(argument, call.sweep))
        elif argument.startswith("-") and not os.path.lexists(argument):
            raise UsageError(f"{argument} is not an option. Settings are key=value: see objrec {command} --help.")
        else:
            call.paths.append(_expand_home(argument))
    call.paths += arguments[end + 1 :]

    if len(call.paths) < least or (most is not None and len(call.paths) > most) or "" in call.paths:
        raise UsageError(f"Expected: objrec {COMMANDS[command].call} [key=value...]")
    if call.sweep and command not in _SWEEPING:
        raise UsageError(f"-m works with {', '.join(_SWEEPING)}, not with {command}.")
    for key in map(key_of, call.overrides):
        if command not in _ONLY_FOR.get(key, (command,)):
            raise UsageError(f"{key}= is a setting of {' and '.join(_ONLY_FOR[key])}, not of {command}.")
    return call


def _is_override(argument: str) -> bool:
    is_new_index = argument.endswith(".objrec")  # the one path that need not exist yet
    return bool(_OVERRIDE.fullmatch(argument)) and not is_new_index and not os.path.lexists(argument)


def _protect(override: str, sweep: bool) -> str:
    """Quote a path or a token, which Hydra would refuse or read as a number, a list, null or an interpolation."""
    key, _, value = override.partition("=")
    is_for_hydra = re.fullmatch(r"'.*'|\".*\"", value) or (key.startswith("hydra.") and "${" in value)
    if key_of(override) not in LITERAL_SETTINGS or is_for_hydra:
        return override
    values = value.split(",") if sweep and not os.path.lexists(value) else [value]
    return f"{key}={','.join(quoted(_expand_home(one)) for one in values)}"


def quoted(text: str) -> str:
    return QuotedString(escaped(text), Quote.single).with_quotes()


def escaped(text: str) -> str:
    """So that OmegaConf sees no interpolation in it."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def _expand_home(path: str) -> str:
    return os.path.expanduser(path) if path.startswith("~/") and not os.path.lexists(path) else path

"""Text files with one path on each line."""

import os
from pathlib import Path

import webencodings

from objrec_gpu.core.errors import UsageError
from objrec_gpu.images.archives import is_file

_SUFFIXES = (".txt", ".lst")
_TRIED = 100  # lines, to tell what they are relative to


def is_path_list(path: str) -> bool:
    return path.lower().endswith(_SUFFIXES) and os.path.isfile(path)


def paths_in(path: str) -> list[str]:
    """Those of a list, which need not exist, or else the path itself."""
    return _read(path) if is_path_list(path) else [path]


def _read(path: str) -> list[str]:
    """Relative paths start at the list's folder, or else at the working directory."""
    try:
        text, _ = webencodings.decode(Path(path).read_bytes(), "utf-8", errors="surrogateescape")
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: this is not UTF-8 text.") from error
    if 3 * text.count("\0") > len(text):  # UTF-16 without its mark would fall apart into letters, "." and "/"
        raise UsageError(f"{path}: this is not UTF-8 text.")
    lines = [line for line in map(_path_in, text.replace("\r", "\n").replace("\0", "\n").split("\n")) if line]
    if not lines:
        raise UsageError(f"{path}: the list is empty. Write one path on each line.")
    relative = [line for line in lines if not os.path.isabs(line)]
    sample, folder = relative[:: len(relative) // _TRIED + 1], os.path.dirname(path)
    beside, here = ([line for line in sample if _exists(os.path.join(start, line))] for start in (folder, ""))
    for line in set(beside) & set(here):
        if os.path.realpath(os.path.join(folder, line)) != os.path.realpath(line):
            raise UsageError(f"{path}: {line} is both beside the list and in the working directory. Use full paths.")
    return lines if len(here) > len(beside) else [os.path.join(folder, line) for line in lines]


def _path_in(line: str) -> str:
    """Nothing for a comment. Windows puts quotes around a path that is copied."""
    line = line.strip()
    line = line[1:-1] if len(line) > 1 and line[0] == line[-1] == '"' else line
    return "" if line.startswith("# ") else os.path.expanduser(line) if line.startswith("~/") else line


def _exists(path: str) -> bool:
    return os.path.exists(path) or is_file(path)

"""Self-contained HTML pages."""

import base64
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from objrec_gpu.core.errors import UsageError
from objrec_gpu.core.results import Hit, Result, css_colour
from objrec_gpu.report.text import printable

MAX_HITS = 5000  # on one page; beyond that, browsers struggle
WITH_STAGES = 50  # queries. Stages are most of a page's bytes
_DOCTYPE = b"<!doctype html>"


class QueryReport:
    """Collects results as they stream past, and shows each query beside its hits."""

    def __init__(self, path: Path, title: str) -> None:
        """Refuses at once a path that could not be written later, or that holds something else."""
        if path.is_dir():
            raise UsageError(f"report={path} is a folder. Name a file, such as {path / 'report.html'}.")
        if path.is_file() and path.resolve().suffix.lower() not in (".html", ".htm"):
            with path.open("rb") as file:
                if file.read(len(_DOCTYPE)) not in (_DOCTYPE, b""):
                    raise UsageError(f"report={path} exists and is not a web page. Name another file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UsageError(f"report={path} cannot be written. Name a file in a folder of yours.")
        self.path, self._title = path, title
        self._shown: list[Result] = []
        self._counts, self._room = {"match": 0, "no match": 0, "unusable": 0}, MAX_HITS

    def collect(self, results: Iterable[Result]) -> Iterator[Result]:
        for result in results:
            self._counts["unusable" if result.error else "match" if result.match else "no match"] += 1
            if self._room > 0:
                hits = [*map(_brief, result.hits[: self._room])]
                if len(self._shown) < WITH_STAGES:
                    self._shown.append(replace(result, hits=result.hits[:1] + hits[1:]))
                else:
                    self._shown.append(replace(result, hits=hits, stages=[]))
                self._room -= max(1, len(result.hits))
            yield result

    def write(self) -> None:
        cut = self._room < 0 or len(self._shown) < sum(self._counts.values())
        shown = {"results": self._shown, "counts": self._counts, "cut": cut, "with_stages": WITH_STAGES}
        write_page(self.path, "query.html", title=self._title, **shown)


def _brief(hit: Hit) -> Hit:
    """Without the stages that a page shows of the best hit alone."""
    return replace(hit, stages=[stage for stage in hit.stages if stage.is_main])


def write_page(path: Path, template: str, **values: Any) -> None:
    # `pictures` numbers each distinct JPEG, so that one which many queries hit is stored once.
    _templates().get_template(template).stream(pictures={}, **values).dump(str(path), "utf-8")


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["finite"] = math.isfinite
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.filters["basename"] = os.path.basename
    templates.filters["css"] = css_colour
    templates.filters["points"] = lambda polygon: " ".join(f"{x:.1f},{y:.1f}" for x, y in polygon)
    return templates

"""`objrec demo`."""

import logging
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image

from objrec_gpu.cli.arguments import parse
from objrec_gpu.cli.index import update
from objrec_gpu.cli.jobs import Job, record_run
from objrec_gpu.cli.query import search
from objrec_gpu.engine.compose import hydra_settings, load_settings
from objrec_gpu.engine.sources import image_files

log = logging.getLogger(__name__)

_OBJECTS, _BOXES = 12, 9
_SIZE = (480, 640)
_STRANGERS = (2, 10)  # left out of the index, to show what "no match" looks like
_ANGLES = (25, -40, 15, -20, 55, -30)  # degrees, taken in turn


def main(arguments: Sequence[str]) -> None:
    call = parse("demo", arguments, least=0, most=0)
    overrides = ["top=3", *call.overrides]
    settings = load_settings(overrides)
    folder = Path(hydra_settings(overrides).run.dir)
    record_run(folder, settings, overrides)
    log.info("Rendering %d objects into %s: a front view to index, and a turned view to query.", _OBJECTS, folder)
    _render(folder)
    job = Job(replace(settings, report=settings.report or str(folder / "report.html")), sys.stdout, overrides)
    index, models, queries = folder / "demo.objrec", str(folder / "models"), str(folder / "queries")
    log.info("$ %s", shlex.join(["objrec", "index", str(index), models]))
    update(index, [models], replace(job, settings=replace(settings, format="table")))
    report = [] if settings.report else [f"report={job.settings.report}"]
    log.info("$ %s", shlex.join(["objrec", "query", str(index), queries, *overrides, *report]))
    search(index, image_files(queries), job)
    log.info("To query and sketch in a browser: %s", shlex.join(["objrec", "serve", str(index)]))


def _render(folder: Path) -> None:
    from objrec_gpu.evaluation.rendering import make_objects, render

    for part in ("models", "queries"):
        (folder / part).mkdir(exist_ok=True)
    for number, solid in enumerate(make_objects(_OBJECTS, boxes=_BOXES)):
        angle, name = _ANGLES[number % len(_ANGLES)], solid.name
        if number in _STRANGERS:
            name = f"not-indexed-{name}"
        else:
            Image.fromarray(render(solid, 0, _SIZE).pixels).save(folder / "models" / f"{name}.jpg", quality=92)
        Image.fromarray(render(solid, angle, _SIZE).pixels).save(
            folder / "queries" / f"{name}_{angle:+}.jpg", quality=92
        )

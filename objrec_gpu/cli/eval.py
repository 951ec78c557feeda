"""`objrec eval`."""

import json
import logging
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hydra.types import RunMode
from omegaconf import OmegaConf

from objrec_gpu.cli.arguments import LITERAL_SETTINGS, Call, parse, quoted
from objrec_gpu.cli.jobs import Job, Outcome, Work, record_run, require_success, run_one, sweep
from objrec_gpu.core.errors import UsageError
from objrec_gpu.engine.compose import flatten, hydra_settings, key_of, load_settings
from objrec_gpu.evaluation.settings import RENDERED_SETS, EvalSettings
from objrec_gpu.evaluation.tables import COLUMNS, describe_figures, objective_key
from objrec_gpu.images.find import require_existing
from objrec_gpu.report.text import aligned, printable, write_csv, write_jsonl

log = logging.getLogger(__name__)

_CONFIG = "eval"


def main(arguments: Sequence[str]) -> None:
    call = parse("eval", arguments, least=0)
    for path in call.paths:
        if path not in RENDERED_SETS:
            require_existing(path)
    parents = {str(Path(path).parent) for path in call.paths}
    sets = os.path.join(parents.pop(), "") if len(parents) == 1 else ""
    if len(call.paths) > 1:
        if _is_search(call):
            raise UsageError("Optuna takes one SET. Given several, it would search for the easiest.")
        call = Call([], [f"dataset.path={','.join(map(quoted, call.paths))}", *call.overrides], sweep=True)
    work = partial(_evaluate, call.paths[0] if call.paths else None)
    hydra = None if call.sweep else hydra_settings(call.overrides, _CONFIG)
    if hydra is None or hydra.mode is RunMode.MULTIRUN:  # an experiment may be a sweep by itself
        _sweep(call, work, sets)
    else:
        run_one(
            work,
            Job(load_settings(call.overrides, config=_CONFIG), sys.stdout, call.overrides, folder=Path(hydra.run.dir)),
        )


def _evaluate(path: str | None, job: Job) -> float:
    from objrec_gpu.evaluation.run import evaluate

    settings, folder = job.settings, job.folder
    assert isinstance(settings, EvalSettings) and folder
    settings = replace(settings, dataset=replace(settings.dataset, path=path or settings.dataset.path))
    findings = evaluate(settings, folder)
    _record(settings, job.overrides, folder)

    lines: list[dict[str, Any]] = [found.figures | job.tag for found in findings.values()]
    if settings.format == "jsonl":
        write_jsonl(lines, job.out)
    elif settings.format == "csv":
        write_csv(lines, [*COLUMNS, *job.tag], job.out)
    else:
        for line in lines:
            title = " ".join(
                [f"{line['method']} on {line['set']}: {line['kind']}", *(f"({tag})" for tag in job.tag.values())]
            )
            rows = aligned(describe_figures(line))
            print(printable(title), *(f"  {row}" for row in rows), "", sep="\n", file=job.out)
    if job.number is None:
        log.info("Report: %s", folder / "report.html")
    objective = objective_key(settings.objective, lines[0])
    value: float | None = next((line[objective] for line in lines if objective in line), None)
    if value is None:
        raise UsageError(f"objective={settings.objective} is not among the figures of this data set and experiment.")
    return value


def _record(settings: EvalSettings, overrides: list[str], folder: Path) -> None:
    """Write what it takes to repeat the run: every setting, spelled out, and the versions of the software."""
    from objrec_gpu.evaluation.fingerprints import versions

    record_run(folder, settings, overrides)
    chosen = {"method": settings.method.name, "experiment": settings.experiment.name}
    values = (chosen | flatten(settings)).items()
    spelled = [f"{key}={_spell(value)}" for key, value in values if _is_repeated(key, value)]
    command = shlex.join(["objrec", "eval", *spelled, "hydra.mode=RUN"])
    (folder / "run.json").write_text(
        json.dumps({"command": command, "cwd": os.getcwd(), "versions": versions()}, indent=1)
    )


def _is_repeated(key: str, value: Any) -> bool:
    if key in LITERAL_SETTINGS and value is None:  # null would be read as a path
        return False
    group = key.partition(".")[0]
    return group in ("method", "experiment", "dataset", "device", "kernels") and not key.endswith(".name")


def _spell(value: Any) -> str:
    is_plain = not isinstance(value, str) or (
        value.isidentifier() and value.isascii() and value.islower() and value != "null"
    )
    return (
        (value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))) if is_plain else quoted(value)
    )


def _is_search(call: Call) -> bool:
    return any(key_of(one) == "hydra/sweeper" and one.endswith("=optuna") for one in call.overrides)


def _sweep(call: Call, work: Work, sets: str) -> None:
    from objrec_gpu.evaluation.comparison import Finished, compare
    from objrec_gpu.evaluation.run import read_findings

    if _is_search(call) and "hydra.sweeper.direction" not in map(key_of, call.overrides):
        call.overrides.append("hydra.sweeper.direction=maximize")  # it minimises unless it is told
    folder, outcomes = sweep(call, work, None, _CONFIG)
    jobs = []
    for outcome in outcomes:
        findings = {} if outcome.error else read_findings(Path(outcome.folder))
        jobs.append(Finished(outcome.number, _values(outcome, sets), Path(outcome.folder), findings, outcome.error))
    if jobs:
        configs = (OmegaConf.load(job.folder / ".hydra" / "config.yaml") for job in jobs if not job.error)
        first = next(configs, EvalSettings)
        table = compare(jobs, first.objective, folder, first.plots)
        if table[1:]:
            print("", *aligned(table), "", sep="\n", file=sys.stderr)
        log.info("Report: %s", folder / "report.html")
    require_success(outcomes)


def _values(outcome: Outcome, sets: str) -> dict[str, str]:
    """A job's overrides by key, without the folder that all the data sets lie in."""
    values = {key_of(override): override.partition("=")[2].strip("'") for override in outcome.overrides}
    if "dataset.path" in values:
        values["dataset.path"] = values["dataset.path"].removeprefix(sets)
    return values

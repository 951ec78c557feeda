"""Running a command once, or once for each job of a Hydra sweep."""

import json
import logging
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TextIO

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from objrec_gpu.cli.arguments import Call, escaped, quoted
from objrec_gpu.cli.messages import log_to_stderr
from objrec_gpu.core.errors import ObjrecError
from objrec_gpu.engine.compose import (
    hydra_context,
    hydra_settings,
    key_of,
    load_settings,
    to_settings,
    with_default_method,
)
from objrec_gpu.engine.settings import Settings
from objrec_gpu.store.manifest import Manifest

log = logging.getLogger(__name__)

_OUTCOME, _OUTPUT = "objrec-job.json", "output.txt"


@dataclass(frozen=True)
class Job:
    settings: Settings
    out: TextIO  # for results
    overrides: list[str]
    number: int | None = None  # in a sweep
    folder: Path | None = None  # for its files

    @property
    def tag(self) -> dict[str, str]:
        """What tells this job's results from those of the others in its sweep."""
        return {} if self.number is None else {"overrides": " ".join(self.overrides)}


@dataclass(frozen=True)
class Outcome:
    number: int
    overrides: list[str]
    folder: str
    error: str | None


Work = Callable[[Job], Any]


def run_jobs(call: Call, work: Work, manifest: Manifest | None) -> None:
    if call.sweep:
        require_success(sweep(call, work, manifest)[1])
    else:
        run_one(work, Job(load_settings(call.overrides, manifest), sys.stdout, call.overrides))


def run_one(work: Work, job: Job) -> Any:
    """Results go to `job.out` alone. Whatever a library prints, as Ray does, is a message."""
    with redirect_stdout(sys.stderr):
        return work(job)


def sweep(call: Call, work: Work, manifest: Manifest | None, config: str = "config") -> tuple[Path, list[Outcome]]:
    """Run every job through Hydra's sweeper and launcher; then print their results, in order.

    Jobs report through files in their folders, since a launcher may run them in other processes.
    """
    overrides = with_default_method(call.overrides, manifest)
    placed = [override for override in overrides if key_of(override) == "hydra.sweep.dir"]
    folder = Path(hydra_settings(placed, config).sweep.dir).absolute()
    for stale in folder.glob(f"**/{_OUTCOME}"):
        stale.unlink()
    overrides.append(f"hydra.sweep.dir={quoted(str(folder))}")
    # Hydra first checks the fixed overrides against the default method. The first of those swept stands in for it.
    swept = (re.fullmatch(r"(method=\w+),[\w,]+", override) for override in overrides)
    overrides[:0] = [found[1] for found in swept if found]
    try:
        with hydra_context():
            runner = GlobalHydra.instance().hydra
            assert runner is not None
            runner.multirun(config, partial(_run_job, work, manifest), overrides)
    except ValueError:  # Optuna's, when it has no best job to name. Their own errors say more.
        if not (outcomes := _outcomes(folder)) or not all(outcome.error for outcome in outcomes):
            raise
    outcomes = _outcomes(folder)
    _print_outputs(outcomes)
    return folder, outcomes


def record_run(folder: Path, settings: Settings, overrides: list[str]) -> None:
    """Save the resolved config where Hydra would."""
    (folder / ".hydra").mkdir(parents=True, exist_ok=True)
    literal = asdict(
        settings, dict_factory=lambda items: {key: escaped(one) if isinstance(one, str) else one for key, one in items}
    )
    OmegaConf.save(literal, folder / ".hydra" / "config.yaml")
    OmegaConf.save(OmegaConf.create(overrides), folder / ".hydra" / "overrides.yaml")


def require_success(outcomes: list[Outcome]) -> None:
    failed = [outcome for outcome in outcomes if outcome.error]
    for outcome in failed:
        log.error("Job %d (%s): %s", outcome.number, " ".join(outcome.overrides), outcome.error)
    if failed:
        raise ObjrecError(f"{len(failed)} of {len(outcomes)} jobs failed.")


def _run_job(work: Work, manifest: Manifest | None, config: DictConfig) -> Any:
    log_to_stderr()  # a launcher's new process has not done so
    state = HydraConfig.get()
    number, overrides, folder = int(state.job.num), list(state.overrides.task), Path(state.runtime.output_dir)
    log.info("Job %d: %s", number, " ".join(overrides))
    value = error = None
    try:
        # Paths were typed for the folder of the call, whatever hydra.job.chdir says.
        with chdir(state.runtime.cwd), _open_output(folder, "w") as out:
            value = run_one(work, Job(to_settings(config, overrides, manifest), out, overrides, number, folder))
    except Exception as failure:  # the other jobs go on
        (folder / "traceback.txt").write_text(traceback.format_exc(), errors="backslashreplace")
        error = str(failure) if isinstance(failure, ObjrecError | OSError) else f"{failure!r}; see {folder}"
    (folder / _OUTCOME).write_text(json.dumps(asdict(Outcome(number, overrides, str(folder), error))))
    return value


def _outcomes(folder: Path) -> list[Outcome]:
    outcomes = [Outcome(**json.loads(path.read_text())) for path in folder.glob(f"**/{_OUTCOME}")]
    return sorted(outcomes, key=lambda outcome: outcome.number)


def _print_outputs(outcomes: list[Outcome]) -> None:
    header = None
    for outcome in outcomes:
        with _open_output(Path(outcome.folder), "r") as lines:
            first = lines.readline()
            is_csv_header = first.endswith(",overrides\r\n")
            if first != header:
                sys.stdout.write(first)
            header = first if is_csv_header else header
            sys.stdout.writelines(lines)


def _open_output(folder: Path, mode: Literal["r", "w"]) -> TextIO:
    return (folder / _OUTPUT).open(mode, encoding="utf-8", errors="surrogateescape", newline="")

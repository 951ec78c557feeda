"""One evaluation, from its settings to the files in its folder."""

import json
import logging
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from objrec_gpu.core.errors import ImageError, UsageError
from objrec_gpu.engine.pipeline import Pipeline
from objrec_gpu.engine.routing import goes_to_shapes, shape_settings
from objrec_gpu.evaluation.datasets.dataset import KINDS, Dataset
from objrec_gpu.evaluation.datasets.loading import load_dataset, select
from objrec_gpu.evaluation.features import extracted
from objrec_gpu.evaluation.figures import Findings, summarise, warnings_of
from objrec_gpu.evaluation.fingerprints import digest, file_stamps, versions
from objrec_gpu.evaluation.settings import EvalSettings
from objrec_gpu.evaluation.tables import remove_tables
from objrec_gpu.evaluation.trials import Examiner, Trial
from objrec_gpu.images.decode import load

log = logging.getLogger(__name__)

_METRICS = "metrics.json"
_NO_EFFECT = ("format", "objective", "plots", "cache", "cache_dir", "wait", "executor")  # on the cached files of a run
_NAMED = 5  # labels in a warning


def evaluate(settings: EvalSettings, folder: Path) -> dict[str, Findings]:
    """Write the run's files and return its findings by kind of query. An identical finished run is copied."""
    with _cache_folder(settings) as cache:
        dataset = select(load_dataset(settings.dataset, cache), settings.experiment)
        if dataset.note:
            log.info("%s", dataset.note)
        samples = [*dataset.stored, *dataset.queries]
        config = {key: value for key, value in asdict(settings).items() if key not in _NO_EFFECT}
        finished = cache / "jobs" / digest(versions(), config, samples, file_stamps(one.path for one in samples))
        if finished.exists():
            log.info("Reusing the results of an earlier run with the same config, data and code.")
            _warn(warnings_of(read_findings(finished).values()))
        else:
            finished.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=finished.parent) as scratch:
                (results := Path(scratch, "results")).mkdir()
                _run(dataset, settings, cache, results)
                with suppress(OSError):  # a parallel job with the same config was quicker
                    results.rename(finished)
        remove_tables(folder)
        shutil.copytree(finished, folder, dirs_exist_ok=True)
    findings = read_findings(folder)
    if settings.plots != "png":  # outside the cache, so that asking for them afterwards repeats no search
        from objrec_gpu.evaluation.plots import Plots

        Plots(folder, [settings.plots]).of_run(findings)
    return findings


def read_findings(folder: Path) -> dict[str, Findings]:
    return {kind: Findings(**found) for kind, found in json.loads((folder / _METRICS).read_text()).items()}


def _run(dataset: Dataset, settings: EvalSettings, cache: Path, folder: Path) -> None:
    from objrec_gpu.evaluation.outputs import write_outputs  # matplotlib is slow to load, and a reused run needs none

    stored = extracted(dataset.stored, settings, cache)
    labels = Counter(sample.label for sample in dataset.stored if sample.path not in stored.skipped)
    warnings = [f"{path} is left out of the index: {reason}." for path, reason in stored.skipped.items()]
    if absent := sorted({sample.label for sample in dataset.queries} - labels.keys() - dataset.withheld):
        others = f" and {len(absent) - _NAMED:,} more" if len(absent) > _NAMED else ""
        warnings.append(f"Queries of {', '.join(absent[:_NAMED])}{others} have no stored image. They count as misses.")
    _warn(warnings)
    asked = extracted(dataset.queries, replace(settings, method=settings.method.for_queries()), cache)
    examiner = Examiner(dataset, stored.images, settings.workers)
    trials, search_seconds = examiner.run(asked.images, asked.skipped)
    examiners = dict.fromkeys((sample.path for sample in dataset.queries), examiner)
    pipeline = asked.images.pipeline
    if settings.method.sketch_method() and (drawn := [one.sample for one in trials if _is_sketch(one, pipeline)]):
        _, by_shape = shape_settings(settings, None)
        examiner = Examiner(
            replace(dataset, queries=drawn), extracted(dataset.stored, by_shape, cache).images, settings.workers
        )
        again = {one.sample[:3]: one for one in examiner.run(extracted(drawn, by_shape, cache).images, {})[0]}
        trials = [again.get(trial.sample[:3], trial) for trial in trials]
        examiners |= dict.fromkeys((sample.path for sample in drawn), examiner)

    findings = {}
    for kind in KINDS:
        found = summarise([trial for trial in trials if trial.sample.role == kind], labels, dataset.withheld)
        if found.figures["queries"]:
            about: dict[str, Any] = {"set": dataset.name, "method": settings.method.name, "kind": kind}
            about |= {"experiment": settings.experiment.name, "stored": labels.total()}
            times = {"index_ms": stored.seconds, "extract_ms": asked.seconds, "search_ms": search_seconds}
            found.figures = about | found.figures | {name: round(1000 * value, 3) for name, value in times.items()}
            found.figures |= {"note": dataset.note} if dataset.note else {}
            found.warnings = warnings
            findings[kind] = found
    if not findings:
        raise UsageError("Every query is of a withheld object. Choose another experiment.seed.")
    (folder / _METRICS).write_text(json.dumps({kind: vars(found) for kind, found in findings.items()}, indent=1))
    write_outputs(folder, dataset, findings, trials, examiners)


def _is_sketch(trial: Trial, pipeline: Pipeline) -> bool:
    """Whether a search would hand the query on to the method for shapes."""
    try:
        picture = load(trial.sample.path, pipeline.side)
    except ImageError:
        return False
    is_match = trial.is_match or (trial.left_out is not None and not trial.error)  # it has found itself
    return goes_to_shapes(picture, is_match, pipeline.settings.method)


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        log.warning("%s", warning)


@contextmanager
def _cache_folder(settings: EvalSettings) -> Iterator[Path]:
    if settings.cache:
        cache = Path(settings.cache_dir).absolute()
        (cache / ".hydra").mkdir(parents=True, exist_ok=True)  # the mark by which indexing passes over a run's folder
        yield cache
    else:
        with tempfile.TemporaryDirectory(prefix="objrec-") as scratch:
            yield Path(scratch)

"""The files of one evaluation."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from objrec_gpu.evaluation.datasets.dataset import Dataset
from objrec_gpu.evaluation.examples import examples_of
from objrec_gpu.evaluation.figures import Findings, warnings_of
from objrec_gpu.evaluation.plots import Plots
from objrec_gpu.evaluation.tables import Row, describe_figures, run_title, save_csv
from objrec_gpu.evaluation.trials import Examiner, Trial
from objrec_gpu.report.html import write_page


def write_outputs(
    folder: Path,
    dataset: Dataset,
    findings: Mapping[str, Findings],
    trials: Sequence[Trial],
    examiners: Mapping[str, Examiner],
) -> None:
    figures = [found.figures for found in findings.values()]
    save_csv(folder / "metrics.csv", figures)
    save_csv(folder / "queries.csv", [_row(trial, dataset) for trial in trials])
    plots, sections = Plots(folder, ["png"]), []
    plots.of_run(findings)
    for kind, found in findings.items():
        for name, rows in found.tables.items():
            save_csv(folder / f"{kind}_{name}.csv", rows)
        examples = examples_of([trial for trial in trials if trial.sample.role == kind], found, dataset, examiners)
        described = describe_figures(found.figures)
        sections.append({"kind": kind, "figures": described, "tables": found.tables, "examples": examples})
    write_page(
        folder / "report.html",
        "evaluation.html",
        title=run_title(figures),
        note=dataset.note,
        warnings=warnings_of(findings.values()),
        sections=sections,
        plots=plots.pictures,
    )


def _row(trial: Trial, dataset: Dataset) -> Row:
    sample, best = trial.sample, trial.best
    row = {"query": sample.path, "kind": sample.role, "label": sample.label, "angle": sample.angle}
    row |= {"lighting": sample.lighting, "withheld": sample.label in dataset.withheld}
    for suffix, placing in (("", trial.placing), ("_left_out", trial.left_out)):
        if placing:
            row[f"rank{suffix}"] = int(placing.rank) if math.isfinite(placing.rank) else None
            row[f"average_precision{suffix}"] = round(placing.average_precision, 6)
    if best:
        row |= {"best": best.path, "best_label": best.label, "score": round(best.score, 6)}
        row["confidence"] = round(trial.confidence, 6)
    if trial.coverage:
        row |= {name: round(value, 4) for name, value in trial.coverage._asdict().items()}
    return row | {"error": trial.error}

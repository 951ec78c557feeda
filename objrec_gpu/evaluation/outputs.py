"""The tables, plots and report of one evaluation."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from objrec_gpu.core.errors import ImageError
from objrec_gpu.core.results import Evidence, Hit, Polygon, Result
from objrec_gpu.evaluation.datasets.dataset import Dataset
from objrec_gpu.evaluation.figures import Findings, warnings_of
from objrec_gpu.evaluation.plots import CHARTS, MOST_CURVES, Plots
from objrec_gpu.evaluation.settings import EvalSettings
from objrec_gpu.evaluation.tables import Row, describe_figures, save_csv
from objrec_gpu.evaluation.trials import Examiner, Trial
from objrec_gpu.images.decode import load
from objrec_gpu.report.html import write_page

_CONFUSIONS, _FAILURES, _MISPLACED = 6, 12, 4  # drawn in the report
_PREVIEW_SIDE = 320


@dataclass(frozen=True)
class Example:
    result: Result
    remark: str
    truth: Polygon | None


def write_outputs(
    folder: Path,
    settings: EvalSettings,
    dataset: Dataset,
    findings: Mapping[str, Findings],
    trials: Sequence[Trial],
    examiners: Mapping[str, Examiner],
) -> None:
    title = f"{settings.method.name} on {dataset.name}"
    title += "" if settings.experiment.name == "recognition" else f", {settings.experiment.name}"
    save_csv(folder / "metrics.csv", [found.figures for found in findings.values()])
    save_csv(folder / "queries.csv", [_row(trial, dataset) for trial in trials])
    plots, sections = Plots(folder, settings.plots), []
    for kind, found in findings.items():
        for name, rows in found.tables.items():
            save_csv(folder / f"{kind}_{name}.csv", rows)
        _plot(plots, kind, f"{title}: {kind}", found)
        of_kind = [trial for trial in trials if trial.sample.role == kind]
        examples = {
            heading: [_example(trial, remark, examiners[trial.sample.path]) for trial, remark in chosen]
            for heading, chosen in _choose_examples(of_kind, found, dataset).items()
        }
        figures = describe_figures(found.figures)
        sections.append({"kind": kind, "figures": figures, "tables": found.tables, "examples": examples})
    write_page(
        folder / "report.html",
        "evaluation.html",
        title=title,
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


def _plot(plots: Plots, kind: str, title: str, found: Findings) -> None:
    for name, chart in CHARTS.items():
        if name in found.tables:
            plots.curves(f"{kind}_{name}", title, chart, {"": found.tables[name]})
    by_label = defaultdict(list)
    for row in found.tables.get("precision_recall_by_label", []):
        by_label[row["label"]].append(row)
    if len(by_label) > 1:
        worst_first = dict(sorted(by_label.items(), key=lambda item: sum(row["precision"] for row in item[1])))
        title += f", the {MOST_CURVES} worst labels" if len(by_label) > MOST_CURVES else ", by label"
        plots.curves(f"{kind}_precision_recall_by_label", title, CHARTS["precision_recall"], worst_first)


def _choose_examples(trials: Sequence[Trial], found: Findings, dataset: Dataset) -> dict[str, list[tuple[Trial, str]]]:
    """Pick the trials worth looking at, each with what is wrong with it."""
    known = [trial for trial in trials if trial.sample.label not in dataset.withheld]
    wrong = [trial for trial in known if not trial.error and not trial.is_right]
    wrong.sort(key=lambda trial: -(trial.left_out or trial.placing).rank)
    confused = []
    for row in found.tables["confusions"][:_CONFUSIONS]:
        pair = [
            one for one in wrong if one.best and (one.sample.label, one.best.label) == (row["label"], row["taken_for"])
        ]
        remark = f"{row['label']} taken for {row['taken_for']}, {row['queries']} {'times' if len(pair) > 1 else 'time'}"
        confused.append((max(pair, key=lambda trial: trial.confidence), remark))
    accepted = [trial for trial in trials if trial.sample.label in dataset.withheld and trial.confidence >= 0.5]
    located = [(trial.coverage.overlap, trial) for trial in known if trial.coverage and trial.is_right]
    located.sort(key=lambda item: item[0])
    chosen = {
        "Most confused pairs": confused,
        "Worst failures": [(trial, _verdict(trial)) for trial in _one_of_each_label(wrong)[:_FAILURES]],
        "Surest false accepts": [
            (trial, f"{trial.sample.label} is withheld")
            for trial in _one_of_each_label(sorted(accepted, key=lambda trial: -trial.confidence))[:_CONFUSIONS]
        ],
        "Worst located": [
            (trial, f"overlap {overlap:.0%} with the truth, in blue") for overlap, trial in located[:_MISPLACED]
        ],
        "Unusable": [(trial, str(trial.error)) for trial in trials if trial.error][:_MISPLACED],
    }
    return {heading: examples for heading, examples in chosen.items() if examples}


def _one_of_each_label(trials: Sequence[Trial]) -> list[Trial]:
    first: dict[str, Trial] = {}
    for trial in trials:
        first.setdefault(trial.sample.label, trial)
    return list(first.values())


def _verdict(trial: Trial) -> str:
    rank = (trial.left_out or trial.placing).rank
    return f"{trial.sample.label} " + (f"came at rank {rank:.0f}" if math.isfinite(rank) else "was not found")


def _example(trial: Trial, remark: str, examiner: Examiner) -> Example:
    """Query again, for the evidence: with the best hit, and the best image of the right object."""
    path, pipeline = trial.sample.path, examiner.stored.pipeline.asking
    try:
        picture = load(path, pipeline.side)
    except ImageError:
        return Example(Result(path), remark, None)
    features = pipeline.query_features([picture])
    (query,) = pipeline.method.queries(features)
    answers = dict.fromkeys(answer for answer in (trial.best, trial.own) if answer)
    hits = []
    if answers:
        scored = examiner.stored.rank(query)
        hits = [examiner.hit(query, answer, scored, explain=True) for answer in answers]
    if not trial.own and not trial.error and (missed := examiner.another_of_its_label(trial.sample)):
        evidence, preview = Evidence("stored, but not returned", []), load(missed, pipeline.side).preview(_PREVIEW_SIDE)
        hits.append(Hit(missed, trial.sample.label, -math.inf, False, 0.0, [], evidence, preview))
    result = Result(path, hits, preview=picture.preview(_PREVIEW_SIDE), stages=pipeline.method.stages(features))
    return Example(result, remark, trial.sample.polygon)

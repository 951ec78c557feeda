"""Figures in words and in columns."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from objrec_gpu.evaluation.datasets.dataset import KINDS
from objrec_gpu.report.text import write_csv

Row = dict[str, Any]

PLOT_FORMATS = ("png", "pdf", "svg")
_TABLES = ("angles", "precision_recall", "precision_recall_by_label", "open_set", "localisation", "ranks", "confusions")

_RATES = {"rank1": "rank 1", "top3": "ranks 1-3", "map": "mean average precision"}
_ANGLES = {
    "all_angles": "all angles",
    "within_60": "within ±60°",
    "within_20": "within ±20°",
    "beyond_60": "beyond ±60°",
}
# The figures for which more is better, so that a sweep can be ranked by them.
OBJECTIVES = {
    **_RATES,
    **{f"{rate}_left_out": f"{title}, query left out" for rate, title in _RATES.items()},
    "hits_in_top4": "hits among the first 4",
    **{f"{rate}_{key}": f"{_RATES[rate]}, {span}" for rate in ("rank1", "top3") for key, span in _ANGLES.items()},
    "precision_at_10": "precision at 10% recall",
    "precision_at_10_left_out": "precision at 10% recall, query left out",
    "overlap": "localisation: overlap",
    "overlap_precision": "localisation: precision",
    "overlap_recall": "localisation: recall",
    "located": "localisation: overlap of half or more",
    "true_accepts_at_1": "true accepts at 1% false accepts",
    "true_accepts_at_5": "true accepts at 5% false accepts",
    "open_set_area": "area under true against false accepts",
    "true_accepts": "a match, and right",
}
_TITLES = OBJECTIVES | {
    "wrong_accepts": "a match, and wrong",
    "false_accepts": "a match, for an object that is not stored",
    "index_ms": "indexing, for each image",
    "extract_ms": "extraction, for each query",
    "search_ms": "ranking all images, for each query",
}
_ALSO_COUNTED = {"unusable": "of them unusable", "strangers": "queries of objects that are not stored"}
COLUMNS = [
    *["set", "method", "kind", "experiment", "stored", "queries", *_ALSO_COUNTED],
    *(f"{rate}{end}" for rate in _RATES for end in ("", "_low", "_high")),
    *(key for key in _TITLES if key not in _RATES),
    *(f"{rate}_left_out{end}" for rate in _RATES for end in ("_low", "_high")),
    "note",
]


def left_out_key(rate: str, figures: Row) -> str:
    """The key of a rate without the query's own image. A stored query finds itself, whatever the method is worth."""
    return f"{rate}_left_out" if f"{rate}_left_out" in figures else rate


def objective_key(named: str | None, figures: Row) -> str:
    return named or left_out_key("rank1", figures)


def run_title(runs: Sequence[Row]) -> str:
    """What the runs with these figures have in common, such as "mns on coil, open_set"."""
    method, dataset, experiment = (
        runs[0][key] if all(run[key] == runs[0][key] for run in runs) else None
        for key in ("method", "set", "experiment")
    )
    title = " on ".join(filter(None, [method, dataset]))
    return ", ".join(filter(None, [title, None if experiment == "recognition" else experiment])) or "all jobs"


def axis_title(key: str) -> str:
    return _TITLES[key] + " (%)" * (key != "hits_in_top4")


def describe_figures(figures: Row) -> list[list[str]]:
    """Rows of a title, a value and, where there is one, its 95% interval."""
    counts = [f"{figures['queries']:,} against {figures['stored']:,} stored images"]
    counts += [f"{figures[key]:,} {text}" for key, text in _ALSO_COUNTED.items() if figures.get(key)]
    rows = [["queries", "", ", ".join(counts)]]
    for key, title in _TITLES.items():
        if key in figures:
            template = "{:.2f} ms" if key.endswith("_ms") else "{:.2f}" if key == "hits_in_top4" else "{:.1f}%"
            span = f"{figures[f'{key}_low']:.1f} to {figures[f'{key}_high']:.1f}" if f"{key}_low" in figures else ""
            rows.append([title, template.format(figures[key]), span and f"95% interval {span}"])
    return rows


def remove_tables(folder: Path, more: Sequence[str] = ()) -> None:
    """Those of an earlier run in the folder, and their plots. They would pass for the next run's if it has none."""
    for kind, table, suffix in product(KINDS, [*_TABLES, *more], ["csv", *PLOT_FORMATS]):
        (folder / f"{kind}_{table}.{suffix}").unlink(missing_ok=True)


def save_csv(path: Path, rows: Sequence[Row]) -> None:
    if rows:
        with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as out:
            write_csv(rows, list({column: None for row in rows for column in row}), out)

"""The jobs of a sweep side by side: one ranked table, and plots."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from objrec_gpu.evaluation.figures import Findings, warnings_of
from objrec_gpu.evaluation.plots import CHARTS, MOST_BARS, MOST_CURVES, Plots
from objrec_gpu.evaluation.tables import Row, left_out_key, objective_key, remove_tables, run_title, save_csv
from objrec_gpu.report.html import write_page

_SET = "dataset.path"
_DRAWN_NUMBER = re.compile(r"-?\d+\.\d{9,}(e-\d+)?")  # by a search, or by a range with its rounding error


class Finished(NamedTuple):
    number: int
    overrides: dict[str, str]
    folder: Path
    findings: Mapping[str, Findings]  # none, if it failed
    error: str | None

    def values(self, keys: Sequence[str]) -> dict[str, str]:
        return {key: self.overrides.get(key, "") for key in keys}

    def name(self, keys: Sequence[str]) -> str:
        return " ".join(
            value if key == _SET else f"{key.removeprefix('method.')}={_short(value)}"
            for key, value in self.values(keys).items()
        )


def compare(jobs: Sequence[Finished], objective: str | None, folder: Path, plot_format: str) -> list[list[str]]:
    """Write the sweep's files, and return its table: a header, then for each kind of query the jobs, best first."""
    varied = [key for key in dict.fromkeys(key for job in jobs for key in job.overrides) if _variety(jobs, key) > 1]
    (folder / ".hydra").mkdir(exist_ok=True)  # so that indexing passes over the plots. Optuna leaves no such mark
    remove_tables(folder, ["ranking", *varied])
    everything = [found for job in jobs for found in job.findings.values()]
    shown = _columns(objective, {key: value for found in everything for key, value in found.figures.items()})
    table, records, links = [["#", "job", "kind", *varied, *shown]], [], []
    plots = Plots(folder, {"png", plot_format})
    for kind in dict.fromkeys(kind for job in jobs for kind in job.findings):
        ranked = _ranked([job for job in jobs if kind in job.findings], kind, objective)
        for place, job in ranked:
            figures, settings = job.findings[kind].figures, job.values(varied)
            records.append({"place": place, "job": job.number} | settings | figures)
            cells = [f"{figures[name]:.2f}" if name in figures else "" for name in shown]
            table.append([str(place), str(job.number), kind, *map(_short, settings.values()), *cells])
            links.append(Path(os.path.relpath(job.folder / "report.html", folder)).as_posix())
        best_first = [job for _, job in sorted(ranked, key=lambda pair: pair[0])]
        _SideBySide(plots, folder, kind, best_first, varied, objective).write([job for _, job in ranked])
    failures = [{"job": job.number} | job.values(varied) | {"error": job.error} for job in jobs if job.error]
    save_csv(folder / "sweep.csv", [*records, *failures])
    write_page(
        folder / "report.html",
        "sweep.html",
        title=f"Sweep over {', '.join(varied) or 'nothing'}",
        note=next((record["note"] for record in records if "note" in record), None),
        warnings=warnings_of(everything),
        table=table,
        links=links,
        failures=failures,
        plots=plots.pictures,
    )
    return table


def _variety(jobs: Sequence[Finished], key: str) -> int:
    return len({job.overrides.get(key) for job in jobs})


def _short(value: str) -> str:
    return f"{float(value):.4g}" if _DRAWN_NUMBER.fullmatch(value) else value


def _columns(objective: str | None, figures: Row) -> list[str]:
    rates = [objective_key(objective, figures), "rank1", "top3", "map"]
    left_out = [left_out_key(rate, figures) for rate in rates]
    return list(dict.fromkeys([rates[0], *left_out, *rates, "extract_ms", "search_ms"]))


def _ranked(jobs: Sequence[Finished], kind: str, objective: str | None) -> list[tuple[int, Finished]]:
    """Each job with its place among those of its data set, since an easier set makes no job better."""

    def merit(job: Finished) -> tuple[float, float]:
        figures = job.findings[kind].figures
        return figures.get(objective_key(objective, figures), -math.inf), figures[left_out_key("map", figures)]

    sets = _grouped(jobs, [_SET]).values()
    return [pair for rivals in sets for pair in enumerate(sorted(rivals, key=merit, reverse=True), start=1)]


def _grouped(jobs: Sequence[Finished], keys: Sequence[str]) -> dict[str, list[Finished]]:
    """By what they have for the keys, in the order of the sweep."""
    groups = defaultdict(list)
    for job in sorted(jobs, key=lambda job: job.number):
        groups[job.name(keys)].append(job)
    return groups


class _SideBySide:
    """The plots for one kind of query, each with the table that it shows."""

    def __init__(
        self, plots: Plots, folder: Path, kind: str, jobs: list[Finished], varied: list[str], objective: str | None
    ) -> None:
        self._plots, self._folder, self._kind, self._best_first, self._varied = plots, folder, kind, jobs, varied
        figures = [job.findings[kind].figures for job in jobs]
        objective = objective_key(objective, figures[0])
        self._objective = objective if all(objective in one for one in figures) else "rank1"
        self._title = f"{run_title(figures)}: {kind}"

    def write(self, in_table: Sequence[Finished]) -> None:
        names = dict[int, str]()  # by the job's number, in the order of the sweep
        for name, same in _grouped(in_table, self._varied).items():
            names |= {job.number: name if name and len(same) == 1 else f"{name} (job {job.number})" for job in same}
        title, shown = self._best([names[job.number] for job in self._best_first], MOST_BARS)
        figures = {names[job.number]: job.findings[self._kind].figures for job in in_table}
        self._plots.ranking(f"{self._kind}_ranking", title, self._objective, _only(figures, shown))
        for key in self._varied:
            self._against(key)
        for table, chart in CHARTS.items():
            best_first = {names[job.number]: job.findings[self._kind].tables.get(table) for job in self._best_first}
            if series := {name: rows for name in names.values() if (rows := best_first[name])}:
                title, shown = self._best([name for name in best_first if name in series], MOST_CURVES)
                self._plots.curves(f"{self._kind}_{table}", title, chart, _only(series, shown))
                self._save_table(table, chart.x, chart.curves, series)

    def _against(self, key: str) -> None:
        """The objective against one setting, with a series for each value of the others."""
        jobs, others = self._best_first, [other for other in self._varied if other != key]
        steps: dict[int, Any] = {job.number: job.overrides.get(key, "") for job in jobs}
        with suppress(ValueError):
            numbers = {number: float(step) for number, step in steps.items()}
            steps = numbers if all(map(math.isfinite, numbers.values())) else steps
        are_names = isinstance(steps[jobs[0].number], str)
        if are_names and not others:
            return  # the ranking shows just that
        # A search draws a new value for nearly every job, which would make each a series.
        apart = [other for other in others if 2 * _variety(jobs, other) <= len(jobs) + 1]
        series = {
            name: [(steps[job.number], job.findings[self._kind].figures) for job in group]
            for name, group in _grouped(jobs, apart).items()
        }
        for points in () if are_names else series.values():
            points.sort(key=lambda point: point[0])
        title, shown = self._best([job.name(apart) for job in jobs], MOST_CURVES)
        is_grid = apart == others
        self._plots.against_setting(f"{self._kind}_{key}", title, self._objective, key, _only(series, shown), is_grid)
        if is_grid:
            rows = {name: [figures | {key: step} for step, figures in points] for name, points in series.items()}
            self._save_table(key, key, [self._objective], rows)

    def _best(self, best_first: Sequence[str], most: int) -> tuple[str, set[str]]:
        """As many as a plot can show, and a title that says if some are left out."""
        names = dict.fromkeys(best_first)
        return self._title + f", the best {most} of {len(names)}" * (len(names) > most), set(islice(names, most))

    def _save_table(self, table: str, x: str, curves: Collection[str], series: Mapping[str, Sequence[Row]]) -> None:
        """A row for each x, and a column for each curve of each series. Where a curve rises upright, its top counts."""
        columns = {
            f"{curve}: {name.strip()}" if name else curve: {row[x]: row[curve] for row in rows}
            for curve in curves
            for name, rows in series.items()
            if curve in rows[0]
        }
        steps = list(dict.fromkeys(step for column in columns.values() for step in column))
        rows = [
            {x: step} | {name: column.get(step) for name, column in columns.items()}
            for step in (steps if isinstance(steps[0], str) else sorted(steps))
        ]
        save_csv(self._folder / f"{self._kind}_{table}.csv", rows)


def _only(named: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in named.items() if name in names}

"""The jobs of a sweep side by side: one ranked table, and plots."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from objrec_gpu.evaluation.figures import Findings, warnings_of
from objrec_gpu.evaluation.plots import CHARTS, Chart, Plots
from objrec_gpu.evaluation.tables import Row, left_out_key, objective_key, save_csv
from objrec_gpu.report.html import write_page


class Finished(NamedTuple):
    number: int
    overrides: dict[str, str]
    folder: Path
    findings: Mapping[str, Findings]  # none, if it failed
    error: str | None


def compare(jobs: Sequence[Finished], objective: str | None, folder: Path, plot_format: str) -> list[list[str]]:
    """Write the sweep's files, and return its table: a header, then for each kind of query the jobs, best first."""
    keys = dict.fromkeys(key for job in jobs for key in job.overrides)
    varied = [key for key in keys if len({job.overrides.get(key) for job in jobs}) > 1]
    everything = [found for job in jobs for found in job.findings.values()]
    shown = _columns(objective, {key: value for found in everything for key, value in found.figures.items()})
    table, records, links, plots = [["#", "job", "kind", *varied, *shown]], [], [], Plots(folder, plot_format)
    for kind in dict.fromkeys(kind for job in jobs for kind in job.findings):
        ranked = [job for job in jobs if kind in job.findings]
        ranked.sort(key=lambda job: _merit(job.findings[kind].figures, objective), reverse=True)
        for place, job in enumerate(ranked, start=1):
            figures, settings = job.findings[kind].figures, {key: job.overrides.get(key, "") for key in varied}
            records.append({"place": place, "job": job.number} | settings | figures)
            cells = [f"{figures[name]:.2f}" if name in figures else "" for name in shown]
            table.append([str(place), str(job.number), kind, *settings.values(), *cells])
            links.append(Path(os.path.relpath(job.folder / "report.html", folder)).as_posix())
        _plot(plots, folder, kind, ranked, varied, objective_key(objective, ranked[0].findings[kind].figures))
    failures = [
        {"job": job.number} | {key: job.overrides.get(key, "") for key in varied} | {"error": job.error}
        for job in jobs
        if job.error
    ]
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


def _columns(objective: str | None, figures: Row) -> list[str]:
    rates = [objective_key(objective, figures), "rank1", "top3", "map"]
    left_out = [left_out_key(rate, figures) for rate in rates]
    return list(dict.fromkeys([rates[0], *left_out, *rates, "extract_ms", "search_ms"]))


def _merit(figures: Row, objective: str | None) -> tuple[float, float]:
    return figures.get(objective_key(objective, figures), -math.inf), figures[left_out_key("map", figures)]


def _plot(
    plots: Plots, folder: Path, kind: str, ranked: Sequence[Finished], varied: Sequence[str], objective: str
) -> None:
    named: dict[str, Findings] = {}
    for job in ranked:
        name = " ".join(f"{key.removeprefix('method.')}={job.overrides[key]}" for key in varied if key in job.overrides)
        named[name if name and name not in named else f"{name} (job {job.number})"] = job.findings[kind]
    title = f"{', '.join(dict.fromkeys(found.figures['set'] for found in named.values()))}: {kind}"
    objective = objective if all(objective in found.figures for found in named.values()) else "rank1"
    plots.ranking(f"{kind}_ranking", title, objective, {name: found.figures for name, found in named.items()})
    for key in varied:
        try:
            points = [(float(job.overrides[key]), job.findings[kind].figures) for job in ranked]
        except (KeyError, ValueError):
            continue  # not a number
        plots.against_setting(f"{kind}_{key}", title, objective, key, points)
    for table, chart in CHARTS.items():
        series = {name: found.tables[table] for name, found in named.items() if table in found.tables}
        if series:
            plots.curves(f"{kind}_{table}", title, chart, series)
            save_csv(folder / f"{kind}_{table}.csv", _side_by_side(chart, series))


def _side_by_side(chart: Chart, series: Mapping[str, Sequence[Row]]) -> list[Row]:
    """A row for each x, and a column for each curve of each job. Where a curve rises upright, its top is kept."""
    columns = {
        f"{curve}: {name.strip()}": {row[chart.x]: row[curve] for row in rows}
        for curve in chart.curves
        for name, rows in series.items()
        if curve in rows[0]
    }
    steps = sorted({x for column in columns.values() for x in column})
    return [{chart.x: x} | {name: column.get(x) for name, column in columns.items()} for x in steps]

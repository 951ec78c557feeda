"""The jobs of a sweep side by side: one ranked table, and plots."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from objrec_gpu.evaluation.figures import Findings
from objrec_gpu.evaluation.plots import CHARTS, Plots
from objrec_gpu.evaluation.tables import save_csv
from objrec_gpu.report.html import write_page


class Finished(NamedTuple):
    number: int
    overrides: dict[str, str]
    folder: Path
    findings: Mapping[str, Findings]


def compare(jobs: Sequence[Finished], objective: str, folder: Path, plot_format: str) -> list[list[str]]:
    """Write the sweep's files, and return its table: a header, then for each kind of query the jobs, best first."""
    keys = dict.fromkeys(key for job in jobs for key in job.overrides)
    varied = [key for key in keys if len({job.overrides.get(key) for job in jobs}) > 1]
    shown = list(dict.fromkeys([objective, "rank1", "top3", "map", "extract_ms", "search_ms"]))
    table, records, links, plots = [["#", "job", "kind", *varied, *shown]], [], [], Plots(folder, plot_format)
    for kind in dict.fromkeys(kind for job in jobs for kind in job.findings):
        ranked = [job for job in jobs if kind in job.findings]
        ranked.sort(key=lambda job: -job.findings[kind].figures.get(objective, -math.inf))
        for place, job in enumerate(ranked, start=1):
            figures, settings = job.findings[kind].figures, {key: job.overrides.get(key, "") for key in varied}
            records.append({"place": place, "job": job.number} | settings | figures)
            cells = [f"{figures[name]:.2f}" if name in figures else "" for name in shown]
            table.append([str(place), str(job.number), kind, *settings.values(), *cells])
            links.append(Path(os.path.relpath(job.folder / "report.html", folder)).as_posix())
        _plot(plots, kind, ranked, varied, objective)
    save_csv(folder / "sweep.csv", records)
    note = next((record["note"] for record in records if "note" in record), None)
    title = f"Sweep over {', '.join(varied) or 'nothing'}"
    write_page(
        folder / "report.html", "sweep.html", title=title, note=note, table=table, links=links, plots=plots.pictures
    )
    return table


def _plot(plots: Plots, kind: str, ranked: Sequence[Finished], varied: Sequence[str], objective: str) -> None:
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

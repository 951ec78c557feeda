"""Plots of the tables, for one run or for several side by side."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from objrec_gpu.evaluation.figures import Findings
from objrec_gpu.evaluation.tables import Row, axis_title, run_title
from objrec_gpu.report.text import printable

MOST_CURVES = 10  # that colours can tell apart
MOST_BARS = 30
_WIDTH, _HEIGHT = 4.6, 3.0  # inches: in a paper's column, the text is then still about 7 points
_ACROSS = 60  # small characters that fit under the axes
_LEGEND: dict[str, Any] = {"fontsize": "small", "frameon": False, "columnspacing": 1, "handlelength": 1.6}
_LOGARITHMIC_FROM = 30  # the largest value of a setting over its smallest


class Chart(NamedTuple):
    x: str
    x_title: str
    y_title: str
    curves: dict[str, str]  # the legend for each column. Runs side by side show the first.
    ticks: Sequence[float] = ()


_PRECISION = {"precision": "query left in", "precision_left_out": "query left out"}
CHARTS = {
    "angles": Chart("angle", "viewing angle (degrees)", "recognised (%)", {"rank1": "rank 1", "top3": "ranks 1-3"}),
    "precision_recall": Chart("recall", "recall (%)", "precision (%)", _PRECISION),
    "open_set": Chart("false_accepts", "false accepts (%)", "true accepts (%)", {"true_accepts": ""}),
    "localisation": Chart("overlap", "overlap with the truth, at least (%)", "queries (%)", {"queries": ""}),
    "ranks": Chart("rank", "rank", "found up to this rank (%)", {"found": ""}, (1, 2, 3, 5, 10, 15, 20)),
}


class Plots:
    """Saves plots in a folder, and keeps the PNG of each for the report."""

    def __init__(self, folder: Path, formats: Collection[str]) -> None:
        self._folder, self._formats = folder, formats
        self.pictures: dict[str, bytes] = {}

    def of_run(self, findings: Mapping[str, Findings]) -> None:
        for kind, found in findings.items():
            title = f"{run_title([found.figures])}: {kind}"
            for name, chart in CHARTS.items():
                if name in found.tables:
                    self.curves(f"{kind}_{name}", title, chart, {"": found.tables[name]})
            by_label = defaultdict(list)
            for row in found.tables.get("precision_recall_by_label", []):
                by_label[row["label"]].append(row)
            if len(by_label) > 1:
                worst = sorted(by_label.items(), key=lambda item: sum(row["precision"] for row in item[1]))
                title += f", the {MOST_CURVES} worst labels" if len(worst) > MOST_CURVES else ", by label"
                chart = CHARTS["precision_recall"]
                self.curves(f"{kind}_precision_recall_by_label", title, chart, dict(worst[:MOST_CURVES]))

    def curves(self, name: str, title: str, chart: Chart, series: Mapping[str, Sequence[Row]]) -> None:
        """One series gets all the chart's curves; several get one each."""
        axes = _axes(title, chart.x_title, chart.y_title)
        for number, (label, rows) in enumerate(series.items()):
            columns = [column for column in chart.curves if column in rows[0]][: None if len(series) == 1 else 1]
            for column, style in zip(columns, ("-", "--"), strict=False):
                legend = label if len(series) > 1 else chart.curves[column] if len(columns) > 1 else ""
                x, y = [row[chart.x] for row in rows], [row[column] for row in rows]
                axes.plot(x, y, linestyle=style, **_look(number, legend), markevery=math.ceil(len(rows) / 40))
        bottom = max(0, 10 * math.floor(axes.dataLim.ymin / 10 - 0.1))
        axes.set_ylim(bottom - (100 - bottom) / 40, 100 + (100 - bottom) / 40)
        axes.xaxis.set_major_locator(
            FixedLocator(chart.ticks) if chart.ticks else MaxNLocator(8, integer=True, steps=[1, 2, 3, 5, 10])
        )
        self._save(name, axes)

    def ranking(self, name: str, title: str, figure: str, jobs: Mapping[str, Row]) -> None:
        """Jobs from top to bottom, with the interval of their figure where it has one."""
        axes = _axes(title, axis_title(figure), "", height=0.3 + 0.26 * len(jobs))
        values, errors = _with_errors(list(jobs.values()), figure)
        axes.errorbar(values, range(len(jobs)), xerr=errors, fmt="o", markersize=4, elinewidth=1, capsize=2)
        axes.set_yticks(range(len(jobs)), [*map(_text, jobs)], fontsize="small")
        axes.set_ylim(len(jobs) - 0.5, -0.5)
        self._save(name, axes)

    def against_setting(
        self,
        name: str,
        title: str,
        figure: str,
        setting: str,
        series: Mapping[str, Sequence[tuple[float | str, Row]]],
        is_joined: bool,
    ) -> None:
        """Each series has the figures at some values of the setting, which are all numbers or all names."""
        axes = _axes(title, setting, axis_title(figure))
        steps: list[Any] = list(dict.fromkeys(x for points in series.values() for x, _ in points))
        are_names = isinstance(steps[0], str)
        for number, (label, points) in enumerate(series.items()):
            aside = 0.4 * (number - (len(series) - 1) / 2) / len(series)
            x = [steps.index(step) + aside if are_names else step for step, _ in points]
            y, errors = _with_errors([row for _, row in points], figure)
            line = "-" if is_joined and not are_names else ""
            axes.errorbar(x, y, errors, linestyle=line, elinewidth=0.7, capsize=2, **_look(number, label))
        if are_names:
            is_crowded = len(steps) * max(map(len, steps)) > _ACROSS * 0.7
            axes.set_xticks(range(len(steps)), [*map(_text, steps)], rotation=90 * is_crowded)
            axes.set_xlim(-0.5, len(steps) - 0.5)
        elif max(steps) >= _LOGARITHMIC_FROM * min(steps) > 0:
            axes.set_xscale("log")
            axes.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
        else:
            axes.xaxis.set_major_locator(
                MaxNLocator(8, steps=[1, 2, 5, 10], integer=all(step % 1 == 0 for step in steps))
            )
        self._save(name, axes)

    def _save(self, name: str, axes: Axes) -> None:
        figure: Any = axes.figure
        if labels := axes.get_legend_handles_labels()[1]:
            # Under the axes and their titles, where it hides nothing. The picture grows to hold it.
            labelled: Any = axes.xaxis.get_tightbbox()
            under = labelled.transformed(axes.transAxes.inverted()).y0
            columns = max(1, _ACROSS // (max(map(len, labels)) + 6))
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, under), ncols=columns, **_LEGEND)
        with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse the Type 3 fonts of the default
            for suffix in self._formats:
                figure.savefig(path := self._folder / f"{name}.{suffix}", dpi=170, bbox_inches="tight")
                if suffix == "png":
                    self.pictures[name] = path.read_bytes()


def _axes(title: str, x_title: str, y_title: str, height: float = _HEIGHT) -> Axes:
    axes = Figure((_WIDTH, height)).subplots()
    axes.set(xlabel=_text(x_title), ylabel=y_title)
    axes.set_title(_text(title), fontsize="medium", y=1.0)  # left to find its own height, it is slow
    axes.grid(alpha=0.3)
    return axes


def _look(number: int, legend: str) -> dict[str, Any]:
    """Each series has its own marker, for print without colour."""
    return {"marker": "os^vDPX<>*"[number], "markersize": 3.5, "linewidth": 1.2, "label": _text(legend)}


def _with_errors(rows: Sequence[Row], figure: str) -> tuple[list[float], list[list[float]] | None]:
    values = [row[figure] for row in rows]
    if f"{figure}_low" not in rows[0]:
        return values, None
    return values, [[abs(row[f"{figure}_{end}"] - row[figure]) for row in rows] for end in ("low", "high")]


def _text(text: str) -> str:
    """Users' text, which matplotlib would set as a formula between dollars, or hide after a leading underscore."""
    return printable(text).replace("$", r"\$").replace("_", " _", text.startswith("_"))

"""Plots of the tables, for one run or for several side by side."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from objrec_gpu.evaluation.tables import Row
from objrec_gpu.report.text import printable

MOST_CURVES = 10  # that colours can tell apart
_MOST_BARS = 30


class Chart(NamedTuple):
    x: str
    x_title: str
    y_title: str
    curves: dict[str, str]  # the legend for each column. Runs side by side show the first.


_PRECISION = {"precision": "query left in", "precision_left_out": "query left out"}
CHARTS = {
    "angles": Chart("angle", "viewing angle (degrees)", "recognised (%)", {"rank1": "rank 1", "top3": "ranks 1-3"}),
    "precision_recall": Chart("recall", "recall (%)", "precision (%)", _PRECISION),
    "open_set": Chart("false_accepts", "false accepts (%)", "true accepts (%)", {"true_accepts": ""}),
    "localisation": Chart("overlap", "overlap with the truth, at least (%)", "queries (%)", {"queries": ""}),
    "ranks": Chart("rank", "rank, the query's own image aside", "found by then (%)", {"found": ""}),
}


class Plots:
    """Saves plots in a folder, and keeps the PNG of each for the report."""

    def __init__(self, folder: Path, other_format: str) -> None:
        self._folder, self._other_format = folder, other_format
        self.pictures: dict[str, bytes] = {}

    def curves(self, name: str, title: str, chart: Chart, series: Mapping[str, Sequence[Row]]) -> None:
        """One series gets all the chart's curves; several get one each."""
        axes = _axes(title, chart.x_title, chart.y_title)
        for number, (label, rows) in enumerate(list(series.items())[:MOST_CURVES]):
            columns = [column for column in chart.curves if column in rows[0]][: None if len(series) == 1 else 1]
            for column, style in zip(columns, ("-", "--"), strict=False):
                legend = label if len(series) > 1 else chart.curves[column] if len(columns) > 1 else ""
                marker = "os^vD"[number % 5] if len(rows) <= 40 else ""
                x, y = [row[chart.x] for row in rows], [row[column] for row in rows]
                axes.plot(x, y, linestyle=style, marker=marker, markersize=3.5, label=_text(legend))
        axes.set_ylim(-2, 102)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 3, 5, 10]))
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize=8)
        self._save(name, axes)

    def ranking(self, name: str, title: str, figure: str, jobs: Mapping[str, Row]) -> None:
        """Jobs from best to worst, with the interval of their figure where it has one."""
        shown = dict(list(jobs.items())[:_MOST_BARS])
        axes = _axes(title, figure, "", size=(8, 1.3 + 0.28 * len(shown)))
        values, errors = _with_errors(list(shown.values()), figure)
        axes.errorbar(values, range(len(shown)), xerr=errors, fmt="o", capsize=3)
        axes.set_yticks(range(len(shown)), [_text(label) for label in shown], fontsize=8)
        axes.set_ylim(len(shown) - 0.5, -0.5)
        self._save(name, axes)

    def against_setting(
        self, name: str, title: str, figure: str, setting: str, jobs: Sequence[tuple[float, Row]]
    ) -> None:
        axes = _axes(title, setting, figure)
        values, errors = _with_errors([row for _, row in jobs], figure)
        axes.errorbar([x for x, _ in jobs], values, yerr=errors, fmt="o", capsize=3)
        self._save(name, axes)

    def _save(self, name: str, axes: Axes) -> None:
        figure, png = axes.get_figure(root=True), io.BytesIO()
        assert figure is not None
        figure.savefig(png, format="png", dpi=130, pil_kwargs={"compress_level": 3})
        self.pictures[name] = png.getvalue()
        (self._folder / f"{name}.png").write_bytes(self.pictures[name])
        if self._other_format != "png":
            figure.savefig(self._folder / f"{name}.{self._other_format}")


def _axes(title: str, x_title: str, y_title: str, size: tuple[float, float] | None = None) -> Axes:
    # Fitting the margins draws everything twice, so it is kept for plots whose labels vary in length.
    figure = Figure(size or (6, 4), layout="constrained" if size else None)
    axes = figure.subplots(gridspec_kw=None if size else {"left": 0.11, "right": 0.97, "bottom": 0.12, "top": 0.91})
    axes.set(xlabel=_text(x_title), ylabel=y_title)
    axes.set_title(_text(title), fontsize=10, y=1.0)
    axes.grid(alpha=0.3)
    return axes


def _with_errors(rows: Sequence[Row], figure: str) -> tuple[list[float], list[list[float]]]:
    errors = [[abs(row.get(f"{figure}_{end}", row[figure]) - row[figure]) for row in rows] for end in ("low", "high")]
    return [row[figure] for row in rows], errors


def _text(text: str) -> str:
    """Users' text, which matplotlib would set as a formula between dollars, or hide after a leading underscore."""
    return printable(text).replace("$", r"\$").replace("_", " _", text.startswith("_"))

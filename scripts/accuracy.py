"""Regenerate the accuracy tables of docs/results.md with `objrec eval`."""

from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from results_page import Table, evaluate, run_tables

SETS = ("coil", "household", "swain", "cartons", "covers", "shop")
METHODS = ("mns", "mns_published", "histogram")
_ANGLES = {
    "rank1_all_angles": "rank 1, all",
    "rank1_within_20": "±20°",
    "rank1_within_60": "±60°",
    "rank1_beyond_60": "beyond",
    "top3_all_angles": "ranks 1-3, all",
}


def _lines(options: Namespace, *arguments: object) -> list[dict[str, Any]]:
    return evaluate([*arguments, f"device={options.device}"])


def _each_method(options: Namespace, *arguments: object) -> list[dict[str, Any]]:
    return _lines(options, *arguments, "-m", f"method={','.join(METHODS)}")


def _table(lines: list[dict[str, Any]], names: Mapping[str, str], figures: Mapping[str, str]) -> Table:
    rows = [[*(line[key] for key in names), *(f"{line[key]:.1f}" for key in figures)] for line in lines]
    return [[*names.values(), *figures.values()], *rows]


def recognition(options: Namespace) -> Table:
    lines = _lines(options, *(options.data / name for name in SETS), "method=mns,histogram")
    # The published form takes seconds for each cluttered picture, and colour fails on those sets anyway.
    lines += _lines(options, *(options.data / name for name in SETS[:3]), "method=mns_published")
    cells = {
        (one["method"], one["set"]): "{rank1:.1f} ({rank1_low:.0f}-{rank1_high:.0f})".format(**one) for one in lines
    }
    return [["method", *SETS], *([method, *(cells.get((method, name), "") for name in SETS)] for method in METHODS)]


def angles(options: Namespace) -> Table:
    lines = _each_method(options, options.data / "coil", "experiment=soil_1")
    for experiment in ("soil_1", "soil_2"):
        lines += _each_method(options, "rendered", f"experiment={experiment}")
    return _table(lines, {"set": "set", "experiment": "experiment", "method": "method"}, _ANGLES)


def invariants(options: Namespace) -> Table:
    sweep = ("-m", "method.invariant=soft,6d,5d,4d,3d,2d")
    columns = {
        "coil": _lines(options, options.data / "coil", *sweep),
        "household": _lines(options, options.data / "household", *sweep),
        "rendered, A to A": _lines(options, "rendered", "experiment=soil_1", *sweep),
        "rendered, A to B": _lines(options, "rendered", "experiment=lighting", *sweep),
    }
    names = sweep[1].partition("=")[2].split(",")
    rows = [[name, *(f"{lines[i]['rank1']:.1f}" for lines in columns.values())] for i, name in enumerate(names)]
    return [["invariant", *columns], *rows]


def open_set(options: Namespace) -> Table:
    lines = _lines(options, *(options.data / name for name in SETS[:3]), "experiment=open_set", "method=mns,histogram")
    figures = {
        "true_accepts": "true accepts",
        "wrong_accepts": "wrong accepts",
        "false_accepts": "false accepts",
        "true_accepts_at_5": "true at 5% false",
    }
    return _table(lines, {"set": "set", "method": "method"}, figures)


def localisation(options: Namespace) -> Table:
    figures = {"overlap": "overlap", "overlap_precision": "precision", "overlap_recall": "recall"}
    return _table(_each_method(options, "rendered", "experiment=soil_1"), {"method": "method"}, figures)


if __name__ == "__main__":
    run_tables(__doc__, {make.__name__: make for make in (recognition, angles, invariants, open_set, localisation)})

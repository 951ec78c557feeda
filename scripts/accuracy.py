"""Regenerate the accuracy tables of docs/results.md with `objrec eval`."""

import tempfile
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from results_page import Table, evaluate, run_tables

from objrec_gpu import Index
from objrec_gpu.engine.sources import image_files
from objrec_gpu.evaluation.rendering import View, make_objects, render
from objrec_gpu.evaluation.run import read_findings

SETS = ("coil", "household", "swain", "cartons", "covers", "shop")
METHODS = ("mns", "mns_published", "arg", "arg_published", "histogram")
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


def fusion(options: Namespace) -> Table:
    methods = ("auto", "deep", "keypoints", "embedding")
    lines = _lines(options, *(options.data / name for name in SETS), f"method={','.join(methods)}")
    table = [["method", *SETS, "mean without swain"]]
    for method in methods:
        own = {line["set"]: line for line in lines if line["method"] == method}
        cells = ("{rank1:.1f} ({rank1_low:.0f}-{rank1_high:.0f})".format(**own[name]) for name in SETS)
        table.append([method, *cells, f"{np.mean([own[name]['rank1'] for name in SETS if name != 'swain']):.1f}"])
    return table


def recognition(options: Namespace) -> Table:
    lines = _lines(options, *(options.data / name for name in SETS), "method=mns,arg,arg_published,histogram")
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
    sweep = ("method=mns", "-m", "method.invariant=soft,6d,5d,4d,3d,2d")
    columns = {
        "coil": _lines(options, options.data / "coil", *sweep),
        "household": _lines(options, options.data / "household", *sweep),
        "rendered, A to A": _lines(options, "rendered", "experiment=soil_1", *sweep),
        "rendered, A to B": _lines(options, "rendered", "experiment=lighting", *sweep),
    }
    names = sweep[2].partition("=")[2].split(",")
    rows = [[name, *(f"{lines[i]['rank1']:.1f}" for lines in columns.values())] for i, name in enumerate(names)]
    return [["invariant", *columns], *rows]


def open_set(options: Namespace) -> Table:
    return _open_set(options, SETS[:3], "mns,arg,histogram")


def fusion_open_set(options: Namespace) -> Table:
    return _open_set(options, SETS, "auto")


def _open_set(options: Namespace, sets: Sequence[str], methods: str) -> Table:
    lines = _lines(options, *(options.data / name for name in sets), "experiment=open_set", f"method={methods}")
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


def each_angle(options: Namespace) -> Table:
    """Experiment 2, with the two methods side by side as in its paper."""
    rows = []
    for method in ("mns", "arg"):
        with tempfile.TemporaryDirectory() as run:
            _lines(options, "rendered", "experiment=soil_2", f"method={method}", f"hydra.run.dir={run}")
            angles = read_findings(Path(run))["queries"].tables["angles"]
        rows.append([method, *(f"{row['rank1']:.0f}" for row in angles)])
    return [["degrees", *(f"{row['angle']:.0f}" for row in angles)], *rows]


def corners(options: Namespace) -> Table:
    """How far ARG's transform puts the corners of a box's front from where they are."""
    table, boxes = [["degrees", "median", "worst", "views within 3%"]], make_objects(24, 24, 0)
    models = [render(box, 0, (576, 720)) for box in boxes]
    with tempfile.TemporaryDirectory() as folder:
        index = Index.create(Path(folder, "index"), method="arg", device=options.device)
        index.add([model.pixels for model in models], label=[box.name for box in boxes])
        for angles in ((-18, -9, 9, 18), (-54, -45, -36, -27, 27, 36, 45, 54)):
            errors = np.array(
                [
                    _corner_error(index, box.name, model, render(box, angle))
                    for box, model in zip(boxes, models, strict=True)
                    for angle in angles
                ]
            )
            shares = (np.median(errors), errors.max(), np.mean(errors <= 0.03))
            table.append([f"up to ±{angles[-1]}", *(f"{share:.1%}" for share in shares)])
    return table


def _corner_error(index: Index, label: str, model: View, view: View) -> float:
    """The mean over the four corners, in diagonals of the front. A view that is not recognised has all of one."""
    best = index.query(view.pixels, top=1).hits[0]
    if best.label != label or not best.instances or model.front is None or view.front is None:
        return 1.0
    (found,) = best.instances
    to_view = cv2.getPerspectiveTransform(np.array(found.in_image, np.float32), np.array(found.in_query, np.float32))
    misses = cv2.perspectiveTransform(model.front[None], to_view)[0] - view.front
    return float(np.linalg.norm(misses, axis=1).mean() / np.linalg.norm(view.front[2] - view.front[0]))


def segmentations(options: Namespace) -> Table:
    names, sets = ("stable", "growing", "mean_shift"), [options.data / name for name in ("covers", "cartons", "coil")]
    with tempfile.TemporaryDirectory() as grey:
        for file in map(Path, image_files(str(sets[0]))):
            (copy := Path(grey, file.relative_to(sets[0]))).parent.mkdir(parents=True, exist_ok=True)
            Image.open(file).convert("L").save(copy, quality=95)
        rows = [
            _lines(options, *sets, "method=arg", choice) + _lines(options, grey, "method=arg", choice)
            for choice in (f"method.graph.segmentation={name}" for name in names)
        ]
    return [
        ["segmentation", *(folder.name for folder in sets), "covers as grey files"],
        *([name, *(f"{line['rank1']:.1f}" for line in row)] for name, row in zip(names, rows, strict=True)),
    ]


if __name__ == "__main__":
    fused = fusion, fusion_open_set
    makers = recognition, angles, each_angle, corners, invariants, segmentations, open_set, localisation
    run_tables(__doc__, {make.__name__: make for make in (*fused, *makers)})

"""Regenerate the tables on shape retrieval in docs/results.md with `objrec eval`."""

import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from results_page import Table, evaluate, run_tables

from objrec_gpu.engine.sources import image_files
from objrec_gpu.evaluation.run import read_findings

SETS = ("products", "six", "silhouettes")
_VOTES = ("method.criteria=[]", "method.criteria=[1,2]", "method.criteria=[1,2,3]")
_ANGLES = np.random.default_rng(0)
_CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "as they are": lambda image: image,
    "turned by any angle": lambda image: image.rotate(
        _ANGLES.uniform(0, 360), Image.Resampling.BICUBIC, expand=True, fillcolor="white"
    ),
    "mirrored": ImageOps.mirror,
    "hue shifted, and negative": lambda image: ImageOps.invert(Image.fromarray(np.asarray(image)[..., [2, 0, 1]])),
    "grey": ImageOps.grayscale,
    "halved": lambda image: image.reduce(2),
}


def _lines(options: Namespace, *settings: str) -> list[dict[str, Any]]:
    sets = [*(options.data / name for name in SETS), "solids"]
    return [line for one in sets for line in evaluate([one, *settings, f"device={options.device}"])]


def shapes(options: Namespace) -> Table:
    table = []
    for settings in (
        ["method=plastique"],
        ["method=plastique", "method.neighbourhood=0"],
        ["method=plastique_vote"],
        *(
            [f"method={method}", criteria]
            for method in ("plastique_vote", "plastique_published")
            for criteria in _VOTES
        ),
    ):
        lines = _lines(options, *settings)
        name = " ".join(f"`{setting.removeprefix('method')[1:]}`" for setting in settings)
        table.append([name, *("{map:.1f} / {precision_at_10:.1f}".format(**line) for line in lines)])
        if len(table) == 1:
            left_out = "{map_left_out:.1f} / {precision_at_10_left_out:.1f}"
            table.append(
                [
                    "the same, query left out",
                    *(left_out.format(**one) if "map_left_out" in one else "" for one in lines),
                ]
            )
    return [["", *(line["set"] if line["kind"] == "images" else line["kind"] for line in lines)], *table]


def shape_classes(options: Namespace) -> Table:
    """The paper's experiment on the rendered solids: precision against recall for each class."""
    table = []
    for criteria in _VOTES:
        with tempfile.TemporaryDirectory() as run:
            evaluate(["solids", "method=plastique_vote", criteria, f"device={options.device}", f"hydra.run.dir={run}"])
            tables = read_findings(Path(run))["images"].tables
        curves: dict[str, list[str]] = {}
        for row in (*tables["precision_recall"], *tables["precision_recall_by_label"]):
            if row["recall"] in (10, 50, 90):
                curves.setdefault(row.get("label", "all"), []).append(f"{row['precision']:.0f}")
        table.append([f"`{criteria.partition('=')[2]}`", *(" / ".join(curve) for curve in curves.values())])
    return [["criteria", *curves], *table]


def shape_changes(options: Namespace) -> Table:
    """Changed copies of the images as queries against the originals."""
    table = [["queries", *SETS]]
    for change, apply in _CHANGES.items():
        table.append([change])
        for name in SETS:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "models").symlink_to(options.data / name / "images")
                for file in map(Path, image_files(str(options.data / name / "images"))):
                    (copy := Path(folder, "queries", file.parent.name, f"{file.name}.png")).parent.mkdir(
                        parents=True, exist_ok=True
                    )
                    apply(Image.open(file).convert("RGB")).save(copy, compress_level=1)
                (line,) = evaluate([folder, "method=plastique", "cache=false", f"device={options.device}"])
            table[-1].append(f"{line['map']:.1f}")
    return table


if __name__ == "__main__":
    run_tables(__doc__, {make.__name__: make for make in (shapes, shape_classes, shape_changes)})

"""From the settings to the images of one experiment."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from objrec_gpu.core.errors import UsageError
from objrec_gpu.evaluation.datasets import rendered, solids
from objrec_gpu.evaluation.datasets.dataset import IMAGES, MODELS, Dataset, Sample
from objrec_gpu.evaluation.datasets.folders import guess_layout, read_coil, read_folders, read_ukbench
from objrec_gpu.evaluation.datasets.manifest import read_manifest_sheet
from objrec_gpu.evaluation.settings import RENDERED_SETS, DatasetConfig, ExperimentConfig
from objrec_gpu.images.find import path_order, require_existing

_READERS = {"folders": read_folders, "manifest": read_manifest_sheet, "coil": read_coil, "ukbench": read_ukbench}


def load_dataset(config: DatasetConfig, cache: Path) -> Dataset:
    if config.layout in RENDERED_SETS:
        return _render(config.layout, config, cache)
    if config.path is None:
        raise UsageError(
            "Name a data set: objrec eval SET, where SET is a folder, a CSV manifest, `rendered` or `solids`."
        )
    if config.path in RENDERED_SETS and not os.path.exists(config.path):
        return _render(config.path, config, cache)
    require_existing(config.path)
    _refuse_unused(config, "objects", "faces", "seed")
    path, layout = os.path.realpath(config.path), config.layout
    if os.path.isfile(os.path.join(path, "manifest.csv")) and layout in ("auto", "manifest"):
        path = os.path.join(path, "manifest.csv")
    if layout == "auto":
        layout = guess_layout(path) if os.path.isdir(path) else "manifest"
    if os.path.isdir(path) == (layout == "manifest"):
        raise UsageError(f"dataset={layout} needs {'a CSV file' if layout == 'manifest' else 'a folder'}, not {path}.")
    return _read(path, layout)


def _render(name: str, config: DatasetConfig, cache: Path) -> Dataset:
    if config.path not in (None, name):
        remedy = (
            f"To print its pictures, pass dataset.faces={config.path}" if name == "rendered" else "Drop one of them"
        )
        raise UsageError(f"dataset={name} takes no SET. {remedy}.")
    if name == "solids":
        _refuse_unused(config, "objects", "faces")
    manifest, note = (rendered.manifest, rendered.NOTE) if name == "rendered" else (solids.manifest, solids.NOTE)
    return replace(_read(str(manifest(config, cache)), "manifest"), name=name, note=note)


def _refuse_unused(config: DatasetConfig, *keys: str) -> None:
    for key in keys:
        if getattr(config, key) != getattr(DatasetConfig, key):
            raise UsageError(
                f"dataset.{key} is for `rendered`, and would change nothing in this set. "
                "To choose a part of a set, see experiment.objects and experiment.seed."
            )


def _read(path: str, layout: str) -> Dataset:
    samples = sorted(_READERS[layout](path), key=lambda sample: path_order(sample.path))
    stored = [one for one in samples if one.role == MODELS] or [one for one in samples if one.role == IMAGES]
    queries = [one for one in samples if one.role != MODELS]
    if not stored or not queries:
        raise UsageError(f"{path} has no {'queries' if stored else 'models'}, and no images that could serve as such.")
    named = Path(path).parent if Path(path).name == "manifest.csv" else Path(path)
    return Dataset(named.stem if named.is_file() else named.name, stored, queries)


def select(dataset: Dataset, experiment: ExperimentConfig) -> Dataset:
    """Keep the part of a data set that an experiment uses."""
    stored = _keep(dataset.stored, experiment, experiment.model_lighting, None)
    queries = _keep(dataset.queries, experiment, experiment.query_lighting, experiment.max_angle)
    if not stored or not queries:
        raise UsageError(
            f"experiment={experiment.name} leaves no {'queries' if stored else 'models'} in {dataset.name}. Check "
            "the data set's labels, lightings and angles against experiment.objects, .model_lighting, "
            ".query_lighting and .max_angle."
        )
    needs = experiment.needs
    if needs and not any(one.role == IMAGES if needs == IMAGES else getattr(one, needs) is not None for one in queries):
        what = "images that are both stored and queried" if needs == IMAGES else f"a query with its {needs}"
        raise UsageError(f"experiment={experiment.name} needs {what}, and {dataset.name} has none.")

    labels = sorted({one.label for one in stored})
    withheld = frozenset[str]()
    if experiment.withheld:
        if len(labels) < 2:
            raise UsageError(f"{dataset.name} has one object, so none can be withheld.")
        number = min(len(labels) - 1, max(1, round(experiment.withheld * len(labels))))
        withheld = frozenset(
            labels[i] for i in np.random.RandomState(experiment.seed).permutation(len(labels))[:number]
        )
    return replace(
        dataset, stored=[one for one in stored if one.label not in withheld], queries=queries, withheld=withheld
    )


def _keep(
    samples: list[Sample], experiment: ExperimentConfig, lighting: str | None, angle: float | None
) -> list[Sample]:
    # Lighting A is the one of a set that names none, so the SOIL-47 experiments run on COIL too.
    return [
        one
        for one in samples
        if (experiment.objects is None or _last_number(one.label) in experiment.objects)
        and (lighting is None or (one.lighting or "A") == lighting.upper())
        and (angle is None or (one.angle is not None and abs(one.angle) <= angle))
    ]


def _last_number(label: str) -> int | None:
    number = re.search(r"(\d{1,18})\D*$", label)
    return int(number[1]) if number else None

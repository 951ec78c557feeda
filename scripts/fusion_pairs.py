"""What every cue measures on pairs of pictures whose answer is known: the data on which the fusion is fitted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from objrec_gpu.core.features import Array, concatenate
from objrec_gpu.engine.compose import load_settings
from objrec_gpu.engine.pipeline import Pipeline
from objrec_gpu.evaluation.datasets.dataset import Sample
from objrec_gpu.evaluation.datasets.loading import load_dataset
from objrec_gpu.evaluation.settings import DatasetConfig
from objrec_gpu.images.decode import load
from objrec_gpu.images.picture import Picture
from objrec_gpu.methods.auto.fusion import Fusion, Weights
from objrec_gpu.methods.auto.method import Cascade

SETS = ("coil", "cartons", "covers", "shop", "household", "swain")
EXAMINED = 24  # stored images for each query

Pairs = dict[str, Array]  # by measure, (queries, images). `right` says whether a pair shows one object


@dataclass(frozen=True)
class Task:
    name: str
    source: str  # tasks of one source are left out together
    weight: float
    stored: Sequence[Sample]
    asked: Sequence[Sample]
    is_grey: bool = False  # the queries
    has_variants: bool = False  # each stored picture comes again in another colour, as another object


def tasks(data: Path, cache: Path) -> Iterator[Task]:
    """Each set as it is, some of them also grey, reversed or with variants, and rendered objects."""
    for name in SETS:
        found = load_dataset(DatasetConfig(str(data / name)), cache)
        stored, asked = found.stored, found.queries
        yield Task(name, name, 0.3 if name == "swain" else 1, stored, asked[:: 2 if name == "coil" else 1])
        if name in ("coil", "cartons", "household"):
            yield Task(f"{name}, grey", name, 0.15, stored, asked[:: len(asked) // 70], is_grey=True)
        if name in ("cartons", "covers"):
            yield Task(f"{name}, reversed", name, 0.3, list({one.label: one for one in asked}.values()), stored)
        if name == "covers":
            yield Task(f"{name}, with variants", name, 0.3, stored, asked, has_variants=True)
    found = load_dataset(DatasetConfig("rendered", seed=5), cache)
    yield Task("rendered", "rendered", 0.6, found.stored, found.queries[::11])


def measure(task: Task, overrides: Sequence[str], shortlist: Fusion) -> Mapping[str, Pairs]:
    """`quick` has all pairs. `dear` has those that `shortlist` ranks first, each examined in full."""
    pipeline = Pipeline(load_settings(["method=auto", f"method.depth={EXAMINED}", *overrides]))
    cascade, workers, keys = pipeline.method, pipeline.workers, list(pipeline.feature_sets)
    assert isinstance(cascade, Cascade)
    never: Weights = {"prior": {"offset": -100}, "pixels": {}}
    cascade.fusion = Fusion((), {}, never, never)  # so that no stage is skipped
    pictures, labels = _load(task.stored, pipeline), np.array([sample.label for sample in task.stored])
    if task.has_variants:
        variants = [variant for variant in map(_recoloured, pictures) if variant]
        pictures, labels = [*pictures, *variants], np.append(labels, [""] * len(variants))
    parts = list(workers.map(partial(pipeline.extract, keys), workers.batches(pictures)))
    gallery = cascade.prepare(pipeline.by_extractor({key: concatenate([one[key] for one in parts]) for key in keys}))
    images = np.arange(len(pictures))

    def ask(sample: Sample) -> tuple[dict[str, Any], dict[str, Any]] | None:
        (query,) = pipeline.queries(_load([sample], pipeline.asking, task.is_grey))
        if isinstance(query, str):
            return None
        quick = cascade.quick_measures(query, gallery, images)
        best = np.argsort(-shortlist.chances(quick), kind="stable")[:EXAMINED]
        rows = [case.best.measures for case in cascade.examine(query, cascade.traits(query, gallery, best), 1)]
        dear = {name: [row[name] for row in rows] for name in rows[0]}
        return quick | {"right": labels == sample.label}, dear | {"right": labels[best] == sample.label, "image": best}

    answers = [answer for answer in workers.map(ask, task.asked) if answer]
    return {
        stage: {name: np.array([row[name] for row in rows], np.float64) for name in rows[0]}
        for stage, rows in zip(("quick", "dear"), zip(*answers, strict=True), strict=True)
    }


def _load(samples: Sequence[Sample], pipeline: Pipeline, is_grey: bool = False) -> list[Picture]:
    pictures = [load(sample.path, pipeline.side) for sample in samples]
    return [replace(one, pixels=_grey(one.pixels)) for one in pictures] if is_grey else pictures


def _grey(pixels: Array) -> Array:
    return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def _recoloured(picture: Picture) -> Picture | None:
    """With its commonest strong hue replaced, if that covers a fifth of it."""
    hsv = cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2HSV_FULL)
    hues, is_strong = hsv[..., 0], hsv[..., 1:].min(2) > 90
    commonest = np.bincount(hues[is_strong], minlength=1).argmax()
    chosen = is_strong & (np.abs((hues - np.uint8(commonest)).view(np.int8).astype(int)) < 16)
    hues[chosen] += np.uint8(np.random.default_rng(commonest).integers(48, 208))
    return replace(picture, pixels=cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)) if chosen.mean() > 0.2 else None

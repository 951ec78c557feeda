"""Regenerate the tables of docs/results.md on scenes: several objects, either direction, large photos."""

import json
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from benchmark import scratch
from results_page import Table, run_tables

from objrec_gpu import Index
from objrec_gpu.core.features import Array
from objrec_gpu.core.results import Polygon, Result
from objrec_gpu.engine.sources import image_files
from objrec_gpu.evaluation.metrics import coverage
from objrec_gpu.evaluation.rendering import compose, make_objects, render
from objrec_gpu.images.decode import full_size
from objrec_gpu.images.picture import encode_jpeg

Located = tuple[str, Polygon]  # a label, and where its object is

_STORED, _STRANGERS, _SCENES = 40, 10, 60


def _tally(found: Sequence[Located], truth: Sequence[Located], unsure: Sequence[Located] = ()) -> Counter[str]:
    """Each true object is found at most once, at an overlap of 0.5. What lies on an unsure one does not count."""
    left, counts = list(truth), Counter(present=len(truth))
    for label, polygon in found:
        if own := [one for one in left if one[0] == label and coverage([polygon], one[1]).overlap >= 0.5]:
            left.remove(own[0])
            counts["right"] += 1
        elif not any(coverage([polygon], other).overlap >= 0.3 for _, other in unsure):
            counts["wrong"] += 1
    return counts


def _row(name: str, counts: Counter[str]) -> list[str]:
    precision, recall = counts["right"] / max(1, counts["right"] + counts["wrong"]), counts["right"] / counts["present"]
    return [name, str(counts["present"]), f"{100 * precision:.1f}", f"{100 * recall:.1f}"]


def _in_query(result: Result) -> list[Located]:
    return [(hit.label, instance.in_query) for hit in result.hits for instance in hit.instances]


def _save(path: str, pixels: Array) -> str:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    encode_jpeg(pixels, 90).tofile(path)
    return os.path.realpath(path)


def _both_ways(options: Namespace, name: str, models: dict[str, str], scenes: dict[str, list[Located]]) -> Table:
    forward, backward = (Index.create(f"{name} {way}", device=options.device) for way in ("forward", "backward"))
    forward.add(list(models.values()), label=list(models))
    counts = [Counter[str](), Counter[str]()]
    for result in forward.query_many(list(scenes), top="matches"):
        counts[0] += _tally(_in_query(result), scenes[result.query])
    backward.add(list(scenes))
    found: dict[str, list[Located]] = {path: [] for path in scenes}
    for label, result in zip(models, backward.query_many(list(models.values()), top="matches"), strict=True):
        for hit in result.hits:
            found[hit.path] += [(label, instance.in_image) for instance in hit.instances]
    for path, truth in scenes.items():
        counts[1] += _tally(found[path], truth)
    return [_row(f"{name}, objects stored", counts[0]), _row(f"{name}, scenes stored", counts[1])]


def _rendered(options: Namespace) -> Table:
    random, solids = np.random.default_rng(0), make_objects(_STORED + _STRANGERS, 30, seed=11)
    solids = [solids[number] for number in random.permutation(len(solids))]
    models = {one.name: _save(f"models/{one.name}.jpg", render(one, 0, (480, 600)).pixels) for one in solids[:_STORED]}
    scenes = {}
    for number in range(_SCENES):
        shown = random.integers(_STORED, size=1 + number % 6)
        shown[-1] = shown[0] if number % 4 == 0 else shown[-1]
        present = [solids[i] for i in shown]
        scene = compose([*present, *([solids[random.integers(_STORED, len(solids))]] * (number % 2))], random)
        truth = [(solid.name, outline.tolist()) for solid, outline in zip(present, scene.outlines, strict=False)]
        scenes[_save(f"scenes/{number}.jpg", scene.pixels)] = truth
    return _both_ways(options, "rendered", models, scenes)


def _large(options: Namespace) -> Table:
    """A book cover, 300 to 500 pixels high, in a 4000x3000 mosaic of other photos."""
    random, photos = np.random.default_rng(0), image_files(str(options.data / "household"))
    models = {Path(path).parent.name: path for path in image_files(str(options.data / "covers" / "models"))}
    scenes = {}
    for label in list(models)[::4]:
        tiles = [cv2.resize(full_size(str(path)), (800, 600)) for path in random.choice(photos, 25, replace=False)]
        pixels, cover = np.vstack([np.hstack(tiles[row::5]) for row in range(5)]), full_size(models[label])
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * np.array(cover.shape[1::-1], np.float32)
        turn = cv2.getRotationMatrix2D((0, 0), random.uniform(-30, 30), random.uniform(300, 500) / len(cover))[:, :2]
        placed = corners @ turn.T + random.normal(0, 12, (4, 2)) + random.uniform(500, (3400, 2400))
        matrix = cv2.getPerspectiveTransform(corners, placed.astype(np.float32))
        cv2.warpPerspective(
            cv2.convertScaleAbs(cover, alpha=0.8), matrix, (4000, 3000), pixels, borderMode=cv2.BORDER_TRANSPARENT
        )
        scenes[_save(f"large/{label}.jpg", pixels)] = [(label, placed.tolist())]
    return _both_ways(options, "12 megapixels", models, scenes)


def _shelves(options: Namespace, labels: dict[str, list[dict[str, object]]]) -> list[str]:
    index, counts = Index.create("shelves", device=options.device), Counter[str]()
    index.add(options.data / "shelves" / "models")
    for result in index.query_many(options.data / "shelves" / "scenes", top="matches"):
        boxes: dict[object, list[Located]] = {True: [], False: []}
        for one in labels[Path(result.query).name]:
            left, top, right, bottom = np.array(one["box"]).tolist()
            boxes[one["clear"]].append(
                (str(one["label"]), [(left, top), (right, top), (right, bottom), (left, bottom)])
            )
        counts += _tally(_in_query(result), boxes[True], boxes[False])
    return _row("shelves, objects stored", counts)


def scenes(options: Namespace) -> Table:
    """The row for shelves needs OBJREC_SHELVES, a file of boxes: see Scenes in docs/results.md."""
    labels = json.loads(Path(path).read_text("utf-8")) if (path := os.environ.get("OBJREC_SHELVES")) else None
    with scratch():
        rows = [*_rendered(options), *_large(options), *([_shelves(options, labels)] if labels else [])]
    return [["", "objects", "precision", "recall"], *rows]


if __name__ == "__main__":
    run_tables(__doc__, {"scenes": scenes})

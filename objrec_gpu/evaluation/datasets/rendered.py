"""A rendered stand-in with the geometry of SOIL-47, which cannot be obtained."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from objrec_gpu.core.errors import ImageError, UsageError
from objrec_gpu.engine.sources import image_files
from objrec_gpu.evaluation.datasets.render_cache import Picture, Task, cached_manifest
from objrec_gpu.evaluation.fingerprints import file_stamps
from objrec_gpu.evaluation.settings import DatasetConfig
from objrec_gpu.images.decode import load

if TYPE_CHECKING:
    from objrec_gpu.evaluation.rendering import Solid

NOTE = "These are rendered objects with the geometry of SOIL-47. The figures are not SOIL-47's."

_BOX_NUMBERS = (*range(1, 20), 24, 25, 27, 28, 29)  # as in SOIL-47, so that one preset picks the boxes of both
_MODEL_SIZE, _QUERY_SIZE = (576, 720), (288, 360)
_ANGLES = [angle for angle in range(-90, 91, 9) if angle]
_VIEWS = [(0, "A"), *((angle, lighting) for lighting in "AB" for angle in _ANGLES)]
_FACE_SIDE = 640


def manifest(config: DatasetConfig, cache: Path) -> Path:
    faces = image_files(config.faces)[: config.objects] if config.faces else []
    key = config.objects, config.seed, file_stamps(faces)
    return cached_manifest(cache, "rendered", key, config.objects * len(_VIEWS), partial(_plan, config, faces))


def _plan(config: DatasetConfig, faces: Sequence[str]) -> list[Task]:
    from objrec_gpu.evaluation.rendering import make_objects

    box_numbers = [number for number in _BOX_NUMBERS if number <= config.objects]
    solids = make_objects(config.objects, len(box_numbers), config.seed, [_face(path) for path in faces])
    other_numbers = (number for number in count(1) if number not in _BOX_NUMBERS)
    numbers = [*box_numbers, *(next(other_numbers) for _ in solids[len(box_numbers) :])]
    return [partial(_render_one, solid, number) for solid, number in zip(solids, numbers, strict=True)]


def _render_one(solid: "Solid", number: int) -> Iterator[Picture]:
    from objrec_gpu.evaluation.rendering import render

    label = f"{solid.name.partition('-')[0]}-{number:02}"
    for angle, lighting in _VIEWS:
        view = render(solid, angle, _QUERY_SIZE if angle else _MODEL_SIZE, lighting)
        path = f"{'queries' if angle else 'models'}/{label}/{lighting}{angle:+03}.png"
        outline = json.dumps(view.outline.round(1).tolist(), separators=(",", ":"))
        role = "query" if angle else "model"
        row = {"path": path, "label": label, "role": role, "angle": angle, "lighting": lighting, "polygon": outline}
        yield view.pixels, row


def _face(path: str) -> Any:
    try:
        return load(path, _FACE_SIDE).crop(_FACE_SIDE).pixels
    except ImageError as error:
        raise UsageError(f"{path}, in dataset.faces: {error}.") from error

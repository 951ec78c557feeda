"""A rendered stand-in with the geometry of SOIL-47, which cannot be obtained."""

import json
import logging
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from objrec_gpu.core.errors import ImageError, UsageError
from objrec_gpu.engine.progress import progress_bar
from objrec_gpu.engine.sources import image_files
from objrec_gpu.engine.workers import Workers
from objrec_gpu.evaluation.fingerprints import code_version, digest, file_stamps
from objrec_gpu.evaluation.settings import DatasetConfig
from objrec_gpu.images.decode import load
from objrec_gpu.report.text import write_csv
from objrec_gpu.store.lock import writing

if TYPE_CHECKING:
    from objrec_gpu.evaluation.rendering import Solid

log = logging.getLogger(__name__)

NOTE = "These are rendered objects with the geometry of SOIL-47. The figures are not SOIL-47's."

_BOX_NUMBERS = (*range(1, 20), 24, 25, 27, 28, 29)  # as in SOIL-47, so that one preset picks the boxes of both
_MODEL_SIZE, _QUERY_SIZE = (576, 720), (288, 360)
_ANGLES = [angle for angle in range(-90, 91, 9) if angle]
_FACE_SIDE = 640


def rendered_manifest(config: DatasetConfig, cache: Path) -> Path:
    """Render the set, unless the cache has it, and return its manifest."""
    faces = image_files(config.faces)[: config.objects] if config.faces else []
    renderer = code_version(Path(__file__), Path(__file__).parents[1] / "rendering")
    folder = cache / f"rendered-{digest(renderer, config.objects, config.seed, file_stamps(faces))}"
    folder.mkdir(parents=True, exist_ok=True)
    with writing(folder, wait=True):
        if not (folder / "manifest.csv").exists():
            _render_all(config, faces, folder)
    return folder / "manifest.csv"


def _render_all(config: DatasetConfig, faces: Sequence[str], folder: Path) -> None:
    from objrec_gpu.evaluation.rendering import make_objects

    log.info("Rendering %d objects into %s.", config.objects, folder)
    box_numbers = [number for number in _BOX_NUMBERS if number <= config.objects]
    solids = make_objects(config.objects, len(box_numbers), config.seed, [_face(path) for path in faces])
    other_numbers = (number for number in count(1) if number not in _BOX_NUMBERS)
    numbers = [*box_numbers, *(next(other_numbers) for _ in solids[len(box_numbers) :])]
    rows = []
    with progress_bar(len(solids) * (1 + 2 * len(_ANGLES)), "Rendering", True) as bar:
        for views in Workers(None, 1).map(lambda i: _render_one(solids[i], numbers[i], folder), range(len(solids))):
            rows += views
            bar.update(len(views))
    # The manifest comes last and whole, so it marks a finished set.
    with (folder / "unfinished.csv").open("w", encoding="utf-8", newline="") as out:
        write_csv(rows, list(rows[0]), out)
    (folder / "unfinished.csv").replace(folder / "manifest.csv")


def _render_one(solid: "Solid", number: int, folder: Path) -> list[dict[str, Any]]:
    from objrec_gpu.evaluation.rendering import render

    label = f"{solid.name.partition('-')[0]}-{number:02}"
    rows = []
    for angle, lighting in [(0, "A"), *((angle, lighting) for lighting in "AB" for angle in _ANGLES)]:
        view = render(solid, angle, _QUERY_SIZE if angle else _MODEL_SIZE, lighting)
        path = f"{'queries' if angle else 'models'}/{label}/{lighting}{angle:+03}.png"
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(view.pixels).save(folder / path, compress_level=1)
        outline = json.dumps(view.outline.round(1).tolist(), separators=(",", ":"))
        role = "query" if angle else "model"
        rows.append(
            {"path": path, "label": label, "role": role, "angle": angle, "lighting": lighting, "polygon": outline}
        )
    return rows


def _face(path: str) -> Any:
    try:
        return load(path, _FACE_SIDE).crop(_FACE_SIDE).pixels
    except ImageError as error:
        raise UsageError(f"{path}, in dataset.faces: {error}.") from error

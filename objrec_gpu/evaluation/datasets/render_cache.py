"""Keep a rendered data set on disk, so that it is rendered once."""

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from PIL import Image

from objrec_gpu.engine.progress import progress_of
from objrec_gpu.engine.workers import Workers
from objrec_gpu.evaluation.fingerprints import code_version, digest
from objrec_gpu.report.text import write_csv
from objrec_gpu.store.lock import writing

log = logging.getLogger(__name__)

Picture = tuple[NDArray[Any], dict[str, Any]]  # (H, W, 3) uint8 RGB, and its row of the manifest
Task = Callable[[], Iterable[Picture]]


def cached_manifest(cache: Path, name: str, key: Any, images: int, plan: Callable[[], Sequence[Task]]) -> Path:
    """Render a set, unless the cache has it, and return its manifest.

    Args:
        cache: The folder of all sets.
        name: Of the set.
        key: All that decides its pictures besides the code, as JSON values.
        images: How many it has.
        plan: Returns the tasks, which then run in parallel. It is not called for a cached set.
    """
    here = Path(__file__).parent
    folder = cache / f"{name}-{digest(code_version(here, here.parent / 'rendering'), key)}"
    folder.mkdir(parents=True, exist_ok=True)
    with writing(folder, wait=True):
        if not (folder / "manifest.csv").exists():
            log.info("Rendering %d images into %s.", images, folder)
            _render_all(plan(), images, folder)
    return folder / "manifest.csv"


def _render_all(tasks: Sequence[Task], images: int, folder: Path) -> None:
    rows = []
    with progress_of(images, "Rendering", True) as advance:
        for saved in Workers(None, 1).map(lambda task: _save(task(), folder), tasks):
            rows += saved
            advance(len(saved))
    # The manifest comes last and whole, so it marks a finished set.
    with (folder / "unfinished.csv").open("w", encoding="utf-8", newline="") as out:
        write_csv(rows, list(rows[0]), out)
    (folder / "unfinished.csv").replace(folder / "manifest.csv")


def _save(pictures: Iterable[Picture], folder: Path) -> list[dict[str, Any]]:
    rows = []
    for pixels, row in pictures:
        (folder / row["path"]).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / row["path"], compress_level=1)
        rows.append(row)
    return rows

"""A rendered stand-in for the 135 images of the PLASTIQUE paper, which cannot be obtained."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from objrec_gpu.evaluation.datasets.render_cache import Picture, Task, cached_manifest
from objrec_gpu.evaluation.settings import DatasetConfig

NOTE = "These are rendered objects of the six kinds in the PLASTIQUE paper. The figures are not the paper's."

_IMAGES = 135


def manifest(config: DatasetConfig, cache: Path) -> Path:
    return cached_manifest(cache, "solids", config.seed, _IMAGES, partial(_plan, config.seed))


def _plan(seed: int) -> list[Task]:
    from objrec_gpu.evaluation.rendering.assembled import KINDS, photograph

    def render_one(index: int) -> Iterator[Picture]:
        number, turn = divmod(index, len(KINDS))
        kind = list(KINDS)[turn]
        row = {"path": f"images/{kind}/{number + 1:02}.png", "label": kind, "role": "image"}
        yield photograph(kind, seed * _IMAGES + index).pixels, row

    return [partial(render_one, index) for index in range(_IMAGES)]

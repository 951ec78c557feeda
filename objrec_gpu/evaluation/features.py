"""The features of a data set, extracted once for each extraction setting and kept in ordinary indexes."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from objrec_gpu.core.errors import ImageError
from objrec_gpu.engine.exhaustive import Exhaustive
from objrec_gpu.engine.index import Index
from objrec_gpu.engine.settings import Settings
from objrec_gpu.evaluation.datasets.dataset import Sample
from objrec_gpu.evaluation.fingerprints import digest, file_stamps, versions
from objrec_gpu.images.decode import load
from objrec_gpu.store.files import write_atomically
from objrec_gpu.store.lock import writing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Extracted:
    images: Exhaustive
    skipped: dict[str, str]  # the reason, by path
    seconds: float  # for each image, when the features were extracted


def extracted(samples: Sequence[Sample], settings: Settings, cache: Path) -> Extracted:
    """Index the samples in the cache. Parallel jobs take turns, so the first extracts and the rest find it done.

    Raises:
        UsageError: if none of them decodes.
    """
    paths = sorted({sample.path for sample in samples})
    folder = cache / "features" / digest(versions(), file_stamps(paths))
    folder.mkdir(parents=True, exist_ok=True)
    index = Index(folder / "index", settings)
    timing = folder / f"{digest(list(index.pipeline.feature_sets))}.seconds"
    with writing(folder, wait=True):
        if not timing.exists():
            log.info("Extracting %s features of %d images.", index.pipeline.name, len(paths))
            _load_kernels(index, paths[0])
        started = time.perf_counter()
        summary = index.add(paths, repair=True, progress=True)
        if not timing.exists():
            seconds = (time.perf_counter() - started) / max(1, summary.added + summary.completed)
            write_atomically(timing, str(seconds).encode())
        return Extracted(Exhaustive(index), summary.skipped, float(timing.read_text()))


def _load_kernels(index: Index, path: str) -> None:
    """Keep the time of compiling or loading kernels out of the time for each image."""
    with suppress(ImageError):
        index.pipeline.extract(list(index.pipeline.extractors), [load(path, index.pipeline.side)])

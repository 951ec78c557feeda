"""`objrec index`."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from objrec_gpu.cli.arguments import parse
from objrec_gpu.cli.jobs import Job, run_jobs
from objrec_gpu.cli.messages import counted
from objrec_gpu.engine.index import Index
from objrec_gpu.images.find import require_existing
from objrec_gpu.report.text import write_jsonl
from objrec_gpu.store.manifest import find_manifest, read_manifest
from objrec_gpu.store.skipped import SKIPPED
from objrec_gpu.store.writer import require_ours

log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    call = parse("index", arguments, least=1)
    path, images = Path(call.paths[0]), call.paths[1:]
    require_ours(path)
    for image in images:
        require_existing(image)
    run_jobs(call, partial(update, path, images), find_manifest(path) if images else read_manifest(path))


def update(path: Path, images: Sequence[str], job: Job) -> None:
    # The jobs of a sweep share the index, and take turns.
    index = Index(path, replace(job.settings, wait=job.settings.wait or job.number is not None))
    started = time.perf_counter()
    summary = index.add(images, repair=True, progress=True)
    seconds, info = time.perf_counter() - started, index.info()
    changes = {
        "added": summary.added,
        "updated": summary.updated,
        "unchanged": summary.unchanged,
        "dropped": summary.dropped,
        "vanished but kept": summary.held,
        "left out since their removal": summary.kept_out,
        "given new features": summary.completed,
    }
    done = ", ".join(f"{count:,} {change}" for change, count in changes.items() if count) or "Nothing to do"
    holds = f"{counted(info['images'], 'image')} with {counted(info['labels'], 'label')}"
    log.info("%s in %.1f s. %s holds %s.", done, seconds, path, holds)
    if summary.skipped:
        log.warning("Skipped %s. The reasons are in %s.", counted(len(summary.skipped), "file"), path / SKIPPED)
    if summary.other_files:
        log.info("Ignored %s other than images.", counted(summary.other_files, "file"))
    if job.settings.format == "jsonl":
        write_jsonl([info | vars(summary) | {"skipped": len(summary.skipped)} | job.tag], job.out)

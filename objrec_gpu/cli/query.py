"""`objrec query`."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from objrec_gpu.cli.arguments import parse
from objrec_gpu.cli.jobs import Job, run_jobs
from objrec_gpu.core.results import Result
from objrec_gpu.engine.index import Index
from objrec_gpu.engine.progress import progress_of
from objrec_gpu.engine.sources import image_files
from objrec_gpu.images.archives import Located
from objrec_gpu.images.find import path_order
from objrec_gpu.report.text import write_results
from objrec_gpu.store.manifest import read_manifest

log = logging.getLogger(__name__)

_WORTH_A_BAR = 100  # queries


def main(arguments: Sequence[str]) -> None:
    call = parse("query", arguments, least=2)
    path = Path(call.paths[0])
    manifest = read_manifest(path)
    queries = sorted({file for named in call.paths[1:] for file in image_files(named)}, key=path_order)
    run_jobs(call, partial(search, path, queries), manifest)


def search(path: Path, queries: Sequence[str], job: Job) -> None:
    settings, report = job.settings, None
    results = Index(path, settings).query_many([*map(Located, queries)], explain=settings.report is not None)
    if settings.report is not None:
        from objrec_gpu.report.html import QueryReport

        page = Path(settings.report)
        page = page if job.number is None else page.with_stem(f"{page.stem}-{job.number}")
        report = QueryReport(page, " ".join([f"{path.name}, method={settings.method.name}", *job.tag.values()]))
        results = report.collect(results)
    # On a terminal, the results themselves show the progress.
    show_bar = len(queries) >= _WORTH_A_BAR and not job.out.isatty()
    write_results(_watched(results, len(queries), show_bar), settings.format, job.out, job.tag)
    if report:
        report.write()
        log.info("Report: %s", report.path)


def _watched(results: Iterable[Result], total: int, show_bar: bool) -> Iterator[Result]:
    """Pass results on, and sum up on stderr what a reader of JSON or CSV could miss."""
    unusable, warned = 0, Counter[str]()
    with progress_of(total, "Querying", show_bar) as advance:
        for result in results:
            unusable += result.error is not None
            warned.update(result.warnings)
            advance(1)
            yield result
    for warning, count in warned.items():
        log.warning("Warning for %d of %d queries: %s.", count, total, warning)
    if unusable:
        log.warning("%d of %d queries could not be used. Their results say why.", unusable, total)

"""Accuracy, speed and memory up to a million images. See scripts/large_indexes.py for what it builds."""

import json
import os
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from benchmark import CORES, cost, scratch, seconds
from distractors import distractor_folders
from large_indexes import FILES, GENERATED, index_of, snapshot, work_folder
from peers import FaissPeer
from results_page import OBJREC, Table, run_tables

from objrec_gpu import Index
from objrec_gpu.core.features import Array
from objrec_gpu.engine.sources import image_files
from objrec_gpu.images.decode import full_size, load
from objrec_gpu.methods.keypoints.sieve import SIEVE
from objrec_gpu.store.catalogue import Catalogue
from objrec_gpu.store.manifest import read_manifest
from objrec_gpu.store.shards import Shards

# For each method: the features that it is searched in, and its sets, each with a step through its queries.
_ASKED = {
    "auto": ("auto", {"covers": 1, "cartons": 1}),
    "mns": ("auto", {"household": 1, "coil": 4}),
    "histogram": ("auto", {"household": 1, "coil": 4}),
    "arg": ("arg", {"covers": 2, "cartons": 4, "coil": 8}),
    "plastique": ("plastique", {"household": 1, "coil": 4}),
}
_TIMED = 40  # queries


def _queries(data: Path, sets: dict[str, int]) -> list[str]:
    return [path for name, step in sets.items() for path in image_files(str(data / name / "queries"))[::step]]


def _models(query: str) -> Path:
    folder = Path(query).parent
    return folder.parents[1] / "models" / folder.name


@cache
def _right(path: Path, method: str, queries: tuple[str, ...], search: str = "auto") -> dict[str, bool]:
    results = Index.open(path, method, search=search).query_many(queries, top=1)
    return {one.query: bool(one.hits) and Path(one.hits[0].path).parent == _models(one.query) for one in results}


def _percent(values: Sequence[bool]) -> str:
    return f"{100 * np.mean(values):.1f}"


def large_accuracy(options: Namespace) -> Table:
    """False accepts are of the queries of every other object, with that object removed."""
    sets = _ASKED["auto"][1]
    table = [["distractors", *(f"{name}, {what}" for name in sets for what in ("rank 1", "false accepts"))]]
    for count in FILES["auto"]:
        path, row = index_of(options, "auto", count), [f"{count:,}"]
        right = _right(path, "auto", tuple(_queries(options.data, sets)))
        with TemporaryDirectory(dir=work_folder()) as folder:
            index = Index.open(snapshot(path, Path(folder)))
            for name in sets:
                queries = _queries(options.data, {name: 1})
                absent = sorted(set(map(_models, queries)))[::2]
                index.remove(absent)
                results = index.query_many([query for query in queries if _models(query) in absent], top=1)
                row += [_percent([right[query] for query in queries]), _percent([one.match for one in results])]
        table.append(row)
    return table


def large_loss(options: Namespace) -> Table:
    """Only the queries that the sieves get wrong are searched exhaustively, so what the sieves gain is not counted."""
    table = [["method", "queries", "distractors", "rank 1", "lost, at most", "rank 1 at a million", "lost, at most"]]
    for method, (stored, sets) in _ASKED.items():
        count, queries = FILES[stored][-1], tuple(_queries(options.data, sets))
        path = index_of(options, stored, count)
        right = _right(path, method, queries)
        exact = right | _right(path, method, tuple(query for query in queries if not right[query]), "exhaustive")
        row = [f"`{method}`", str(len(queries)), f"{count:,}"]
        largest = GENERATED[stored][-1]
        for found in [right, *([_right(index_of(options, stored, largest), method, queries)] * (largest == 10**6))]:
            row += [_percent([*found.values()]), _percent([exact[query] and not found[query] for query in queries])]
        table.append([*row, "", ""][: len(table[0])])
    return table


def _time_queries(small: str, path: str, method: str, *queries: str) -> None:
    """In a process of its own, for its memory. No query is asked twice, since its candidates would then be cached."""
    Index.open(small, method).query(queries[0])  # loads the code
    started = time.perf_counter()
    index = Index.open(path, method)
    index.query(queries[0])
    first = time.perf_counter() - started
    times = [seconds(partial(index.query, query)) for query in queries[1:]][-_TIMED:]
    mirrored = [full_size(query)[:, ::-1].copy() for query in queries[-_TIMED :: _TIMED // 8]]
    strangers = [seconds(partial(index.query, pixels)) for pixels in mirrored]
    print(json.dumps([first, np.median(times), np.mean(times), np.median(strangers)]), file=sys.stderr)


def _read_sieves(path: Path) -> None:
    """Into the system's cache, where a machine that serves queries has them."""
    for blocks in read_manifest(path).sieves.values():
        for block in blocks:
            Shards(path).is_sound(block.shard)


def large_search(options: Namespace) -> Table:
    table = [["method", "distractors", "open and first query", "warm, median", "mean", "mirrored", "peak memory"]]
    for method, (stored, sets) in _ASKED.items():
        queries = np.random.default_rng(0).permutation(_queries(options.data, sets))[: _TIMED * 3 // 2]
        for count in [*FILES[stored][1:], *GENERATED[stored]]:
            _read_sieves(index_of(options, stored, count))
            paths = [index_of(options, stored, size) for size in (FILES[stored][1], count)]
            spent = cost([sys.executable, __file__, "--time", *paths, method, *queries])
            times = [f"{1000 * value:,.0f} ms" for value in json.loads(spent.messages.splitlines()[-1])]
            table.append([f"`{method}`", f"{count:,}", *times, f"{spent.megabytes:,.0f} MB"])
    return table


def large_indexing(options: Namespace) -> Table:
    """Each row is the `objrec index` that took the index from the size before to this one."""
    table = [["method", "distractors", "work", "CPU time an image", "peak memory", "features", "sieves"]]
    for method in FILES:
        for count in [*FILES[method][1:], *GENERATED[method]]:
            path = index_of(options, method, count)
            spent, info = json.loads(path.with_suffix(".json").read_text()), Index.open(path).info()
            row = [f"`{method}`", f"{count:,}", "files to index" if count in FILES[method] else "sync and sieves"]
            row += [f"{1000 * spent['cpu_seconds'] / spent['added']:.1f} ms", f"{spent['megabytes']:,.0f} MB"]
            table.append([*row, *(f"{info[key] / 1e9:.2f} GB" for key in ("feature_bytes", "sieve_bytes"))])
    return table


def _list_and_stat(folders: Sequence[str]) -> list[tuple[int, int]]:
    paths = (os.path.join(parent, name) for top in folders for parent, _, names in os.walk(top) for name in names)
    return [(status.st_size, status.st_mtime_ns) for status in map(os.stat, paths)]


def large_upkeep(options: Namespace) -> Table:
    """From Python, with the code loaded."""
    table = [["distractors", "add one", "remove one", "sync, nothing to do", "`os.walk` and `stat`", "`check`"]]
    photos = image_files(str(options.data / "covers" / "queries"))
    for count in (FILES["auto"][-1], GENERATED["auto"][-1]):
        with TemporaryDirectory(dir=work_folder()) as folder:
            index = Index.open(snapshot(index_of(options, "auto", count), Path(folder)))
            index.add(photos[0])
            folders = index.info()["folders"]
            _list_and_stat(folders)
            works: list[Callable[[], object]] = [
                partial(index.add, photos[1]),
                partial(index.remove, photos[1]),
                partial(index.add, folders),
            ]
            works += [partial(_list_and_stat, folders), partial(index.check)]
            table.append([f"{count:,}", *(f"{seconds(work):.2f} s" for work in works)])
    return table


def large_batch(options: Namespace) -> Table:
    """With the quickest method, since it is the memory that is in question."""
    table = [["queries", "peak memory"]]
    path, folders = index_of(options, "auto", 10_000), distractor_folders(options.data, work_folder(), 100_000)
    for own in (folders[:1], folders):
        spent = cost([*OBJREC, "query", path, *own, "method=histogram", "top=1", "candidates=8", "format=jsonl"])
        table.append([f"{10_000 * len(own):,}", f"{spent.megabytes:.0f} MB"])
    return table


def large_ray(options: Namespace) -> Table:
    """The whole command, the start of Ray and of its workers included."""
    table = [["files a second", "files", "local", f"Ray, {CORES} workers"]]
    folders, rates = distractor_folders(options.data, work_folder(), 10_000), []
    for executor in (["executor=local"], ["executor=ray", f"executor.workers={CORES}"]):
        with scratch():
            rates.append(10_000 / cost([*OBJREC, "index", "index", *folders, *executor]).seconds)
    return [*table, ["`auto`", "10,000", f"{rates[0]:.0f}", f"{rates[1]:.0f} ({rates[1] / rates[0]:.0%})"]]


def large_faiss(options: Namespace) -> Table:
    """The keypoints' sieve alone, on cartons among 10,000 distractors, with one thread."""
    index = Index.open(index_of(options, "auto", 10_000), "keypoints")
    manifest, shards, asking = read_manifest(index.path), Shards(index.path), index.pipeline.asking
    (block,), (key,) = manifest.sieves[next(iter(index.pipeline.sieves))], asking.feature_sets
    arrays, queries = shards.mapped(block.shard), _queries(options.data, {"cartons": 1})
    folders = [Path(path).parent for path in Catalogue(shards.read(manifest.segments[0].catalogue)).paths("")]
    asked = [asking.extract([key], [load(query, asking.side)])[key]["points"] for query in queries]
    peer = FaissPeer([shards.read(member)["points"] for member in block.members])
    contestants: dict[str, tuple[Callable[[Any], Array], int]] = {
        "objrec": (lambda points: SIEVE.scores(SIEVE.probe(points), arrays), shards.size(block.shard)),
        **{f"FAISS, {cells} cells": (partial(peer.scores, cells=cells), peer.size) for cells in (24, 96)},
    }
    table = [["", "in the best 5", "in the best 50", "a query", "size"]]
    for name, (score, size) in contestants.items():
        score(asked[0])
        started, found = time.perf_counter(), [*map(score, asked)]
        each = (time.perf_counter() - started) / len(asked)
        ranks = [(own >= own[folders.index(_models(query))]).sum() for own, query in zip(found, queries, strict=True)]
        recalls = [_percent([rank <= depth for rank in ranks]) for depth in (5, 50)]
        table.append([name, *recalls, f"{1000 * each:.0f} ms", f"{size / 1e6:.0f} MB"])
    return table


if __name__ == "__main__":
    if sys.argv[1:2] == ["--time"]:
        _time_queries(*sys.argv[2:])
    else:
        tables = (
            large_indexing,
            large_search,
            large_accuracy,
            large_loss,
            large_upkeep,
            large_batch,
            large_ray,
            large_faiss,
        )
        run_tables(__doc__, {make.__name__: make for make in tables})

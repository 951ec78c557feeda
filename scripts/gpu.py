"""Speed on a GPU, beside the CPUs of the same machine. Pass `--device cuda`."""

import os
import time
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from benchmark import CORES, Timed, best_rates, copies, index_afresh, kernels, query_all, query_singly, scratch
from peers import decode_only
from results_page import Table, run_tables

from objrec_gpu import Index
from objrec_gpu.core.features import take
from objrec_gpu.engine.sources import image_files
from objrec_gpu.images.decode import load
from objrec_gpu.store.catalogue import Entry
from objrec_gpu.store.writer import open_writer

# How many are indexed, and how many asked.
_FILES = {"auto": (30_000, 3_000), "mns": (200_000, 20_000), "arg": (8_000, 3_000), "plastique": (8_000, 3_000)}
_STORED = 1_000_000


def _links(photos: Sequence[str], count: int, folder: str) -> list[str]:
    """Like `copies`, without the disk space."""
    originals, files = copies(photos, len(photos), f"{folder}-originals"), [f"{folder}/{i}.jpg" for i in range(count)]
    Path(folder).mkdir()
    for number, file in enumerate(files):
        os.link(originals[number % len(originals)], file)
    return files


def gpu_throughput(options: Namespace) -> Table:
    photos, models = image_files(str(options.data / "covers" / "queries")), str(options.data / "covers" / "models")
    table = [["images a second", "device", "indexing", "decoding alone", "queries", "one call each"]]
    with scratch():
        for method, (indexed, asked) in _FILES.items():
            files = _links(photos, indexed, method)
            for device in (options.device, "cpu"):
                index = index_afresh(models, device, method, "models")
                index.query(photos[0])
                contestants: dict[str, Timed] = {
                    "indexing": (indexed, partial(index_afresh, method, device, method)),
                    "decoding": (len(files[:20_000]), partial(decode_only, files[:20_000], CORES)),
                    "queries": (asked, partial(query_all, index, files[:asked])),
                    "singly": (20, partial(query_singly, index, photos[:20])),
                }
                rates = best_rates(contestants, rounds=1).values()
                table.append([f"`{method}`", device, *(f"{rate:,.0f}" for rate in rates)])
    return table


def gpu_search(options: Namespace) -> Table:
    """The whole of `Index.query`, from the file to ten located hits."""
    photos = image_files(str(options.data / "covers" / "queries"))
    strangers = image_files(str(options.data / "household" / "queries"))[::15]
    table = [["`shard_images`", "first query, which loads the index", "warm query"]]
    for shard_images in (2048, 32768):
        with scratch():
            index = Index.create("index", "mns", device=options.device, top=10, cache_mb=16384, search="exhaustive")
            _fill(index, photos, shard_images)
            started = time.perf_counter()
            index.query(strangers[0])
            first = time.perf_counter() - started
            rate = best_rates({"": (len(strangers), partial(query_singly, index, strangers))}, rounds=2)[""]
        table.append([f"{shard_images:,}", f"{first:.0f} s", f"{1000 / rate:.0f} ms"])
    return table


def _fill(index: Index, photos: Sequence[str], shard_images: int) -> None:
    """Store the signatures of the photos over and over, each time under another colour cast."""
    pipeline, random = index.pipeline, np.random.default_rng(0)
    (key,) = pipeline.feature_sets
    real = pipeline.extract([key], [load(photo, pipeline.side) for photo in photos])[key]
    with open_writer(index.path, pipeline.name, wait=False) as writer:
        for start in range(0, _STORED, shard_images):
            numbers = np.arange(start, min(start + shard_images, _STORED))
            features = take(real, numbers % len(photos))
            pairs = features["pairs"]
            casts = np.tile(random.integers(-40, 41, (len(numbers), 3), np.int16), 2).repeat(pairs.counts, 0)
            pairs.columns["colours"][:] = (pairs["colours"] + casts).clip(0, 255)
            entries = [Entry("/generated", f"{number}.jpg", str(number), 0, 0, 0, 640, 480) for number in numbers]
            writer.append(entries, {key: features})
        writer.commit()


if __name__ == "__main__":
    run_tables(__doc__, {"gpu_throughput": gpu_throughput, "gpu_search": gpu_search, "gpu_kernels": kernels})

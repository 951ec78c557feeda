"""Speed and memory beside the peers, in one run. Run it on an otherwise idle machine."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager, suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch
from peers import DinoPeer, SiftPeer, decode_only
from PIL import Image
from results_page import OBJREC, Table, run_tables

from objrec_gpu import Index
from objrec_gpu.core.features import take
from objrec_gpu.engine.compose import load_settings
from objrec_gpu.engine.pipeline import Pipeline
from objrec_gpu.engine.sources import image_files
from objrec_gpu.images.decode import load
from objrec_gpu.methods.contract import Method

CORES = len(psutil.Process().cpu_affinity()) if hasattr(psutil.Process, "cpu_affinity") else os.cpu_count() or 1
FILES = {"auto": 300, "mns": 2000, "arg": 300, "plastique": 300}  # enough to keep a CPU busy for some seconds
Timed = tuple[int, Callable[[], object]]  # how many items a call handles, and the call


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def best_rates(contestants: Mapping[str, Timed], rounds: int = 3) -> dict[str, float]:
    """Items a second. The contestants take turns, so that a slow spell of the machine hits them all."""
    rates = dict.fromkeys(contestants, 0.0)
    for _ in range(rounds):
        for name, (count, work) in contestants.items():
            rates[name] = max(rates[name], count / seconds(work))
    return rates


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # resident, at the peak
    messages: str
    cpu_seconds: float


def cost(command: Sequence[object]) -> Cost:
    with tempfile.TemporaryFile("w+") as messages:
        started, peak, used = time.perf_counter(), 0, 0.0
        process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=messages)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak, used = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
            time.sleep(0.01)
        spent = time.perf_counter() - started
        messages.seek(0)
        if process.returncode:
            raise RuntimeError(messages.read())
        return Cost(spent, peak / 1e6, messages.read(), used)


@contextmanager
def scratch() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def copies(photos: Sequence[str], count: int, folder: str) -> list[str]:
    """Fill a folder by repeating the photos. Nothing in objrec notices that two files are the same."""
    Path(folder).mkdir(parents=True)
    return [shutil.copy(photos[i % len(photos)], f"{folder}/{i}{Path(photos[0]).suffix}") for i in range(count)]


def index_afresh(images: str | Sequence[str], device: str, method: str = "mns", path: str = "index") -> Index:
    shutil.rmtree(path, ignore_errors=True)
    index = Index.create(path, method=method, device=device)
    index.add(images)
    return index


def throughput(options: Namespace) -> Table:
    photos, models = (image_files(str(options.data / "covers" / part)) for part in ("queries", "models"))
    peers = {"loop": SiftPeer(1), "pool": SiftPeer(CORES)}
    indexing: dict[str, Timed] = {name: (len(photos), partial(peer.index, photos)) for name, peer in peers.items()}
    querying: dict[str, Timed] = {name: (len(photos), partial(peer.query, photos)) for name, peer in peers.items()}
    with scratch():
        for method, count in FILES.items():
            files = copies(photos, count, method)
            indexing[f"`{method}` indexing"] = len(files), partial(index_afresh, method, options.device, method)
            indexing.setdefault("decoding", (len(files), partial(decode_only, files, CORES)))
            index = index_afresh(str(options.data / "covers" / "models"), options.device, method, f"{method}.objrec")
            querying[f"`{method}` queries"] = count // 2, partial(query_all, index, files[: count // 2])
            querying[f"`{method}` queries, one call each"] = len(photos), partial(query_singly, index, photos)
        # Where no match is sure, the cascade runs to its end.
        strangers = index_afresh(str(options.data / "shop" / "models"), options.device, "auto", "strangers")
        querying["`auto` queries that match nothing"] = 50, partial(query_all, strangers, photos[:50])
        measured = [best_rates(indexing)]
        for peer in peers.values():
            peer.index(models)
            peer.prepare()
        measured.append(best_rates(querying, rounds=2))
    table = [["images a second", "objrec", "SIFT", "SIFT, a thread for each core", "decoding alone"]]
    for rates in measured:
        limit, theirs = rates.pop("decoding", None), [rates.pop(name) for name in peers]
        for work, ours in rates.items():
            against = [f"{rate:.1f} ({ours / rate:.1f}x)" for rate in theirs]
            table.append([work, f"{ours:,.0f}", *against, f"{limit:,.0f} ({ours / limit:.0%})" if limit else ""])
    return table


def networks(options: Namespace) -> Table:
    photos, models = (image_files(str(options.data / "covers" / part)) for part in ("queries", "models"))
    peer, count = DinoPeer(options.device), len(photos)
    contestants: dict[str, Timed] = {"indexing": (count, partial(peer.index, photos))}
    contestants["queries"] = count, partial(peer.query, photos)
    with scratch():
        copies(photos, count, "photos")
        for method in ("embedding", "deep"):
            index = index_afresh(str(Path(models[0]).parents[1]), options.device, method, method)
            contestants[f"`{method}` indexing"] = count, partial(index_afresh, "photos", options.device, method)
            contestants[f"`{method}` queries"] = count, partial(query_all, index, photos)
        rates = best_rates(contestants, rounds=2)
    theirs = {work: rates.pop(work) for work in ("indexing", "queries")}
    rows = [(name, ours, theirs[name.split()[1]]) for name, ours in rates.items()]
    return [
        ["images a second", "objrec", "DINOv2"],
        *([name, f"{ours:.1f}", f"{rate:.1f} ({ours / rate:.1f}x)"] for name, ours, rate in rows),
    ]


def query_all(index: Index, photos: Sequence[str]) -> None:
    list(index.query_many(photos))


def query_singly(index: Index, photos: Sequence[str]) -> None:
    for photo in photos:
        index.query(photo)


def startup(options: Namespace) -> Table:
    photo = image_files(str(options.data / "covers" / "queries"))[0]
    commands = {
        "import torch": [sys.executable, "-c", "import torch"],
        "objrec --help": [*OBJREC, "--help"],
        "objrec info": [*OBJREC, "info", "index"],
        "objrec query": [*OBJREC, "query", "index", photo, f"device={options.device}"],
    }
    with scratch():
        index_afresh(str(options.data / "covers" / "models"), options.device, "auto")
        rates = best_rates({name: (1, partial(cost, command)) for name, command in commands.items()}, rounds=5)
    rows = [[f"`{name}`", f"{1 / rate:.2f}", f"{rates['import torch'] / rate:.2f}x"] for name, rate in rates.items()]
    return [["from a cold start", "seconds", "against importing torch"], *rows]


def kernels(options: Namespace) -> Table:
    """From decoded pictures and from prepared features, so without files. On a CPU, in one thread."""
    on_gpu = options.device != "cpu"
    photos = image_files(str(options.data / "covers" / "queries"))
    pictures = [load(Image.open(photo).resize((360, 288)), 360) for photo in photos]
    batch, stored = (pictures * 10, 200_000) if on_gpu else (pictures[:32], 2000)
    table = [["kernels", "extraction, images a second", f"bounds for {stored:,} images", "scores for 100"]]
    torch.set_num_threads(1)
    for choice in ("torch", "auto"):
        pipeline = Pipeline(load_settings(["method=mns", f"device={options.device}", f"kernels={choice}"]))
        method, features = pipeline.method, pipeline.method.extractors["mns"].extract(pictures)
        gallery = method.prepare({"mns": take(features, np.arange(stored) % len(pictures))})
        (query,) = pipeline.queries(pictures[:1])
        extraction, bounds, scores = best_rates(
            {
                "extraction": (len(batch), partial(method.extractors["mns"].extract, batch)),
                "bounds": (1, partial(method.candidates, query, gallery, np.arange(stored))),
                "scores": (1, partial(method.score, query, gallery, np.arange(100), 0.0)),
            }
        ).values()
        table.append([choice, f"{extraction:,.0f}", f"{1000 / bounds:.1f} ms", f"{1000 / scores:.1f} ms"])
    torch.set_num_threads(CORES)
    return table


def voting(options: Namespace) -> Table:
    """PLASTIQUE over graphs of real pictures, repeated, in segments of the usual size. In one thread, without files."""
    pipeline = Pipeline(load_settings(["method=plastique_vote", f"device={options.device}"]))
    files = [file for name in ("products", "six") for file in image_files(str(options.data / name / "images"))]
    pictures, rows = [load(file, pipeline.side) for file in files], np.arange(2000)
    features = pipeline.method.extractors["plastique"].extract(pictures)
    table, queries = [["100,000 graphs", "for each query"]], pipeline.queries(pictures[::12])
    segments = [{"plastique": take(features, (rows + start) % len(files))} for start in range(0, 100_000, len(rows))]

    def score_all(method: Method[Any, Any], galleries: Sequence[object]) -> None:
        for query, gallery in product(queries, galleries):
            method.candidates(query, gallery, rows)

    torch.set_num_threads(1)
    for work, name in (("the vote", "plastique_vote"), ("the vote and the contour maps", "plastique")):
        method = Pipeline(load_settings([f"method={name}", f"device={options.device}"])).method
        rate = best_rates({"": (len(queries), partial(score_all, method, [*map(method.prepare, segments)]))})[""]
        table.append([work, f"{1000 / rate:.0f} ms"])
    torch.set_num_threads(CORES)
    return table


def evaluation(options: Namespace) -> Table:
    coil, command = options.data / "coil", [*OBJREC, "eval", "method=mns", f"device={options.device}"]
    distances = [f"{0.16 + 0.01 * step:.2f}" for step in range(20)]
    with scratch():
        separate = sum(cost([*command, coil, "cache=false", f"method.max_distance={one}"]).seconds for one in distances)
        swept, again = (cost([*command, coil, "-m", f"method.max_distance={','.join(distances)}"]) for _ in range(2))
        shutil.copytree(coil / "models", "large/models")
        for label in (coil / "queries").iterdir():
            copies(image_files(str(label)), 8 * len(list(label.iterdir())), f"large/queries/{label.name}")
        large, queries = cost([*command, "large"]), len(image_files("large/queries"))
    extractions = swept.messages.count("Extracting")
    return [
        ["`objrec eval` on coil", "seconds", ""],
        ["20 matching settings, each a separate run with `cache=false`", f"{separate:.0f}", ""],
        [
            "the same as one sweep",
            f"{swept.seconds:.0f}",
            f"{swept.seconds / separate:.0%} of that; {extractions} extractions (models, queries)",
        ],
        ["the sweep again", f"{again.seconds:.0f}", ""],
        [f"{queries:,} queries", f"{large.seconds:.0f}", f"peak memory {large.megabytes:.0f} MB"],
    ]


if __name__ == "__main__":
    run_tables(__doc__, {make.__name__: make for make in (throughput, networks, startup, kernels, voting, evaluation)})

"""What HTTP adds to a query, the server under load, and browsing a million images. Run it on an idle machine."""

import io
import itertools
import re
import subprocess
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx
import numpy as np
import psutil
from benchmark import index_afresh, scratch, seconds
from distractors import distractor_folders
from PIL import Image
from results_page import OBJREC, Table, run_tables

from objrec_gpu import Index
from objrec_gpu.engine.sources import image_files
from objrec_gpu.engine.thumbnails import THUMBNAILS, ThumbnailExtractor
from objrec_gpu.images.decode import load
from objrec_gpu.store.catalogue import Entry
from objrec_gpu.store.writer import open_writer

_CLIENTS, _SECONDS, _WINDOWS = 16, 60, 6
_STORED, _SEGMENT = 1_000_000, 2000


class Server(NamedTuple):
    url: str
    process: psutil.Process

    def client(self) -> httpx.Client:
        return httpx.Client(base_url=f"{self.url}api/", timeout=300, trust_env=False)

    @property
    def megabytes(self) -> float:
        return float(self.process.memory_info().rss / 1e6)


@contextmanager
def serving(index: Path, *overrides: str) -> Iterator[Server]:
    with subprocess.Popen([*OBJREC, "serve", index, "port=0", *overrides], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
            yield Server(url, psutil.Process(server.pid))
        finally:
            server.terminate()


def _milliseconds(work: Callable[..., object], *arguments: object) -> float:
    return 1000 * seconds(partial(work, *arguments))


def _resized(path: str, size: tuple[int, int]) -> bytes:
    """With a sensor's noise, so that a large file has the bytes of a real one."""
    pixels, file = np.array(Image.open(path).convert("RGB").resize(size)), io.BytesIO()
    noise = np.random.default_rng(0).integers(-8, 9, (*pixels.shape[:2], 1), np.int16)
    Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=92)
    return file.getvalue()


def _ask(client: httpx.Client, content: bytes) -> httpx.Response:
    return client.post("query", files={"image": content})


def http_overhead(options: Namespace) -> Table:
    """Each query goes to Python and to the server in turn."""
    photos = image_files(str(options.data / "covers" / "queries"))
    inputs = {
        "160x120": [_resized(path, (160, 120)) for path in photos[:30]],
        "640x480": [Path(path).read_bytes() for path in photos],
        "4000x3000": [_resized(path, (4000, 3000)) for path in photos[:10]],
    }
    table = [["`method=`", "JPEG", "KB", "`Index.query`, ms", "over HTTP, ms", "added, ms", "added"]]
    for method in ("auto", "mns", "plastique"):
        with scratch():
            index = index_afresh(str(options.data / "covers" / "models"), options.device, method)
            with serving(index.path, f"device={options.device}") as server, server.client() as client:
                for size, files in inputs.items():
                    index.query(files[0]), _ask(client, files[0]).raise_for_status()
                    pairs = []
                    for content in files * (1 + 30 // len(files)):
                        ours = _milliseconds(index.query, content)
                        time.sleep(0.05)  # until the other process's threads have stopped spinning
                        pairs.append((ours, _milliseconds(_ask, client, content)))
                        time.sleep(0.05)
                    direct, served = map(median, zip(*pairs, strict=True))
                    added, kilobytes = median(b - a for a, b in pairs), median(map(len, files)) / 1000
                    figures = f"{kilobytes:,.0f}", f"{direct:.1f}", f"{served:.1f}", f"{added:.1f}"
                    table.append([f"`{method}`", size, *figures, f"{added / direct:.0%}"])
    return table


class _Call(NamedTuple):
    ended: float
    milliseconds: float
    outcome: str  # right, wrong or error


def _keep_asking(server: Server, answers: Sequence[tuple[bytes, str]], until: float) -> list[_Call]:
    calls = []
    with server.client() as client:
        for content, best in itertools.takewhile(lambda _: time.monotonic() < until, itertools.cycle(answers)):
            started = time.monotonic()
            try:
                hits = _ask(client, content).raise_for_status().json()["hits"]
                outcome = "right" if hits and hits[0]["path"] == best else "wrong"
            except httpx.HTTPError:
                outcome = "error"
            calls.append(_Call(ended := time.monotonic(), 1000 * (ended - started), outcome))
    return calls


def http_load(options: Namespace) -> Table:
    """An answer is wrong if its best hit is not the one that Python gave before the run, for a query that matched."""
    photos = image_files(str(options.data / "covers" / "queries"))
    table = [["seconds", "stored images", "answers a second", "median, ms", "errors", "wrong", "server, MB"]]
    with scratch():
        (distractors,) = distractor_folders(options.data, Path.cwd(), 10_000)
        index = index_afresh(str(options.data / "covers" / "models"), options.device, "auto")
        answers = [(Path(one.query).read_bytes(), one.hits[0].path) for one in index.query_many(photos) if one.match]
        shares = [answers[number::_CLIENTS] for number in range(_CLIENTS)]
        command = [*OBJREC, "index", str(index.path), str(distractors), "shard_images=128", f"device={options.device}"]
        with serving(index.path, f"device={options.device}") as server, ThreadPoolExecutor(_CLIENTS) as pool:

            def run(label: str, seconds: float, windows: int) -> None:
                started, samples, step = time.monotonic(), [], seconds / windows
                clients = [pool.submit(_keep_asking, server, share, started + seconds) for share in shares]
                for window in range(1, windows + 1):
                    time.sleep(max(0, started + window * step - time.monotonic()))
                    samples.append((len(index), server.megabytes))
                calls = [call for client in clients for call in client.result()]
                for window, (stored, megabytes) in enumerate(samples):
                    timely = [call for call in calls if (call.ended - started) // step == window]
                    own = timely + [call for call in calls if window == windows - 1 and call.ended > started + seconds]
                    faults = [str(sum(call.outcome == kind for call in own)) for kind in ("error", "wrong")]
                    speed = f"{len(timely) / step:.1f}", f"{median(call.milliseconds for call in own):,.0f}"
                    span = f"{window * step:.0f} to {(window + 1) * step:.0f}, {label}"
                    table.append([span, f"{stored:,}", *speed, *faults, f"{megabytes:,.0f}"])

            _keep_asking(server, answers, time.monotonic() + 5)
            run("before", _SECONDS / 2, _WINDOWS // 2)
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as writer:
                run("while indexing", _SECONDS, _WINDOWS)
                if writer.poll() is not None:
                    raise RuntimeError("The indexing run ended before the clients did.")
                writer.terminate()
            run("after", _SECONDS / 2, _WINDOWS // 2)
    return table


def http_browsing(options: Namespace) -> Table:
    """Of an index that has only names and thumbnails, and the same thumbnails in every segment."""
    photos = [load(path, 160) for path in image_files(str(options.data / "covers" / "queries"))]
    thumbnails = ThumbnailExtractor().extract([photos[row % len(photos)] for row in range(_SEGMENT)])
    with scratch():
        index = Index.create("index", "mns", device=options.device)
        with open_writer(index.path, "mns", wait=False) as writer:
            for numbers in np.arange(_STORED).reshape(-1, _SEGMENT).tolist():
                names = [(f"aisle-{n // 999}/IMG_{n:07}.jpg", f"Product {n // 9}") for n in numbers]
                writer.append([Entry("/photos", *name, 0, 0, 0, 640, 480) for name in names], {THUMBNAILS: thumbnails})
            writer.commit()
        with serving(index.path) as server, server.client() as client:
            client.get("index")

            def show(**parameters: int | str) -> None:
                for image in client.get("images", params=parameters).raise_for_status().json()["images"]:
                    client.get(f"images/{image['id']}/thumbnail").raise_for_status()

            steps: dict[str, Callable[[int], object]] = {
                "a page of 60 with its thumbnails": lambda turn: show(start=turn * 99_991),
                "the list of a page alone": lambda turn: client.get("images", params={"start": turn * 88_811}),
                "a filter by text": lambda turn: client.get("images", params={"text": f"product {turn}42"}),
                "the state of the index": lambda turn: client.get("index"),
            }
            table = [["1,000,000 images", "first, ms", "median of the next ten, ms"]]
            for name, step in steps.items():
                first, *later = (_milliseconds(step, turn) for turn in range(11))
                table.append([name, f"{first:,.0f}", f"{median(later):,.0f}"])
    return table


if __name__ == "__main__":
    run_tables(__doc__, {"http_overhead": http_overhead, "http_load": http_load, "http_browsing": http_browsing})

"""Every method through every interface, cold and warm, on each kind of file and on a small and a large index.

Run it on an idle machine. The large indexes take up to an hour, and are kept in the folder OBJREC_WORK.
"""

import json
import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import median

import httpx
from benchmark import CORES, cost, index_afresh, scratch, seconds
from distractors import distractor_folders
from large_indexes import index_of, work_folder
from peers import DinoPeer, SiftPeer, decode_only
from photos import Kind, make_photos
from results_page import OBJREC, Table, run_tables
from web import serving

from objrec_gpu import Index
from objrec_gpu.engine.sources import image_files

_METHODS = ("auto", "deep", "keypoints", "embedding", "mns", "histogram", "arg", "plastique")
_PART_OF = {"keypoints": "auto", "embedding": "deep"}  # whose large index has their features too
_USUAL = Kind(640, 480, "jpg")
# How many files of each kind are indexed, and how many of those are asked.
_KINDS = {
    Kind(*size, suffix): counts
    for size, counts in {(160, 120): (128, 10), (640, 480): (64, 10), (4000, 3000): (4, 4)}.items()
    for suffix in ("jpg", "png")
}
_FEW, _MANY = 10, 10_000  # stored images
_FROM_PYTHON = "import sys, objrec_gpu; objrec_gpu.Index.open(sys.argv[1], overrides=sys.argv[3:]).query(sys.argv[2])"


def _objects(options: Namespace) -> list[str]:
    """The large indexes hold them too."""
    return [
        path
        for name in ("covers", "cartons")
        for path in image_files(str(options.data / name / "models"))[2::6][: _FEW // 2]
    ]


def _photos(options: Namespace, kind: Kind) -> list[str]:
    folder = work_folder() / "photos" / str(kind)
    return make_photos(_objects(options), options.data / "household", kind, _KINDS[kind][0], folder)


def _indexes(options: Namespace) -> Iterator[tuple[list[str], Index]]:
    """Each with the first cells of its row."""
    with scratch():
        for method in _METHODS:
            yield [f"`{method}`", str(_FEW)], index_afresh(_objects(options), options.device, method)
            large = index_of(options, _PART_OF.get(method, method), _MANY)
            yield [f"`{method}`", f"{_MANY:,}"], Index.open(large, method, device=options.device)


def _overrides(index: Index) -> list[str]:
    return [f"method={index.settings.method.name}", f"device={index.settings.device}"]


@cache
def _peers(device: str) -> dict[str, SiftPeer | DinoPeer]:
    return {"SIFT": SiftPeer(CORES), "DINOv2": DinoPeer(device)}


def _medians(files: Sequence[str], *askers: Callable[[str], object]) -> str:
    """Milliseconds. The askers take turns at being first, which reads a query's candidates from the disk."""
    times: list[list[float]] = [[] for _ in askers]
    for number, file in enumerate(files):
        for ask, own in [*zip(askers, times, strict=True)][:: (-1) ** number]:
            own.append(seconds(partial(ask, file)))
            time.sleep(0.03)  # until its threads have stopped spinning
    return " / ".join(f"{1000 * median(own):,.0f}" for own in times)


def _post(client: httpx.Client, route: str, *files: str) -> None:
    client.post(
        route, files=[("image", (Path(file).name, Path(file).read_bytes())) for file in files]
    ).raise_for_status()


def matrix_indexing(options: Namespace) -> Table:
    """From Python, warm."""
    works: dict[str, Callable[[Sequence[str]], object]] = {
        **{f"`{method}`": partial(index_afresh, device=options.device, method=method) for method in _METHODS},
        **{name: peer.index for name, peer in _peers(options.device).items()},
        "decoding alone": partial(decode_only, threads=CORES),
    }
    table, sets = [["files a second", *map(str, _KINDS)]], [_photos(options, kind) for kind in _KINDS]
    with scratch():
        for name, work in works.items():
            work(sets[0][:2])
            rates = [len(files) / seconds(partial(work, files)) for files in sets]
            table.append([name, *(f"{rate:,.{int(rate < 20)}f}" for rate in rates)])
    return table


def matrix_queries(options: Namespace) -> Table:
    """Warm, one call each: the medians."""
    table = [["ms, Python / HTTP", "stored", *map(str, _KINDS)]]
    sets = [_photos(options, kind)[:asked] for kind, (_, asked) in _KINDS.items()]
    first = _photos(options, _USUAL)[-1]
    for row, index in _indexes(options):
        with serving(index.path, *_overrides(index)) as server, server.client() as client:
            _medians([first] * 2, index.query, served := partial(_post, client, "query"))
            table.append([*row, *(_medians(files, index.query, served) for files in sets)])
    for name, peer in _peers(options.device).items():
        peer.index(_objects(options))
        peer.prepare()
        peer.query([first])
        table.append([name, str(_FEW), *(_medians(files, lambda file: peer.query([file])) for files in sets)])  # noqa: B023
    return [*table, ["decoding alone", "", *(_medians(files, lambda file: decode_only([file], 1)) for files in sets)]]


def matrix_cold(options: Namespace) -> Table:
    """From the start of a process to its first answer."""
    photos = _photos(options, _USUAL)
    table = [["seconds", "stored", "command", "Python", "HTTP", "command, each further query"]]
    for row, index in _indexes(options):
        overrides = _overrides(index)
        one, many = (cost([*OBJREC, "query", index.path, *photos[:count], *overrides]).seconds for count in (1, 33))
        from_python = cost([sys.executable, "-c", _FROM_PYTHON, index.path, photos[0], *overrides]).seconds
        started = time.perf_counter()
        with serving(index.path, *overrides) as server, server.client() as client:
            _post(client, "query", photos[0])
            served = time.perf_counter() - started
        table.append([*row, *(f"{value:.1f}" for value in (one, from_python, served)), f"{(many - one) / 32:.3f}"])
    return [*table, ["`import torch`", "", "", f"{cost([sys.executable, '-c', 'import torch']).seconds:.1f}", "", ""]]


def matrix_building(options: Namespace) -> Table:
    """Python and the server are warm. The large index is of distractors, and has its sieves."""
    photos, device = _photos(options, _USUAL), f"device={options.device}"
    table = [["seconds", f"{_FEW}, command", f"{_FEW}, Python", f"{_FEW}, HTTP", f"{_MANY:,}, command", "its memory"]]
    with scratch():
        for method in _METHODS:
            shutil.rmtree("index", ignore_errors=True)
            few = [cost([*OBJREC, "index", "index", *photos[:_FEW], f"method={method}", device]).seconds]
            index_afresh(photos[-2:], options.device, method)
            few.append(seconds(partial(index_afresh, photos[:_FEW], options.device, method)))
            with serving(Path("index"), device) as server, server.client() as client:
                _post(client, "images", photos[-1])
                few.append(seconds(partial(_post, client, "images", *photos[_FEW : 2 * _FEW])))
            cells = "", ""
            if method not in _PART_OF:
                spent = json.loads(index_of(options, method, _MANY).with_suffix(".json").read_text())
                cells = f"{spent['seconds']:.0f}", f"{spent['megabytes']:,.0f} MB"
            table.append([f"`{method}`", *(f"{value:.2f}" for value in few), *cells])
    distractors = image_files(str(distractor_folders(options.data, work_folder(), _MANY)[0]))
    of_few, of_many = (seconds(partial(decode_only, files, CORES)) for files in (photos[:_FEW], distractors))
    return [*table, ["decoding alone", "", f"{of_few:.2f}", "", f"{of_many:.0f}", ""]]


if __name__ == "__main__":
    run_tables(
        __doc__, {make.__name__: make for make in (matrix_building, matrix_indexing, matrix_queries, matrix_cold)}
    )

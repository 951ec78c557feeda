"""The indexes that large.py and matrix.py measure. They take an hour and 60 GB, and are kept in OBJREC_WORK."""

import json
import os
import shutil
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from benchmark import cost
from distractors import distractor_folders
from results_page import OBJREC

from objrec_gpu.core.features import Array, Features, Table
from objrec_gpu.engine.thumbnails import THUMBNAILS
from objrec_gpu.store.catalogue import Catalogue
from objrec_gpu.store.manifest import SHARDS, read_manifest
from objrec_gpu.store.shards import Shards
from objrec_gpu.store.writer import open_writer

SETS = ("covers", "cartons", "household", "coil")
FILES = {"auto": (0, 10_000, 100_000), "plastique": (0, 10_000), "arg": (0, 10_000)}  # distractors that are extracted
GENERATED = {"auto": (300_000, 1_000_000), "plastique": (100_000, 1_000_000), "arg": (100_000,)}  # in all


def work_folder() -> Path:
    return Path(os.environ.get("OBJREC_WORK", "outputs/large")).resolve()


def index_of(options: Namespace, method: str, distractors: int) -> Path:
    """The models of all sets and so many distractors. Each size starts as a copy of the one before."""
    extracted = FILES.get(method, (0, 10_000))
    sizes = [*extracted, *GENERATED.get(method, ())]
    path = work_folder() / f"{method}-{distractors}.objrec"
    if not (record := path.with_suffix(".json")).exists():
        if distractors and not path.exists():
            snapshot(index_of(options, method, sizes[sizes.index(distractors) - 1]), path)
        before = read_manifest(path).images if distractors else 0
        if distractors in extracted:
            models = [options.data / name / "models" for name in SETS]
            sources = [*models, *distractor_folders(options.data, work_folder(), distractors)]
        else:
            sources = [_generate(index_of(options, method, extracted[-1]), path, distractors)]
        spent = cost([*OBJREC, "index", path, *sources, f"method={method}", f"device={options.device}"])
        record.write_text(json.dumps(spent._asdict() | {"added": read_manifest(path).images - before}))
    return path


def snapshot(index: Path, copy: Path) -> Path:
    """Shards never change, so links to them will do."""
    shutil.copytree(index / SHARDS, copy / SHARDS, copy_function=os.link)
    shutil.copy(index / "manifest.json", copy)
    return copy


def _generate(source: Path, path: Path, count: int) -> Path:
    """Add the features of the source's distractors again and again, each time with other noise. The files are links."""
    folder, shards, random = (
        work_folder() / "generated" / path.stem.partition("-")[0],
        Shards(source),
        np.random.default_rng(count),
    )
    models, *segments = read_manifest(source).segments
    with open_writer(path, "", wait=False) as writer:
        while (left := count + models.images - writer.manifest.images) > 0:
            number = len(writer.manifest.segments)
            segment, own = segments[number % len(segments)], folder / f"{number:04}"
            entries = Catalogue(shards.read(segment.catalogue)).entries()[:left]
            shutil.rmtree(own, ignore_errors=True)
            own.mkdir(parents=True)
            for row, entry in enumerate(entries):
                os.link(entry.path(""), own / f"{row:04}.jpg")
            entries = [
                one._replace(root=str(folder), name=f"{own.name}/{row:04}.jpg") for row, one in enumerate(entries)
            ]
            stored = {key: shards.read(shard) for key, shard in segment.features.items() if key != THUMBNAILS}
            features = {key: _disturbed(tables, len(entries), random) for key, tables in stored.items()}
            no_thumbnails = Table({"jpeg": np.empty(0, np.uint8)}, np.zeros(len(entries) + 1, np.int64))
            writer.append(entries, features | {THUMBNAILS: {THUMBNAILS: no_thumbnails}})
            writer.commit()
    return folder


def _disturbed(features: Features, images: int, random: np.random.Generator) -> Features:
    """About as much as another photo of the same thing would differ."""

    def noise(values: Array, mask: int) -> Array:
        return np.asarray(np.resize(np.frombuffer(random.bytes(1 << 20), np.uint8) & mask, values.shape))

    def blended(maps: Array) -> Array:
        mixed = maps.astype(np.float32) + 0.4 * maps[random.permutation(len(maps))].astype(np.float32)
        return np.asarray(mixed / (1e-9 + np.sqrt((mixed**2).sum((1, 2, 3, 4), keepdims=True))), np.float16)

    changes: dict[str, Callable[[Array], Array]] = {
        "code": lambda codes: codes ^ noise(codes, 0x11),
        "colours": lambda colours: colours ^ noise(colours, 15),
        "shares": lambda shares: (0.8 * shares + 0.2 * shares[random.permutation(len(shares))]).astype(np.int16),
        "appearance": lambda values: values ^ noise(values, 7).view(np.int8),
        "maps": blended,
    }
    tables = {name: table.between(0, images) for name, table in features.items()}
    return {
        name: replace(table, columns={key: changes.get(key, np.asarray)(own) for key, own in table.columns.items()})
        for name, table in tables.items()
    }

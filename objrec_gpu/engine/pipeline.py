"""A method, set up on a device, with the threads that feed it."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeVar

import torch

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.errors import ObjrecError
from objrec_gpu.core.features import Features, concatenate
from objrec_gpu.engine.cluster import require_ray
from objrec_gpu.engine.compose import flatten
from objrec_gpu.engine.settings import Settings
from objrec_gpu.engine.thumbnails import THUMBNAILS, ThumbnailExtractor
from objrec_gpu.engine.workers import Workers
from objrec_gpu.images.picture import Picture
from objrec_gpu.methods.contract import Extractor, FeatureSets, Method, MethodConfig, sieves_of
from objrec_gpu.store.coverage import sieve_key

log = logging.getLogger(__name__)

_DECODED_BYTES = 64 << 20  # in each thread at a time

Item = TypeVar("Item")
Output = TypeVar("Output")


def in_bounded_groups(items: Iterable[Item], picture_of: Callable[[Item], Picture | None]) -> Iterator[list[Item]]:
    """Cut a batch that is being decoded into groups, since a whole one of large photos would take gigabytes."""
    group, size = [], 0
    for item in items:
        group.append(item)
        size += picture.pixels.nbytes if (picture := picture_of(item)) else 0
        if size >= _DECODED_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def feature_sets_of(method: MethodConfig) -> tuple[dict[str, str], dict[str, dict[str, Any]]]:
    """Their keys, by the name of their extractor; and their settings, by key."""
    keys, settings = {}, {}
    for name, where in method.extraction().items():
        values = attrgetter(where)(method)
        digest = hashlib.sha256(json.dumps(flatten(values), sort_keys=True).encode()).hexdigest()
        keys[name] = f"{name}-{digest[:8]}"
        settings[keys[name]] = flatten(values, f"{where}.")
    return keys, settings


class Pipeline:
    def __init__(self, settings: Settings, runtime: Runtime | None = None) -> None:
        # Ray's driver needs no GPU of its own, and its workers are given theirs.
        device = "auto" if settings.executor.name == "ray" and settings.device == "cuda" else settings.device
        self.settings, runtime = settings, runtime or Runtime.choose(device, settings.kernels)
        self.runtime = runtime
        if settings.executor.name == "ray":
            require_ray()
        self.name: str = settings.method.name
        self.method: Method[Any, Any] = settings.method.build(runtime)
        batch_size = settings.batch_size or (128 if runtime.on_gpu else 32)
        self.workers = Workers(settings.workers, batch_size)
        self._fits = batch_size  # the largest batch that has not run out of memory

        self.keys, self.feature_sets = feature_sets_of(settings.method)
        self.extractors: dict[str, Extractor] = {key: self.method.extractors[name] for name, key in self.keys.items()}
        self.side = max(extractor.side for extractor in self.extractors.values())
        self.extractors[THUMBNAILS] = ThumbnailExtractor()
        self.sieves = {sieve_key(self.keys[one.extractor], one.name): one for one in sieves_of(self.method)}

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process sets up its own."""
        return Pipeline, (self.settings,)

    def goes_to_ray(self, images: int) -> bool:
        """A single batch is done here sooner than a worker starts."""
        return self.settings.executor.name == "ray" and images > self.workers.batch_size

    def distribute(
        self, work: Callable[[Sequence[Item]], Output], batches: Sequence[Sequence[Any]], prepare: Callable[[Any], Item]
    ) -> Iterator[Output]:
        """Map the work over batches with the executor. Each item is prepared here, just before it leaves."""

        def batch(number: int) -> Sequence[Item]:
            return [*map(prepare, batches[number])]

        if self.goes_to_ray(sum(map(len, batches))):
            from objrec_gpu.engine.ray_workers import map_on_ray

            return map_on_ray(work, len(batches), batch, self.settings)
        return self.workers.map_in_processes(work, len(batches), batch)

    def extract(self, keys: Sequence[str], pictures: Sequence[Picture]) -> dict[str, Features]:
        """Describe a batch with the extractors of the given feature sets."""
        return {key: self._extract(self.extractors[key], pictures) for key in keys}

    def queries(self, pictures: Sequence[Picture]) -> list[Any]:
        """For each picture, the method's query, or the reason why there is none."""
        return self.method.queries(self.query_features(pictures))

    def query_features(self, pictures: Sequence[Picture]) -> FeatureSets:
        asking = self.asking
        return asking.by_extractor(asking.extract(list(asking.feature_sets), pictures))

    @cached_property
    def asking(self) -> "Pipeline":
        """The one that extracts the features of queries."""
        method = self.settings.method.for_queries()
        return self if method == self.settings.method else Pipeline(replace(self.settings, method=method), self.runtime)

    def by_extractor(self, feature_sets: Mapping[str, Features]) -> FeatureSets:
        """From the index's keys to the names by which the method knows its features."""
        return {name: feature_sets[key] for name, key in self.keys.items()}

    def _extract(self, extractor: Extractor, pictures: Sequence[Picture]) -> Features:
        while True:
            size = min(self._fits, len(pictures))
            try:
                if size == len(pictures):
                    return extractor.extract(pictures)
                return concatenate([extractor.extract(pictures[i : i + size]) for i in range(0, len(pictures), size)])
            except torch.OutOfMemoryError as error:
                if size <= 1:
                    raise ObjrecError(
                        "The GPU has no memory for even one image. Free it, or use device=cpu."
                    ) from error
                self._fits = size // 2
                log.warning("Out of memory: going on with batches of %d.", self._fits)

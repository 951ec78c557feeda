"""The methods that a request may choose, each with an `Index` of its own."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cachetools

from objrec_gpu.core.errors import UsageError, require_choice
from objrec_gpu.engine.compose import METHODS, load_settings
from objrec_gpu.engine.index import Index
from objrec_gpu.engine.pipeline import feature_sets_of
from objrec_gpu.engine.settings import Settings
from objrec_gpu.methods.contract import MethodConfig
from objrec_gpu.store.manifest import Manifest, read_manifest

_OPEN = 6  # indexes, each with its cache


class _Method(NamedTuple):
    config: MethodConfig
    feature_sets: list[str]

    @classmethod
    def of(cls, config: MethodConfig) -> "_Method":
        return cls(config, list(feature_sets_of(config)[1]))


class Choices:
    """Shared by threads. A request sets no other key of a method, since some of them name files and models."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self._path, self._settings = path, settings
        self._lock, self._indexes = threading.Lock(), cachetools.LRUCache[str, Index](_OPEN)
        self._own = _Method.of(settings.method)

    def index(self, method: str | None = None, criteria: tuple[int, ...] | None = None) -> Index:
        config: Any = self._method(method or self._settings.method.name, read_manifest(self._path)).config
        if criteria is not None:
            if not hasattr(config, "criteria"):
                raise UsageError(f"method={config.name} has no criteria. Those are for method=plastique.")
            config = replace(config, criteria=sorted(set(criteria)))
        return self._index_for(config)

    def for_adding(self) -> Index:
        """One whose features the index has in full, so that adding a picture does not start a long job."""
        manifest = read_manifest(self._path)
        if manifest.images_without(self._own.feature_sets) and manifest.complete_methods:
            return self._index_for(_as_stored(manifest.complete_methods[0], manifest).config)
        return self.index()

    def describe(self, manifest: Manifest) -> list[dict[str, Any]]:
        return [
            {
                "name": config.name,
                "missing": manifest.images_without(feature_sets),
                "criteria": getattr(config, "criteria", None),
                "sketch_method": config.sketch_method(),
            }
            for config, feature_sets in (self._method(name, manifest) for name in METHODS)
        ]

    def _index_for(self, config: MethodConfig) -> Index:
        with self._lock:
            return self._indexes.setdefault(repr(config), Index(self._path, replace(self._settings, method=config)))

    def _method(self, name: str, manifest: Manifest) -> _Method:
        """The server's own is as the call set it, and any other as the index has it now."""
        require_choice("method", name, METHODS)
        return self._own if name == self._own.config.name else _as_stored(name, manifest)


@cachetools.cached({}, lambda name, manifest: (name, repr(manifest.methods.get(name))), condition=threading.Condition())
def _as_stored(name: str, manifest: Manifest) -> _Method:
    return _Method.of(load_settings([f"method={name}"], manifest).method)

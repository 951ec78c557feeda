"""Searching one commit of an index: all of its images, or those that its sieves nominate."""

import logging
import shlex
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, cast

from objrec_gpu.core.errors import LackingFeaturesError
from objrec_gpu.core.results import Hit
from objrec_gpu.engine.compose import as_override, flatten, load_settings
from objrec_gpu.engine.library import Library, Shelf, WholeSegment
from objrec_gpu.engine.nomination import Mapper, Sieves
from objrec_gpu.engine.pipeline import Pipeline
from objrec_gpu.engine.ranking import Wish
from objrec_gpu.engine.routing import shape_settings
from objrec_gpu.engine.scoring import GROWTH, Scoring
from objrec_gpu.methods.contract import Sifts, rerank_depth
from objrec_gpu.store.manifest import Manifest, on_one_version, read_manifest

log = logging.getLogger(__name__)

_SMALL = 10_000  # images. A search that visits more spends its time in kernels, which threads share well
_FEW = 4  # matches, that are expected at first
_ROUNDS_FOR_LABELS = 3  # of nomination, since an index may have fewer labels than `top` asks for


class Searcher:
    """Shared by threads."""

    def __init__(self, index: Path, pipeline: Pipeline) -> None:
        self._index, self.pipeline, self.library = index, pipeline, Library(index, pipeline)
        self._opening, self._has_warned = threading.Lock(), False
        self._opened: tuple[Manifest, Sieves] | None = None
        self._for_sketches: Searcher | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process starts with an empty cache."""
        return Searcher, (self._index, self.pipeline)

    def for_sketches(self) -> "Searcher":
        """The searcher to which the method hands a sketch.

        Raises:
            LackingFeaturesError: if the index has no shape features.
        """
        manifest, runtime = read_manifest(self._index), self.pipeline.runtime
        if not self._for_sketches or manifest.images_without(self._for_sketches.pipeline.feature_sets):
            shapes, fused = (
                Searcher(self._index, Pipeline(settings, runtime))
                for settings in shape_settings(self.pipeline.settings, manifest)
            )
            shapes.require_features(manifest)
            self._for_sketches = fused
        return self._for_sketches

    def is_light(self) -> bool:
        """Whether several processes can each hold the features that a search visits."""
        return sum(shelf.images for shelf in on_one_version(self._index, self._sieves).loose) <= _SMALL

    def require_features(self, manifest: Manifest) -> None:
        if manifest.images_without(self.pipeline.feature_sets):
            raise LackingFeaturesError(self._what_is_lacking(manifest), self.pipeline.name)

    def search(self, queries: Sequence[Any], wish: Wish, spread: Mapper = map) -> list[list[Hit]]:
        """Rank for several queries in one version of the index. `spread` maps over its parts."""
        return on_one_version(self._index, lambda manifest: self._search(manifest, queries, wish, spread))

    def scoring(self, shelves: Sequence[Shelf], manifest: Manifest) -> Scoring:
        return Scoring(self.pipeline.method, self.library, shelves, manifest.images)

    def _search(self, manifest: Manifest, queries: Sequence[Any], wish: Wish, spread: Mapper) -> list[list[Hit]]:
        sieves = self._sieves(manifest)
        if sieves.images:
            return [self._sift(manifest, sieves, query, wish, spread) for query in queries]
        return self._visit_all(manifest, queries, wish, spread)

    def _visit_all(self, manifest: Manifest, queries: Sequence[Any], wish: Wish, spread: Mapper) -> list[list[Hit]]:
        scoring = self.scoring([WholeSegment(self.library, one) for one in manifest.segments if one.images], manifest)
        answers = scoring.hits(queries, scoring.best(queries, wish, spread), wish.explain)
        return [_in_order(hits.values(), wish) for hits in answers]

    def _sift(self, manifest: Manifest, sieves: Sieves, query: Any, wish: Wish, spread: Mapper) -> list[Hit]:
        """Nominate more for as long as the last nominees still add to the answer."""
        method, rounds = self.pipeline.method, 0
        count = max(self.pipeline.settings.candidates, GROWTH * max(wish.size or _FEW, rerank_depth(method)))
        # Single images are several times as slow to read as whole segments.
        while count * GROWTH < sieves.images or (not rounds and count <= _SMALL):
            nomination, rounds = sieves.nominate(cast(Sifts, method), query, count, not wish.size, spread), rounds + 1
            scoring = self.scoring([*nomination.shelves, *sieves.loose], manifest)
            (hits,) = scoring.hits([query], scoring.best([query], wish, spread), wish.explain)
            if wish.size:
                wants_more = wish.by_label and len(hits) < wish.size and rounds < _ROUNDS_FOR_LABELS
            else:
                late = [hit for (shelf, row), hit in hits.items() if nomination.is_late(shelf, row)]
                wants_more = sum(hit.match for hit in late) > 1
            if nomination.is_all or not wants_more:
                return _in_order(hits.values(), wish)
            count *= GROWTH
        return self._visit_all(manifest, [query], wish, spread)[0]

    def _sieves(self, manifest: Manifest) -> Sieves:
        with self._opening:
            if not self._opened or self._opened[0] is not manifest:
                self.require_features(manifest)
                self.library.keep_only(manifest)
                self._opened = manifest, Sieves(manifest, self.library, self.pipeline)
                self._warn_of_loose(manifest.images - self._opened[1].images)
            return self._opened[1]

    def _warn_of_loose(self, images: int) -> None:
        settings = self.pipeline.settings
        if images > max(_SMALL, settings.sieve_from) and settings.search == "auto" and self.pipeline.sieves:
            if not self._has_warned:
                message = "%s images are in no sieve for these settings yet, so queries are slow. To finish that: %s"
                log.warning(message, f"{images:,}", shlex.join(["objrec", "index", str(self._index), *self._choice()]))
            self._has_warned = True

    def _choice(self) -> list[str]:
        """The overrides that give this searcher's method on its index."""
        choice = f"method={self.pipeline.name}"
        usual = flatten(load_settings([choice], read_manifest(self._index)).method)
        own = flatten(self.pipeline.settings.method).items()
        return [choice, *(as_override(key, value) for key, value in own if usual.get(key, value) != value)]

    def _what_is_lacking(self, manifest: Manifest) -> str:
        name, stored = self.pipeline.name, manifest.methods.get(self.pipeline.name)
        wanted = {key: value for values in self.pipeline.feature_sets.values() for key, value in values.items()}
        differences = {
            key: value for key, value in wanted.items() if stored and stored.settings.get(key, value) != value
        }
        overrides = [as_override(key, value) for key, value in differences.items()]
        problem = (
            f"lacks the features of method={name} for {manifest.images_without(self.pipeline.feature_sets):,} images"
        )
        if stored and differences:
            had = ", ".join(f"method.{key}={stored.settings[key]}" for key in differences)
            problem = f"was built with {had}, and this query asks for {', '.join(overrides)}"
        command = shlex.join(["objrec", "index", str(self._index), f"method={name}", *overrides])
        return f"{self._index} {problem}. Add those features with: {command}"


def _in_order(hits: Iterable[Hit], wish: Wish) -> list[Hit]:
    return sorted((hit for hit in hits if wish.size or hit.match), key=lambda hit: (-hit.score, hit.path))

"""`Index`: the Python interface, which the command line uses too."""

import logging
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from objrec_gpu.core.errors import DamagedIndexError, UsageError
from objrec_gpu.core.results import Result
from objrec_gpu.engine.compose import departures, load_settings
from objrec_gpu.engine.info import describe
from objrec_gpu.engine.progress import Progress
from objrec_gpu.engine.removal import remove
from objrec_gpu.engine.settings import Settings
from objrec_gpu.engine.sieving import cover, lags
from objrec_gpu.engine.sources import as_list, is_path, stands_for_many
from objrec_gpu.engine.tar_tables import keeping_tar_tables
from objrec_gpu.engine.upkeep import damaged_shards, pipelines_of
from objrec_gpu.images.decode import select
from objrec_gpu.images.find import require_existing
from objrec_gpu.store.compaction import compact
from objrec_gpu.store.manifest import StoredMethod, find_manifest, read_manifest
from objrec_gpu.store.shards import Shards
from objrec_gpu.store.writer import Writer, open_writer

# Modules that need torch are imported where they are used, so that `info` and `remove` start quickly.
if TYPE_CHECKING:
    import networkx

    from objrec_gpu.engine.indexing import Summary
    from objrec_gpu.engine.pipeline import Pipeline
    from objrec_gpu.engine.search import Searcher

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


class Index:
    """A folder of indexed images. Threads may share one, and it sees what other processes commit.

    An image is a path, the bytes of a file, a PIL image, or an RGB or RGBA array or tensor, with the channels
    first or last.
    """

    def __init__(self, path: PathLike, settings: Settings) -> None:
        """Use `create` or `open`. With this, the index is created by the first `add`."""
        self.path, self.settings = Path(path).absolute(), settings

    @classmethod
    def create(cls, path: PathLike, method: str | None = None, overrides: Sequence[str] = (), **settings: Any) -> Self:
        """Make an empty index in a new or empty folder.

        Args:
            overrides: as on the command line, such as `method.depth=100`.
            settings: top-level settings as Python values, such as `device="cpu"`.
        """
        if find_manifest(Path(path)):
            raise UsageError(f"{path} is an index already. Use Index.open.")
        index = cls._configured(path, method, overrides, settings)
        with index._writer_for_method() as writer:
            writer.commit()
        return index

    @classmethod
    def open(cls, path: PathLike, method: str | None = None, overrides: Sequence[str] = (), **settings: Any) -> Self:
        """Open an index, by default with the method that it was created with. The arguments are those of `create`."""
        read_manifest(Path(path))
        return cls._configured(path, method, overrides, settings)

    def add(
        self,
        images: Any = (),
        *,
        label: str | Sequence[str] | None = None,
        labels: PathLike | None = None,
        prune: bool | None = None,
        repair: bool = False,
        all_methods: bool = False,
        progress: Progress = False,
    ) -> "Summary":
        """Index what is new or changed among images, folders, tar files and lists, and extract what the index lacks.

        Args:
            label: one label for all, or one for each item of `images`.
            labels: otherwise, the rule for files: `auto`, `folder`, `stem` or a CSV file.
            prune: drop vanished files even if they are more than a tenth of a folder.
            repair: rebuild shards that are missing, and in a small index those that are damaged. See `check`.
            all_methods: also give new images the features of every other method that the index has in full.
            progress: true for a bar on stderr, or a function to call with the step's name, its count and its total.
        """
        from objrec_gpu.engine.indexing import Indexing

        sources = as_list(images)
        own_labels = [label] * len(sources) if label is None or isinstance(label, str) else [*map(str, label)]
        if len(own_labels) != len(sources):
            raise UsageError(f"There are {len(sources)} images and {len(own_labels)} labels.")
        if labels is not None and not is_path(labels):
            raise UsageError("labels= takes a rule or a CSV file. Pass the labels themselves as label=.")
        for path in filter(is_path, sources):
            require_existing(os.fspath(path))
        settings = self._settings_with(labels=labels and os.fspath(labels), prune=prune)
        with self._writer_for_method() as writer:
            damaged = damaged_shards(writer.shards, writer.manifest, thorough=False) if repair else None
            return Indexing(writer, self.pipeline, settings, progress, all_methods).run(sources, own_labels, damaged)

    def remove(self, paths: PathLike | Sequence[PathLike]) -> int:
        """Take out files, or all under folders, and return how many. They stay out until they are named themselves."""
        with self._writer() as writer:
            count = remove(writer, [os.fspath(path) for path in as_list(paths)])
            self._tidy(writer, wholly=False, progress=False)
        return count

    def check(self, progress: bool = False) -> list[str]:
        """Read every shard, rebuild those that are damaged and no others, and return their names."""
        # Without the lock, so that a sound index may be read-only, and may be written meanwhile.
        damaged = damaged_shards(Shards(self.path), read_manifest(self.path), thorough=True, progress=progress)
        if not (damaged or (manifest := read_manifest(self.path)).lost or manifest.harmed):
            return []
        from objrec_gpu.engine.indexing import Indexing

        with self._writer_for_method() as writer:
            damaged = [
                shard for shard in damaged if shard in writer.manifest.shards and not writer.shards.is_sound(shard)
            ]
            Indexing(writer, self.pipeline, self.settings, progress).run([], [], damaged)
            if writer.manifest.lost:
                command = shlex.join(["objrec", "index", str(self.path), "prune=true"])
                raise DamagedIndexError(
                    f"Restore the absent folder and check again, or give its images up with: {command}"
                )
            damaged_sets = {shard.partition(".")[0] for shard in damaged} & writer.manifest.feature_sets.keys()
            for key in sorted(key for key in damaged_sets if writer.manifest.images_without([key])):
                log.warning(
                    "%s is no complete method's own, and was not rebuilt. A query that needs it says how to.", key
                )
        return damaged

    def compact(self, progress: bool = False) -> None:
        """Free the space of every removed image, and join all that is small. Queries go on meanwhile."""
        with self._writer() as writer:
            self._tidy(writer, wholly=True, progress=progress)

    def query(self, image: Any, **options: Any) -> Result:
        """Rank the stored images for one query. The options are those of `query_many`.

        Raises:
            ImageError: if the image cannot be decoded. One that decodes and is of no use gets `Result.error`.
        """
        if len(as_list(image)) != 1 or (is_path(image) and stands_for_many(os.fspath(image))):
            raise UsageError("Index.query takes one image. Use Index.query_many for several, or for a folder.")
        (result,) = self.query_many(image, **options)
        return result

    def query_many(
        self,
        images: Any,
        *,
        top: int | str | None = None,
        group: str | None = None,
        box: Sequence[float] | None = None,
        mask: Any = None,
        explain: bool = False,
    ) -> Iterator[Result]:
        """Yield a result for each image, in order, using all cores. A folder, a tar file or a list stands for its
        images. An iterator is read as the results are.

        Args:
            top: how many hits, or "matches" for exactly those that match.
            group: "label" keeps the best view of each label.
            box: x0, y0, x1, y1 around the object, in upright, full-size pixels.
            mask: an image of the query's size, white or opaque on the object.
            explain: attach the evidence and the previews that a report draws.
        """
        from objrec_gpu.engine.querying import answer, name_queries
        from objrec_gpu.engine.ranking import Wish

        settings = self._settings_with(top=top, group=group, box=box)
        selection = select(settings.box, settings.mask if mask is None else mask)
        queries = name_queries(images, selection)
        self.searcher.require_features(read_manifest(self.path))  # refuses now, not at the first result
        wish = Wish(settings.top, settings.group == "label", explain)
        return answer(queries, wish, self.searcher)

    def graph(self, image: Any) -> "networkx.DiGraph[int]":
        """The graph of a stored image or of any other, for a method that builds graphs."""
        from objrec_gpu.engine.graphs import graph_of

        return graph_of(image, self.path, self.pipeline)

    def info(self) -> dict[str, Any]:
        """Counts, methods and sizes, as plain values."""
        return describe(self.path)

    def __len__(self) -> int:
        return read_manifest(self.path).images

    @cached_property
    def pipeline(self) -> "Pipeline":
        from objrec_gpu.engine.pipeline import Pipeline

        return Pipeline(self.settings)

    @cached_property
    def searcher(self) -> "Searcher":
        from objrec_gpu.engine.search import Searcher

        return Searcher(self.path, self.pipeline)

    @classmethod
    def _configured(cls, path: PathLike, method: str | None, overrides: Sequence[str], values: dict[str, Any]) -> Self:
        if unknown := values.keys() - {field.name for field in fields(Settings)}:
            raise UsageError(f"{unknown.pop()} is not a setting. Those of a method go in overrides=['method.x=y'].")
        choices = {"method": method, "executor": values.pop("executor", None)}
        overrides = [*(f"{group}={name}" for group, name in choices.items() if name), *as_list(overrides)]
        return cls(path, replace(load_settings(overrides, find_manifest(Path(path))), **values))

    def _settings_with(self, **options: Any) -> Settings:
        return replace(self.settings, **{name: value for name, value in options.items() if value is not None})

    def _writer(self) -> AbstractContextManager[Writer]:
        read_manifest(self.path)
        return open_writer(self.path, self.settings.method.name, self.settings.wait)

    def _tidy(self, writer: Writer, wholly: bool, progress: bool) -> None:
        compact(writer, self.settings.shard_images, wholly)
        if wholly or lags(writer.manifest, self.settings):
            for pipeline in pipelines_of(writer.manifest.complete_methods, writer.manifest, self.settings):
                cover(writer, pipeline, progress, wholly=wholly)

    @contextmanager
    def _writer_for_method(self) -> Iterator[Writer]:
        """Lock the index, and have it remember how this method is set, if it meets the method for the first time."""
        pipeline = self.pipeline  # a device that is absent is refused before anything is written
        with open_writer(self.path, pipeline.name, self.settings.wait) as writer, keeping_tar_tables(writer):
            writer.manifest.feature_sets.update(pipeline.feature_sets)
            if pipeline.name not in writer.manifest.methods:
                # Extraction settings are all kept, so the features stay usable when a release changes a default.
                kept = {key: value for values in pipeline.feature_sets.values() for key, value in values.items()}
                kept |= departures(self.settings.method)
                writer.manifest.methods[pipeline.name] = StoredMethod(kept, list(pipeline.feature_sets))
            yield writer

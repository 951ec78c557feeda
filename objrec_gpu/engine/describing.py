"""From files to their entries and features, a batch at a time."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from objrec_gpu.core.errors import ImageError
from objrec_gpu.core.features import Features, concatenate
from objrec_gpu.engine.pipeline import Pipeline, in_bounded_groups
from objrec_gpu.images.archives import Located, try_to_locate
from objrec_gpu.images.decode import load, read
from objrec_gpu.images.picture import Picture
from objrec_gpu.store.catalogue import Entry

Plan = Sequence[tuple[Pipeline, Sequence[str]]]  # who extracts which feature sets. The first one's workers do it all


class Batch(NamedTuple):
    entries: list[Entry]  # of the files that decoded, not yet with root or label
    features: dict[str, Features]
    failures: dict[str, ImageError]


def plan(pipelines: Sequence[Pipeline]) -> Plan:
    """Each feature set goes to the first pipeline that has it."""
    owners = {key: pipeline for pipeline in reversed(pipelines) for key in pipeline.extractors}
    shares = [(one, [key for key in one.extractors if owners[key] is one]) for one in pipelines]
    return [(pipeline, keys) for pipeline, keys in shares if keys]


def describe(plan: Plan, batches: Sequence[Sequence[str]]) -> Iterator[Batch]:
    return plan[0][0].distribute(partial(_describe_batch, plan), batches, try_to_locate)


def _describe_batch(plan: Plan, places: Sequence[Located]) -> Batch:
    entries, failures = [], {}

    def decoded() -> Iterator[list[Picture]]:
        for place in places:
            path = place.path
            try:
                file = read(place)
                # Once for each method, so that its features are the same as if it had been added alone.
                pictures = [load(file.content, pipeline.side) for pipeline, _ in plan]
            except ImageError as error:
                failures[path] = type(error)(str(error))  # a copy: the traceback holds on to the file's content
                continue
            stamp = len(file.content), file.modified_ns, file.checksum
            entries.append(Entry("", path, "", *stamp, pictures[0].width, pictures[0].height))
            yield pictures

    def extract(group: list[list[Picture]]) -> dict[str, Features]:
        parts = [pipeline.extract(keys, [own[i] for own in group]) for i, (pipeline, keys) in enumerate(plan)]
        return {key: features for part in parts for key, features in part.items()}

    groups = in_bounded_groups(decoded(), lambda pictures: max(pictures, key=lambda picture: picture.pixels.size))
    parts = [*map(extract, groups)] or [extract([])]
    return Batch(entries, {key: concatenate([part[key] for part in parts]) for key in parts[0]}, failures)

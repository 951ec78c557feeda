"""Thumbnails, stored like any other features, so that results can be shown without the originals."""

from collections.abc import Sequence

import numpy as np

from objrec_gpu.core.features import Features, Table, offsets_from
from objrec_gpu.images.picture import Picture
from objrec_gpu.store.manifest import Segment
from objrec_gpu.store.shards import Shards

THUMBNAILS = "thumbnails"  # the key of the feature set, and the name of its table


class ThumbnailExtractor:
    side = 160

    def extract(self, pictures: Sequence[Picture]) -> Features:
        files = [picture.jpeg(self.side) for picture in pictures]
        content = np.concatenate([np.empty(0, np.uint8), *files])
        return {THUMBNAILS: Table({"jpeg": content}, offsets_from([len(file) for file in files]))}


def read_thumbnail(shards: Shards, segment: Segment, row: int) -> bytes:
    """Empty if its shard was damaged, and is not rebuilt yet."""
    if THUMBNAILS not in segment.features:
        return b""
    return shards.gather([(segment.features[THUMBNAILS], row)])[THUMBNAILS]["jpeg"].tobytes()

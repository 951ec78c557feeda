"""Thumbnails, stored like any other features, so that results can be shown without the originals."""

from collections.abc import Sequence

import numpy as np

from objrec_gpu.core.features import Features, Table, offsets_from
from objrec_gpu.images.picture import Picture

THUMBNAILS = "thumbnails"  # the key of the feature set, and the name of its table


class ThumbnailExtractor:
    side = 160

    def extract(self, pictures: Sequence[Picture]) -> Features:
        files = [picture.jpeg(self.side) for picture in pictures]
        content = np.concatenate([np.empty(0, np.uint8), *files])
        return {THUMBNAILS: Table({"jpeg": content}, offsets_from([len(file) for file in files]))}

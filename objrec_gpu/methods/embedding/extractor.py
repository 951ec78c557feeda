"""From pictures to a vector for each, and one for each of its patches that is not flat."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array, Features, Table, offsets_from, take
from objrec_gpu.images.picture import NOTHING, Picture
from objrec_gpu.methods.embedding.config import NetworkConfig
from objrec_gpu.methods.embedding.framing import framed, in_patches
from objrec_gpu.methods.embedding.network import Network, load_network, require_extra
from objrec_gpu.methods.embedding.whitening import projections

UNIT = 320  # what 1 is stored as, in the bytes of a patch's unit vector

_FLAT = 0.1  # of the picture's contrast. Flat patches are backdrop more often than not, and all look alike
_FEWEST = 24  # patches that are kept, flat or not
_AT_ONCE = {"cpu": 4, "cuda": 256}


class EmbeddingExtractor:
    """Yields `wholes`, with the region, its grid and its contrast, and `patches`, with their cells in that grid."""

    def __init__(self, config: NetworkConfig, runtime: Runtime) -> None:
        require_extra()
        self._config, self._runtime = config, runtime
        self.side = math.ceil(24 * math.sqrt(config.patches))

    def extract(self, pictures: Sequence[Picture]) -> Features:
        if not pictures:
            return take(self.extract([NOTHING]), np.arange(0))
        network, step = load_network(self._config.model, self._runtime.device), _AT_ONCE[self._runtime.device.type]
        frames, regions = zip(*(framed(picture, self.side) for picture in pictures), strict=True)
        resized = [in_patches(pixels, self._config.patches, network.patch) for pixels in frames]
        by_shape = defaultdict(list)
        for number, pixels in enumerate(resized):
            by_shape[pixels.shape].append(number)
        described: dict[int, tuple[Array, Array]] = {}
        for numbers in by_shape.values():
            for batch in (numbers[start : start + step] for start in range(0, len(numbers), step)):
                described.update(zip(batch, self._describe(network, [resized[i] for i in batch]), strict=True))
        wholes, grids = zip(*(described[number] for number in range(len(pictures))), strict=True)
        cells = [detailed(pixels, *grid.shape[:2]) for pixels, grid in zip(resized, grids, strict=True)]
        vectors = [grid[own[:, 1], own[:, 0]] for grid, own in zip(grids, cells, strict=True)]
        columns = {"vector": np.concatenate(vectors), "cell": np.concatenate(cells).astype(np.uint8)}
        return {
            "wholes": Table.one_row_each(
                vector=np.array(wholes),
                region=np.array(regions),
                grid=np.array([grid.shape[1::-1] for grid in grids], np.uint8),
                contrast=np.array([cv2.meanStdDev(pixels)[1].max() for pixels in frames], np.float32),
            ),
            "patches": Table(columns, offsets_from([*map(len, cells)])),
        }

    def _describe(self, network: Network, pixels: list[Array]) -> Iterator[tuple[Array, Array]]:
        batch, depth = self._runtime.tensor(np.array(pixels)), self._config.depth
        with self._runtime.turn, torch.inference_mode():
            wholes, grids = network(batch, depth)
            channels = wholes.shape[1], grids.shape[3]
            for_wholes, for_patches = projections(network.fingerprint(depth), channels, grids.device)
            parts = for_wholes(wholes).half(), (for_patches(grids) * UNIT).round().clamp(-127, 127).char()
            return zip(*(part.cpu().numpy() for part in parts), strict=True)


def detailed(pixels: Array, rows: int, columns: int) -> Array:
    """(n, 2): the column and row of each patch that is not flat."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    means, squares = (cv2.resize(one, (columns, rows), interpolation=cv2.INTER_AREA) for one in (grey, grey * grey))
    variances = (squares - means**2).ravel()
    kept = np.argsort(-variances, kind="stable")[: max(_FEWEST, np.count_nonzero(variances > _FLAT**2 * grey.var()))]
    return np.stack([kept % columns, kept // columns], 1)

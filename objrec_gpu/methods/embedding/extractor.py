"""From pictures to a vector for each, and one for each of its patches that is not flat."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array, Features, Table, take
from objrec_gpu.images.picture import NOTHING, Picture
from objrec_gpu.methods.embedding.config import NetworkConfig
from objrec_gpu.methods.embedding.network import Network, load_network, require_extra
from objrec_gpu.methods.locate import PLACE_UNITS

UNIT = 320  # what 1 is stored as, in the bytes of a patch's unit vector

_DIMENSIONS = 128  # of a patch
_LONGEST = 4  # a picture that is longer for its width is squeezed to this
_FLAT = 0.1  # of the picture's contrast. Flat patches are backdrop more often than not, and all look alike
_FEWEST = 24  # patches that are kept, flat or not
_AT_ONCE = {"cpu": 4, "cuda": 256}


class EmbeddingExtractor:
    """Yields `wholes`, with the region and the contrast, and `patches`, with their places."""

    def __init__(self, config: NetworkConfig, runtime: Runtime) -> None:
        require_extra()
        self._config, self._runtime = config, runtime
        self.side = math.ceil(24 * math.sqrt(config.patches))

    def extract(self, pictures: Sequence[Picture]) -> Features:
        if not pictures:
            return take(self.extract([NOTHING]), np.arange(0))
        network, step = load_network(self._config.model, self._runtime.device), _AT_ONCE[self._runtime.device.type]
        resized = [self._resized(picture, network.patch) for picture in pictures]
        by_shape = defaultdict(list)
        for number, pixels in enumerate(resized):
            by_shape[pixels.shape].append(number)
        described: dict[int, tuple[Array, Array]] = {}
        for numbers in by_shape.values():
            for batch in (numbers[start : start + step] for start in range(0, len(numbers), step)):
                described.update(zip(batch, self._describe(network, [resized[i] for i in batch]), strict=True))
        wholes, grids = zip(*(described[number] for number in range(len(pictures))), strict=True)
        regions = np.array([picture.region for picture in pictures], np.float32)
        contrasts = np.array([cv2.meanStdDev(pixels)[1].max() for pixels in resized], np.float32)
        return {
            "wholes": Table.one_row_each(vector=np.array(wholes), region=regions, contrast=contrasts),
            "patches": Table.concatenate([*map(_detailed, grids, resized, regions)]),
        }

    def _resized(self, picture: Picture, patch: int) -> Array:
        crop, patches = picture.crop(self.side), self._config.patches
        pixels = crop.pixels if crop.mask is None else np.where(crop.mask[..., None], crop.pixels, np.uint8(255))
        height, width = pixels.shape[:2]
        columns = round(math.sqrt(patches * min(_LONGEST, max(1 / _LONGEST, width / height))))
        size = columns * patch, round(patches / columns) * patch
        return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if width > size[0] else cv2.INTER_CUBIC)

    def _describe(self, network: Network, pixels: list[Array]) -> Iterator[tuple[Array, Array]]:
        batch = self._runtime.tensor(np.array(pixels))
        with self._runtime.turn, torch.inference_mode():
            wholes, grids = network(batch, self._config.depth)
            grids = functional.normalize(grids @ _projection(grids.shape[3], grids.device), dim=3)
            parts = functional.normalize(wholes).half(), (grids * UNIT).round().clamp(-127, 127).char()
            return zip(*(part.cpu().numpy() for part in parts), strict=True)


@cache
def _projection(channels: int, device: torch.device) -> Tensor:
    """Some rows of a cosine transform with random signs: a random projection that is the same on every machine."""
    random = np.random.RandomState(0)  # the one generator whose stream numpy keeps for ever
    rows = random.permutation(channels)[:_DIMENSIONS]
    basis = np.cos(np.outer(np.arange(channels) + 0.5, rows) * (math.pi / channels))
    return torch.from_numpy(basis * random.choice([-1, 1], (channels, 1))).to(device, torch.float32)


def _detailed(grid: Array, pixels: Array, region: Array) -> Table:
    rows, columns = grid.shape[:2]
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    means, squares = (cv2.resize(one, (columns, rows), interpolation=cv2.INTER_AREA) for one in (grey, grey * grey))
    variances = (squares - means**2).ravel()
    kept = np.argsort(-variances, kind="stable")[: max(_FEWEST, np.count_nonzero(variances > _FLAT**2 * grey.var()))]
    size = region[2:] - region[:2]
    centres = (np.stack([kept % columns, kept // columns], 1) + 0.5) / (columns, rows)
    places = np.rint(centres * size * (PLACE_UNITS / np.hypot(*size))).astype(np.uint8)
    return Table({"vector": grid.reshape(rows * columns, -1)[kept], "place": places}, np.array([0, len(kept)]))

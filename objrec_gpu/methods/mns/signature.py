"""From pixels to a signature: an image's representative colour pairs and where they occur."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Features, Table, offsets_from
from objrec_gpu.images.picture import Crop, Picture
from objrec_gpu.methods.mns.config import SignatureConfig
from objrec_gpu.methods.mns.salience import mass_code, salience
from objrec_gpu.methods.mns.windows import Cover, lay_out
from objrec_gpu.ops.clusters.reference import cluster_pairs
from objrec_gpu.ops.dispatch import kernel
from objrec_gpu.ops.mean_shift import mean_shift
from objrec_gpu.ops.windows.reference import all_window_modes, unpack, window_modes

_NO_PIXELS = Crop(np.zeros((0, 0, 3), np.uint8), None)
_ROW_BITS = 40  # a pair's rank within its cluster is one integer: its distance from the centre, then its row
_NOBODY = torch.iinfo(torch.int64).max


@dataclass(frozen=True)
class _Pairs:
    """Every pair of modes of every multimodal window in a batch."""

    colours: Tensor  # (N, 6) uint8
    weights: Tensor  # (N,) int32
    windows: Tensor  # (N,) int64
    offsets: Tensor  # (B + 1,) int64


@dataclass(frozen=True)
class _Clusters:
    """C clusters for each image, some of them empty."""

    centres: Tensor  # (B, C, 6) uint8
    masses: Tensor  # (B, C) int64
    labels: Tensor  # (N,) int64: each pair's cluster within its image, or -1
    members: Tensor  # (N, 6) uint8: the pairs, each with its colours in the order of its centre


class SignatureExtractor:
    """Yields the tables `pairs` (colours, mass, places) and `frames` (the region that places refer to)."""

    def __init__(self, config: SignatureConfig, runtime: Runtime) -> None:
        self._config, self._runtime = config, runtime
        self.side = config.side

    def extract(self, pictures: Sequence[Picture]) -> Features:
        config, runtime = self._config, self._runtime
        layout = lay_out([picture.crop(config.side) for picture in pictures] or [_NO_PIXELS], config, runtime)
        with runtime.turn, torch.inference_mode():
            return self._extract(layout.on_device(config.window, runtime), pictures)

    def _extract(self, covered: Cover, pictures: Sequence[Picture]) -> Features:
        config = self._config
        pairs = self._pairs(covered)
        clusters = self._cluster_exhaustively(pairs) if config.exhaustive else self._cluster(pairs)

        codes = mass_code(clusters.masses.clamp_min(1))
        merit = clusters.masses if config.exhaustive else salience(clusters.centres, codes) * (clusters.masses > 0)
        merit, best = (part[:, : config.max_pairs] for part in merit.sort(dim=1, descending=True, stable=True))
        first_of_image = torch.arange(len(best), device=best.device)[:, None] * clusters.masses.shape[1]
        kept = (best + first_of_image)[merit > 0]
        columns = {
            "colours": clusters.centres.flatten(0, 1)[kept],
            "mass": codes.flatten()[kept],
            "places": covered.places[pairs.windows[self._typical_members(pairs, clusters, kept)]],
        }
        counts = (merit > 0).sum(1).cpu().numpy()[: len(pictures)]
        regions = np.array([picture.region for picture in pictures], np.float32).reshape(-1, 4)
        return {
            "pairs": Table({name: column.cpu().numpy() for name, column in columns.items()}, offsets_from(counts)),
            "frames": Table.one_row_each(region=regions),
        }

    def _pairs(self, covered: Cover) -> _Pairs:
        """Find each window's modes; k modes with enough support give k (k - 1) / 2 pairs, brighter colour first."""
        config = self._config
        if config.exhaustive:
            modes, counts = all_window_modes(covered.windows, config.radius, config.min_support)
        else:
            find = kernel(window_modes, self._runtime)
            modes, counts = find(covered.windows, config.radius, config.steps, config.seeds, config.min_support)
        # The lower triangle lists the pairs among the first k modes before any others.
        later, earlier = torch.tril_indices(modes.shape[1], modes.shape[1], -1, device=modes.device)
        # In reading order, the second mean shift would always start from the top of the picture.
        pair_counts = (counts * (counts - 1) >> 1).index_select(0, covered.shuffled).long()
        firsts = torch.cat([pair_counts.new_zeros(1), pair_counts.cumsum(0)])
        turns = torch.repeat_interleave(pair_counts)
        choices = torch.arange(len(turns), device=modes.device) - firsts.index_select(0, turns)
        windows = covered.shuffled.index_select(0, turns)
        rows = windows * modes.shape[1]
        one, other = (modes.view(-1).index_select(0, rows + side.index_select(0, choices)) for side in (earlier, later))
        (r1, g1, b1, support1), (r2, g2, b2, support2) = unpack(one), unpack(other)
        brighter = (r2 + g2 + b2 - r1 - g1 - b1 << 16) + (r2 - r1 << 8) + g2 - g1  # red, then green, settle a tie
        swap = (one ^ other) * (brighter > 0)
        packed = ((one ^ swap) & 0xFFFFFF).long() | ((other ^ swap) & 0xFFFFFF).long() << 24
        colours = packed.view(torch.uint8).view(-1, 8)[:, :6].contiguous()
        # The product is greatest where an edge halves the window, and least for a speck or a blended rim.
        weights = support1 * support2
        return _Pairs(colours, weights, windows, firsts[covered.offsets])

    def _cluster(self, pairs: _Pairs) -> _Clusters:
        find, config = kernel(cluster_pairs, self._runtime), self._config
        found = find(pairs.colours, pairs.weights, pairs.offsets, config.pair_radius, config.pair_seeds)
        return _Clusters(*found, members=pairs.colours)

    def _cluster_exhaustively(self, pairs: _Pairs) -> _Clusters:
        """Shift both (a, b) and (b, a), and keep the denser of each two mirror modes. Mass is a count of pairs."""
        radius = self._config.pair_radius
        centres, masses, labels, members = [], [], [], []
        for colours in pairs.colours.split(pairs.offsets.diff().tolist()):
            both = torch.cat([colours, colours.roll(3, 1)])[None]
            present = torch.ones_like(both[..., 0], dtype=torch.bool)
            # Mean shift needs a point, and a blank image has none.
            modes, nearest = mean_shift(both, present, radius) if len(colours) else (both.double(), present.long())
            label, order = nearest.view(2, -1).min(0)
            centres.append(modes[0].round().byte())
            masses.append(torch.bincount(label, minlength=modes.shape[1]))
            labels.append(label)
            members.append(torch.where(order[:, None] == 0, colours, colours.roll(3, 1)))
        padded_centres, padded_masses = (pad_sequence(rows, batch_first=True) for rows in (centres, masses))
        return _Clusters(padded_centres, padded_masses, torch.cat(labels), torch.cat(members))

    def _typical_members(self, pairs: _Pairs, clusters: _Clusters, kept: Tensor) -> Tensor:
        """Choose (K, L) pairs to stand for the kept clusters. The first is the one nearest the centre.

        Pairs are dealt into L hands, and each hand gives its nearest. Windows come in random order, so that is
        a spread sample. A cluster that is missing from a hand repeats its first pair.
        """
        hands, (images, each) = self._config.locations, clusters.masses.shape
        owners = torch.repeat_interleave(pairs.offsets.diff(), output_size=len(clusters.labels))
        rows = torch.arange(len(owners), device=owners.device)
        # Clusters are counted through the batch from 1; number 0 collects the pairs that have none.
        labels = (owners * each + clusters.labels + 1) * (clusters.labels >= 0)
        centres = torch.cat([clusters.members.new_zeros(1, 6), clusters.centres.flatten(0, 1)])
        differences = clusters.members.float() - centres.index_select(0, labels).float()
        distances = differences.square_().mv(differences.new_ones(6)).long()
        slots = labels * hands + (rows - pairs.offsets.index_select(0, owners)) % hands
        ranks = rows.new_full(((images * each + 1) * hands,), _NOBODY)
        ranks = ranks.scatter_reduce_(0, slots, distances << _ROW_BITS | rows, "amin").view(-1, hands)[kept + 1]
        ranks = ranks.sort(dim=1).values
        return torch.where(ranks == _NOBODY, ranks[:, :1], ranks) & ((1 << _ROW_BITS) - 1)

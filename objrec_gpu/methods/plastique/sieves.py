"""The candidate stages of the contour maps and of the vote."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.features import Array, Arrays, Features, Table
from objrec_gpu.methods.contract import BlockImages
from objrec_gpu.methods.plastique.voting import Ballot, Postings
from objrec_gpu.methods.vector_sieve import VectorSieve


class ContourSieve(VectorSieve):
    extractor, name, dimensions = "plastique", "contours1", 128

    def vectors(self, features: Features, learnt: Arrays) -> Tensor:
        return torch.from_numpy(features["shapes"]["maps"]).float().flatten(1)

    def asked(self, probe: Tensor, learnt: Arrays) -> Tensor:
        return probe


class VoteSieve:
    """One inverted file for a whole block. Its scores are the exact vote."""

    extractor, name, block_images = "plastique", "votes1", 1 << 14

    def build(self, images: BlockImages) -> Arrays:
        # Copies, which let go of the other tables.
        batches = images.map(lambda own: (deepcopy(own["postings"]), own["shapes"]["totals"].copy()))
        tables, totals = zip(*batches, strict=True)
        return Postings.of(Table.concatenate(tables))._asdict() | {"totals": np.concatenate(totals)}

    def scores(self, probe: Ballot, block: Arrays) -> Array:
        scores = probe.similarities(Postings(*(block[name] for name in Postings._fields)), block["totals"])
        return np.where(scores > 0, scores, -np.inf)

"""A signature as the roots of a histogram over typical colour pairs, which each block finds for itself."""

import zlib
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from objrec_gpu.core.features import Arrays, Features
from objrec_gpu.methods.mns.config import Config
from objrec_gpu.methods.vector_sieve import VectorSieve
from objrec_gpu.ops.matching.reference import REACH, Codes

_ANCHORS, _ROUNDS, _PAIRS = 256, 8, 20_000  # typical pairs; of k-means; that they are found from
_SPREAD = REACH / 8  # of a pair over the anchors around it
_AT_ONCE = 8  # images; more would leave the cache


class SignatureSieve(VectorSieve):
    extractor, dimensions = "mns", 192

    def __init__(self, config: Config, codes: Callable[[Features], Codes]) -> None:
        coding = config.invariant, config.max_distance, config.drop_clipped, config.weighted
        self.name, self._codes = f"anchors1-{zlib.crc32(repr(coding).encode()):08x}", codes

    def learn(self, sample: Features) -> Arrays:
        pairs, weights = _pairs(self._codes(sample))
        # At even steps through the summed weights, which draws by weight and needs no random numbers.
        summed = weights.flatten().double().cumsum(0)
        pairs = pairs.flatten(0, 1)[torch.searchsorted(summed, (torch.arange(_PAIRS) + 0.5) * (summed[-1] / _PAIRS))]
        anchors = pairs[:: _PAIRS // _ANCHORS][:_ANCHORS]
        for _ in range(_ROUNDS):
            owners, members = _nearness(pairs, anchors).argmax(1), pairs.clone()
            members[:, 3:] *= (pairs[:, 3:] * anchors[owners, 3:]).sum(1, keepdim=True).sign()
            anchors = anchors.index_add(0, owners, members) / (1 + owners.bincount(minlength=_ANCHORS))[:, None]
        return {"anchors": anchors.numpy()}

    def vectors(self, features: Features, learnt: Arrays) -> Tensor:
        return self.asked(self._codes(features), learnt)

    def asked(self, probe: Codes, learnt: Arrays) -> Tensor:
        anchors, (pairs, weights) = torch.tensor(learnt["anchors"]), _pairs(probe)
        shares = [
            mass[:, None] @ _softly(_nearness(own, anchors))
            for own, mass in zip(pairs.split(_AT_ONCE), weights.split(_AT_ONCE), strict=True)
        ]
        return functional.normalize(torch.cat(shares)[:, 0].sqrt())


def _pairs(codes: Codes) -> tuple[Tensor, Tensor]:
    return codes.values.mT.float().cpu() / _SPREAD, codes.weights.float().cpu()


def _nearness(pairs: Tensor, anchors: Tensor) -> Tensor:
    """Minus half the squared distance, with the better order of colours, but for a constant of each pair."""
    turned = (pairs[..., 3:] @ anchors[:, 3:].T).abs_()
    return turned.add_(pairs[..., :3] @ anchors[:, :3].T).sub_(anchors.square().sum(1) / 2)


def _softly(nearness: Tensor) -> Tensor:
    # Clamped, since a CPU is very slow on the tiny numbers that the far anchors would get.
    return nearness.sub_(nearness.amax(-1, keepdim=True)).clamp_min_(-20).softmax(-1)

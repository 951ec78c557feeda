"""A picture's vector, beside the mean of its patches."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from objrec_gpu.core.features import Arrays, Features
from objrec_gpu.methods.vector_sieve import VectorSieve


class EmbeddingSieve(VectorSieve):
    extractor, name, dimensions = "embedding", "means1", 192

    def vectors(self, features: Features, learnt: Arrays) -> Tensor:
        patches = torch.from_numpy(features["patches"]["vector"]).split(features["patches"].counts.tolist())
        means = functional.normalize(torch.stack([own.sum(0, dtype=torch.float32) for own in patches]))
        return torch.cat([torch.from_numpy(features["wholes"]["vector"]).float(), means], 1) / math.sqrt(2)

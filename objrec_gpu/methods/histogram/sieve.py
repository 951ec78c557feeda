"""The roots of a histogram, whose product ranks about as the intersection does."""

import torch
from torch import Tensor

from objrec_gpu.core.features import Arrays, Features
from objrec_gpu.methods.histogram.bins import WHOLE
from objrec_gpu.methods.vector_sieve import VectorSieve


class HistogramSieve(VectorSieve):
    extractor, name, dimensions = "histogram", "roots1", 128

    def vectors(self, features: Features, learnt: Arrays) -> Tensor:
        return (torch.from_numpy(features["histograms"]["shares"]) / WHOLE).sqrt()

"""MNS as the shipped configs set it, driven without an index."""

from functools import cache

import numpy as np
import pytest
import torch

from objrec_gpu.core.devices import Runtime
from objrec_gpu.engine.compose import load_settings
from objrec_gpu.images.decode import load, select


class Driver:
    def __init__(self, name, *overrides, kernels="auto"):
        self.config = load_settings([f"method={name}", *(f"method.{override}" for override in overrides)]).method
        self.method = self.config.build(Runtime.choose("cpu", kernels))

    def extract(self, images, **selection):
        extractor = self.method.extractors["mns"]
        return extractor.extract([load(image, extractor.side, select(**selection)) for image in images])

    def colours(self, image, **selection):
        """An image's pairs, each as a set of two colours."""
        pairs = self.extract([image], **selection)["pairs"]["colours"].reshape(-1, 2, 3).tolist()
        return [frozenset(map(tuple, pair)) for pair in pairs]

    def gallery(self, images):
        return self.method.prepare({"mns": self.extract(images)})

    def query(self, image, **selection):
        return self.method.queries({"mns": self.extract([image], **selection)})[0]

    def scores(self, image, stored):
        return self.method.score(self.query(image), self.gallery(stored), np.arange(len(stored)), 0)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """These tensors are small: on a busy machine, threads that wait for each other cost more than they save."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def mns():
    """mns(config name, *overrides of the method, kernels=...) gives a Driver."""
    return cache(Driver)


@pytest.fixture(params=["mns", "mns_published"])
def preset(request):
    return request.param

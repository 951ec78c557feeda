"""MNS and PLASTIQUE as the shipped configs set them, driven without an index, and shapes to show them."""

import logging
from functools import cache

import cv2
import numpy as np
import pytest
import torch

from objrec_gpu.cli.main import main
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


class ShapeDriver(Driver):
    def extract(self, images, **selection):
        extractor = self.method.extractors["plastique"]
        return extractor.extract([load(image, extractor.side, select(**selection)) for image in images])

    def gallery(self, images):
        return self.method.prepare({"plastique": self.extract(images)})

    def query(self, image, **selection):
        return self.method.queries({"plastique": self.extract([image], **selection)})[0]

    def graph(self, image, **selection):
        return self.method.graph({"plastique": self.extract([image], **selection)})


def _box(left, top, right, bottom):
    return np.array([left + 1j * top, right + 1j * top, right + 1j * bottom, left + 1j * bottom])


def _band(centre, inner, outer, start, stop):
    along = np.exp(1j * np.radians(np.linspace(start, stop, 40)))
    return centre + np.concatenate([outer * along, inner * along[::-1]])


class Drawn:
    """Flat objects, each a union of polygons whose points are x + iy, up to 1 from the picture's centre."""

    SHAPES = {  # noqa: RUF012
        "rectangle": [_box(-0.8, -0.3, 0.8, 0.3)],
        "trapezoid": [np.array([-0.8 - 0.35j, 0.8 - 0.13j, 0.8 + 0.13j, -0.8 + 0.35j])],
        "quarter ring": [_band(-0.6 - 0.6j, 0.9, 1.25, 0, 90)],
        "triangle": [np.array([-0.7 - 0.45j, 0.85, -0.7 + 0.45j])],
        "T": [_box(-0.65, -0.7, 0.65, -0.35), _box(-0.14, -0.5, 0.14, 0.8)],
        "lamp": [
            np.array([-0.2 - 0.85j, 0.2 - 0.85j, 0.45 - 0.2j, -0.45 - 0.2j]),
            _box(-0.05, -0.3, 0.05, 0.7),
            _box(-0.4, 0.6, 0.4, 0.82),
        ],
        "mug": [_box(-0.7, -0.6, 0.25, 0.6), _band(0.24, 0.3, 0.45, -90, 90)],
        "frame": [_box(x, -0.6, x + 0.2, 0.6) for x in (-0.7, 0.5)]
        + [_box(-0.7, y, 0.7, y + 0.2) for y in (-0.6, 0.4)],
    }

    def __call__(self, name, colour=(170, 60, 40), backdrop=(235, 235, 225), **pose):
        cover = self.mask(name, **pose)[..., None] / 255
        return np.rint(cover * colour + (1 - cover) * backdrop).astype(np.uint8)

    def mask(self, name, degrees=0, side=300, scale=1):
        """`name` may also be the polygons themselves."""
        canvas = np.zeros((2 * side, 2 * side), np.uint8)
        for polygon in self.SHAPES[name] if isinstance(name, str) else name:
            points = side * (1 + 1j + 0.9 * scale * polygon * np.exp(1j * np.radians(degrees)))
            cv2.fillPoly(canvas, [np.rint([points.real, points.imag]).T.astype(np.int32)], 255)
        return cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA)

    def outline(self, name):
        """The (N, 2) corners of the outer boundary, in the pixels of the plain picture, with the first again last."""
        (ring,) = cv2.findContours(self.mask(name) // 128, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        corners = cv2.approxPolyDP(ring, 1, True)[:, 0]
        return np.vstack([corners, corners[:1]]) + 0.5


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


@pytest.fixture(scope="session")
def plastique():
    """plastique(config name, *overrides of the method) gives a ShapeDriver."""
    return cache(ShapeDriver)


@pytest.fixture(params=["plastique", "plastique_published"])
def pipeline(request, plastique):
    """The driver of each way from pixels to parts."""
    return plastique(request.param)


@pytest.fixture(scope="session")
def drawn():
    """drawn(name, colour, backdrop, degrees=, side=, scale=) is an RGB picture of a flat object."""
    return Drawn()


@pytest.fixture
def objrec(monkeypatch, capsys):
    """objrec(*arguments) succeeds and returns stdout."""
    log = logging.getLogger("objrec_gpu")
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)

    def objrec(*arguments):
        assert main([*map(str, arguments), "device=cpu"]) == 0
        return capsys.readouterr().out

    return objrec

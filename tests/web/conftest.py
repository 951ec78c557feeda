"""Real servers on loopback, in this process, over small indexes of painted objects."""

import io
import shutil
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache

import httpx
import numpy as np
import pytest
from PIL import Image, ImageDraw

from objrec_gpu import Index
from objrec_gpu.engine.compose import load_settings
from objrec_gpu.web.server import listen, server_for, url_of

OBJECTS = ["tea", "rice", "soap", "jam"]  # painted with the seeds 0 to 3


@contextmanager
def running(path, settings):
    with listen(settings) as listener:
        server = server_for(path, settings)
        thread = threading.Thread(target=server.run, args=([listener],))
        client = httpx.Client(base_url=url_of(listener), timeout=200, trust_env=False)
        thread.start()
        try:
            with client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def photos(tmp_path_factory, save):
    """The four objects, and two plain shapes for sketches to find."""
    folder = tmp_path_factory.mktemp("photos")
    for seed, name in enumerate(OBJECTS):
        save(folder / f"{name}.png", seed, (240, 320))
    for name, shape in [("ball", "ellipse"), ("crate", "rectangle")]:
        picture = Image.new("RGB", (240, 240), "white")
        getattr(ImageDraw.Draw(picture), shape)((40, 40, 200, 200), "brown")
        picture.save(folder / f"{name}.png")
    return folder


@pytest.fixture(scope="session")
def _built(photos, tmp_path_factory):
    path = tmp_path_factory.mktemp("built") / "shop.objrec"
    Index.create(path, device="cpu").add(photos)
    return path


@pytest.fixture
def index(_built, tmp_path):
    """Of the default method, over `photos`."""
    path = shutil.copytree(_built, tmp_path / "shop.objrec")
    return Index(path, _settings("config"))


@cache
def _settings(config):
    return load_settings(["device=cpu"], config=config)


@pytest.fixture
def serve(index):
    """serve(**settings) starts a server for `index`, and returns a client."""
    with ExitStack() as servers:
        defaults = replace(_settings("serve"), port=0, token=None, workers=2)
        yield lambda **settings: servers.enter_context(running(index.path, replace(defaults, **settings)))


@pytest.fixture
def client(serve):
    return serve()


@pytest.fixture(scope="session")
def encoded():
    def encoded(pixels, format="PNG"):
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, format)
        return file.getvalue()

    return encoded


@pytest.fixture(scope="session")
def picture(paint, encoded):
    """picture(seed) is a file of that object, smaller than the stored one."""
    return lambda seed: encoded(paint(seed, (180, 240)))


@pytest.fixture(scope="session")
def shelf(paint, encoded):
    """640x280: tea on the left and rice on the right."""
    pixels = np.full((280, 640, 3), 128, np.uint8)
    pixels[50:230, 40:280], pixels[50:230, 360:600] = paint(0, (180, 240)), paint(1, (180, 240))
    return encoded(pixels)


@pytest.fixture(scope="session")
def circle():
    return b'<svg xmlns="http://www.w3.org/2000/svg" width="200" height="200"><circle cx="100" cy="100" r="80"/></svg>'


@pytest.fixture
def ask(client):
    """ask(content, **fields) posts a query."""
    return lambda content, name="q.png", **fields: client.post(
        "/api/query", files={"image": (name, content)}, data=fields
    )


@pytest.fixture
def ids(client):
    """ids() gives those of the stored images, by label."""
    return lambda: {one["label"]: one["id"] for one in client.get("/api/images").json()["images"]}

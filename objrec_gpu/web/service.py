"""All that the routes share."""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import anyio
from fastapi import Depends, Request

from objrec_gpu.core.errors import ObjrecError
from objrec_gpu.engine.collection import Collection, id_of
from objrec_gpu.engine.indexing import Summary
from objrec_gpu.engine.querying import Asked
from objrec_gpu.images.decode import EVERYTHING
from objrec_gpu.store.manifest import read_manifest
from objrec_gpu.web.batching import Batcher, Options
from objrec_gpu.web.choices import Choices
from objrec_gpu.web.extraction import Extraction
from objrec_gpu.web.settings import ServeSettings

log = logging.getLogger(__name__)

_QUERIES, _DECODERS = 128, 4  # at a time. Further requests wait, and a large upload does so on disk


class Service:
    def __init__(self, path: Path, settings: ServeSettings) -> None:
        self.path, self.settings = path.absolute(), settings
        self.choices, self.collection = Choices(self.path, settings), Collection(self.path)
        self.batcher, self.extraction = Batcher(self.choices, settings.workers), Extraction()
        self.queries, self.decoders = anyio.Semaphore(_QUERIES), anyio.CapacityLimiter(_DECODERS)
        self.writer = anyio.CapacityLimiter(1)  # this server's own changes take turns, and do not refuse each other
        _ = self.choices.index().pipeline  # a device that is absent is refused now

    def add(self, pictures: Sequence[Any], labels: Sequence[str]) -> Summary:
        self.extraction.require_idle()
        return self.choices.for_adding().add(pictures, label=labels, all_methods=True)

    def remove(self, ids: Sequence[str]) -> int:
        self.extraction.require_idle()
        return self.choices.index().remove([self.collection.find(one).path for one in ids])

    def start(self) -> None:
        threading.Thread(target=self._warm_up, name="objrec-warm-up", daemon=True).start()

    def stop(self) -> None:
        self.batcher.close()
        self.extraction.cancel()

    def _warm_up(self) -> None:
        """Load kernels and features while the user is still opening the page."""
        try:
            self.choices.describe(read_manifest(self.path))
            for stored in self.collection.page(0, 1)[1]:
                asked = Asked(stored.path, self.collection.thumbnail(id_of(stored.path)), EVERYTHING)
                self.batcher.ask(asked, Options(explain=True)).result()
        except ObjrecError as error:
            log.warning("%s", error)
        except (CancelledError, RuntimeError):  # the server has stopped
            return
        with suppress(ObjrecError):
            self.collection.prepare()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Serving = Annotated[Service, Depends(_service)]

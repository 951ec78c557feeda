"""`objrec serve`."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from objrec_gpu.cli.arguments import parse
from objrec_gpu.engine.compose import load_settings
from objrec_gpu.store.manifest import read_manifest
from objrec_gpu.web.server import listen, server_for, url_of
from objrec_gpu.web.settings import ServeSettings

log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    call = parse("serve", arguments, least=1, most=1)
    path = Path(call.paths[0])
    settings = cast(ServeSettings, load_settings(call.overrides, read_manifest(path), "serve"))
    with listen(settings) as listener, suppress(KeyboardInterrupt):
        server = server_for(path, settings)
        log.info("Serving %s at %s until Ctrl-C.", path, url_of(listener))
        server.run([listener])

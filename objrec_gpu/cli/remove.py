"""`objrec remove`."""

import logging
from collections.abc import Sequence

from objrec_gpu.cli.arguments import parse
from objrec_gpu.cli.messages import counted
from objrec_gpu.engine.index import Index

log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    call = parse("remove", arguments, least=2)
    index = Index.open(call.paths[0], overrides=call.overrides)
    count = index.remove(call.paths[1:])
    log.info("Removed %s. %s holds %s.", counted(count, "image"), call.paths[0], counted(len(index), "image"))

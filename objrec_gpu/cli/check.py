"""`objrec check`."""

import logging
from collections.abc import Sequence

from objrec_gpu.cli.arguments import parse
from objrec_gpu.cli.messages import counted
from objrec_gpu.engine.index import Index

log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    call = parse("check", arguments, least=1, most=1)
    index = Index.open(call.paths[0], overrides=call.overrides)
    damaged = index.check(progress=True)
    outcome = f"Replaced {counted(len(damaged), 'damaged shard')}" if damaged else "Every shard is sound"
    log.info("%s. %s holds %s.", outcome, call.paths[0], counted(len(index), "image"))

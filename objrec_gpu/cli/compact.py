"""`objrec compact`."""

import logging
from collections.abc import Sequence

from objrec_gpu.cli.arguments import parse
from objrec_gpu.cli.messages import counted
from objrec_gpu.engine.index import Index

log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    call = parse("compact", arguments, least=1, most=1)
    index = Index.open(call.paths[0], overrides=call.overrides)
    before = _extent(index)
    index.compact(progress=True)
    log.info("%s had %s, and has %s.", call.paths[0], before, _extent(index))


def _extent(index: Index) -> str:
    info = index.info()
    size = sum(value for key, value in info.items() if key.endswith("_bytes"))
    return f"{size / 1e6:,.1f} MB in {counted(info['segments'], 'segment')}"

"""`objrec graph`."""

from collections.abc import Sequence

import networkx

from objrec_gpu.cli.arguments import parse
from objrec_gpu.engine.index import Index


def main(arguments: Sequence[str]) -> None:
    call = parse("graph", arguments, least=2, most=2)
    graph = Index.open(call.paths[0], overrides=call.overrides).graph(call.paths[1])
    print(*networkx.generate_graphml(graph), sep="\n")

"""How every CPU kernel is compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic

log = logging.getLogger(__name__)
Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use and keep the result on disk. The kernel releases the GIL, so threads share the cores.

    fastmath may reorder sums: that changes no integer, and a float only in its last bits.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function))


@intrinsic
def prefetch(_: Any, values: Any, place: Any) -> Any:
    """In compiled code, start to load an element of a contiguous array into the cache. It may lie outside."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data, word = context.make_array(values)(context, builder, arguments[0]).data, ir.IntType(32)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        for_reading, into_level_two, of_data = word(0), word(2), word(1)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, into_level_two, of_data])

    return numba.void(values, place), generate


class _CompilingNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause of a first run. numba sends this event only when its cache has missed."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("objrec_gpu."):
            self.said = True
            log.warning("Compiling kernels for this CPU. That takes some seconds, once: they are kept on disk.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompilingNotice())

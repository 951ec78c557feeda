"""How every CPU kernel is compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

log = logging.getLogger(__name__)
Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use and keep the result on disk. The kernel releases the GIL, so threads share the cores.

    fastmath may reorder sums: that changes no integer, and a float only in its last bits.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function))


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

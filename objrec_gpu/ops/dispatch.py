"""Choice of the back end that runs an op."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, TypeVar, cast

from objrec_gpu.core.devices import Runtime

Op = TypeVar("Op", bound=Callable[..., Any])


def kernel(reference: Op, runtime: Runtime) -> Op:
    """Return the function of the same name and signature from the runtime's module beside `reference`."""
    return cast(Op, _find(reference.__module__, reference.__name__, runtime.backend))


@cache
def _find(reference_module: str, name: str, backend: str) -> object:
    # Imported late: numba and Triton are slow to load, and Triton may be absent.
    return getattr(import_module(f"{reference_module.rpartition('.')[0]}.{backend}"), name)

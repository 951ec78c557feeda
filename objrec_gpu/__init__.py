"""Find an object in images from one picture of it, with no training."""

from typing import TYPE_CHECKING, Any

from objrec_gpu.core.errors import BusyError, DamagedIndexError, ImageError, ObjrecError, UsageError

if TYPE_CHECKING:
    from objrec_gpu.engine.index import Index

__version__ = "0.1.0"
__all__ = ["BusyError", "DamagedIndexError", "ImageError", "Index", "ObjrecError", "UsageError"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `objrec --help` loads none of the numerical libraries.
    if name == "Index":
        from objrec_gpu.engine.index import Index

        return Index
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

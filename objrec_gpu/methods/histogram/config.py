"""Settings of the colour histogram."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from objrec_gpu.core.errors import require_range
from objrec_gpu.methods.contract import Method, MethodConfig

if TYPE_CHECKING:
    from objrec_gpu.core.devices import Runtime


@dataclass
class BinsConfig:
    """What is stored. A change here means extracting again."""

    side: int = 160  # larger images are reduced to this longer side
    hues: int = 16
    saturations: int = 8
    values: int = 4
    darkest: int = 46  # a pixel counts if its brightest channel reaches this: backdrops are black or white
    lightest: int = 239  # and if its dimmest channel stays within this

    def __post_init__(self) -> None:
        require_range("method.bins.side", self.side, 16, 4096)
        for name in ("hues", "saturations", "values"):
            require_range(f"method.bins.{name}", getattr(self, name), 1, 32)
        for name in ("darkest", "lightest"):
            require_range(f"method.bins.{name}", getattr(self, name), 0, 255)


@dataclass
class Config(MethodConfig):
    bins: BinsConfig = field(default_factory=BinsConfig)

    def extraction(self) -> dict[str, str]:
        return {"histogram": "bins"}

    def build(self, runtime: "Runtime") -> Method[Any, Any]:
        from objrec_gpu.methods.histogram.method import Histogram

        return Histogram(self, runtime)

"""Settings of the embedding."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from objrec_gpu.core.errors import require_range
from objrec_gpu.methods.confidence import require_calibration
from objrec_gpu.methods.contract import Method, MethodConfig

if TYPE_CHECKING:
    from objrec_gpu.core.devices import Runtime


@dataclass
class NetworkConfig:
    """What is stored. A change here means extracting again."""

    model: str = "facebook/dinov2-small"  # an id on the Hugging Face hub, or a folder that transformers can load
    patches: int = 120  # a picture is resized to about this many, whatever its shape
    depth: float = 0.67  # patches are taken this far through the layers, where they still tell variants apart

    def __post_init__(self) -> None:
        require_range("method.network.patches", self.patches, 16, 4096)
        require_range("method.network.depth", self.depth, 0, 1)


@dataclass
class Config(MethodConfig):
    network: NetworkConfig = field(default_factory=NetworkConfig)
    whole: float = 0.2  # the share of the whole pictures' likeness in the score; the rest is that of their patches
    calibration: list[float] = field(default_factory=lambda: [0.611, 0, 4.4])

    def __post_init__(self) -> None:
        require_range("method.whole", self.whole, 0, 1)
        require_calibration(self.calibration)

    def extraction(self) -> dict[str, str]:
        return {"embedding": "network"}

    def build(self, runtime: "Runtime") -> Method[Any, Any]:
        from objrec_gpu.methods.embedding.method import Embedding

        return Embedding(self, runtime)

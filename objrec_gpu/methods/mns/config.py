"""Settings of MNS. The papers give no thresholds: every number here is ours."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from objrec_gpu.core.errors import require_choice, require_range
from objrec_gpu.methods.confidence import require_calibration
from objrec_gpu.methods.contract import Method, MethodConfig

if TYPE_CHECKING:
    from objrec_gpu.core.devices import Runtime

INVARIANTS = ("soft", "6d", "5d", "4d", "3d", "2d")


@dataclass
class SignatureConfig:
    """What is stored. A change here means extracting again."""

    side: int = 320  # larger images are reduced to this longer side
    window: int = 8  # side of a neighbourhood, in pixels
    windows: int = 1500  # about this many for each image, unless `stride` is set
    stride: int | None = None
    exhaustive: bool = False  # mean shift from every pixel and pair, until it settles
    radius: int = 24  # of mean shift in RGB
    steps: int = 2  # for each seed, unless exhaustive
    seeds: int = 4  # for each window, unless exhaustive
    min_support: int = 7  # pixels that make a mode
    pair_radius: int = 20  # of mean shift over pairs, in 6-D
    pair_seeds: int = 256  # unless exhaustive
    max_pairs: int = 150
    locations: int = 3  # for each pair

    def __post_init__(self) -> None:
        limits = {
            "side": (16, 4096),
            "window": (2, 11),
            "windows": (1, 100_000),
            "stride": (1, 4096),
            "radius": (1, 255),
            "steps": (1, 300),
            "seeds": (2, 16),
            "min_support": (1, self.window**2 // 2),
            "pair_radius": (1, 255),
            "pair_seeds": (1, 4096),
            "max_pairs": (1, 1024),
            "locations": (1, 16),
        }
        for name, (low, high) in limits.items():
            require_range(f"method.signature.{name}", getattr(self, name), low, high)


@dataclass
class Config(MethodConfig):
    signature: SignatureConfig = field(default_factory=SignatureConfig)
    invariant: str = "soft"
    max_distance: float | None = None  # of a match; each invariant has its own default
    drop_clipped: bool = False  # ignore pairs with a channel below 5 or above 250, except in 6d
    weighted: bool = True  # by salience; otherwise every pair counts 1
    falloff: float = 2.0  # a match gains (1 - distance / max_distance) ** falloff
    model_share: float = 0.4  # the gain is divided by model size ** share * query size ** (1 - share)
    spatial: float = 0.3  # share of the score that depends on the layout
    link_radius: float = 0.1  # of the diagonal
    calibration: list[float] | None = None  # match score, grey penalty, sharpness; each invariant has its own

    def __post_init__(self) -> None:
        require_choice("method.invariant", self.invariant, INVARIANTS)
        require_range("method.max_distance", self.max_distance, 0.01, 1000)
        require_range("method.falloff", self.falloff, 0.1, 10)
        if self.calibration is not None:
            require_calibration(self.calibration)
        for name in ("model_share", "spatial", "link_radius"):
            require_range(f"method.{name}", getattr(self, name), 0, 1)

    def extraction(self) -> dict[str, str]:
        return {"mns": "signature"}

    def build(self, runtime: "Runtime") -> Method[Any, Any]:
        from objrec_gpu.methods.mns.method import Mns

        return Mns(self, runtime)

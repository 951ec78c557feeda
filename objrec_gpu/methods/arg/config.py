"""Settings of ARG. The papers give no thresholds: every number here is ours."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from objrec_gpu.core.errors import require_choice, require_range
from objrec_gpu.methods.confidence import require_calibration
from objrec_gpu.methods.contract import Method, MethodConfig

if TYPE_CHECKING:
    from objrec_gpu.core.devices import Runtime


@dataclass
class GraphConfig:
    """What is stored. A change here means extracting again."""

    side: int = 400  # larger images are reduced to this longer side
    grey: bool = False  # ignore colour, in segmentation and in every attribute
    segmentation: str = "stable"  # across thresholds; or growing; or mean_shift, which smooths before growing
    min_margin: int = 4  # stable: grey levels over which a region must keep its size
    growth: float = 1.4  # stable: the factor of area within which it counts as the same region
    link_distance: int = 10  # growing: in RGB, between neighbouring pixels of one region
    merge_distance: int = 20  # growing: between the means of adjacent regions that become one
    min_area: int = 16  # pixels
    max_regions: int = 400
    context: float = 5.0  # appearance reaches this many standard deviations from a region's centre

    def __post_init__(self) -> None:
        require_choice("method.graph.segmentation", self.segmentation, ("stable", "growing", "mean_shift"))
        limits = {"side": (16, 4096), "growth": (1.05, 4), "min_area": (4, 10**6), "max_regions": (3, 2000)}
        limits |= dict.fromkeys(("min_margin", "link_distance", "merge_distance", "context"), (1, 255))
        for name, (low, high) in limits.items():
            require_range(f"method.graph.{name}", getattr(self, name), low, high)


@dataclass
class Sigmas:
    """How much each attribute varies between views of one region. null leaves an attribute out."""

    # Unary
    appearance: float | None = 0.22  # the gradients in and around the region
    tint: float | None = 0.4  # how colour changes there
    chroma: float | None = 0.15
    intensity: float | None = 1.0  # its logarithm
    compactness: float | None = 0.5  # ln(det(covariance) / area²)
    moments: float | None = 1.0  # threefold and fourfold symmetry
    # Binary
    area: float | None = 0.1  # the second region's share of both
    distance: float | None = 0.15  # ln(1 + distance), in each region's frame
    direction: float | None = 0.25  # in which each region sees the other, from its own dominant gradient
    shape: float | None = 0.4  # the second region's elongation in the frame of the pair
    colour_ratio: float | None = 0.5  # its logarithm, for each channel

    def __post_init__(self) -> None:
        for name, sigma in vars(self).items():
            require_range(f"method.sigmas.{name}", sigma, 0.01, 1000)


@dataclass
class Config(MethodConfig):
    graph: GraphConfig = field(default_factory=GraphConfig)
    sigmas: Sigmas = field(default_factory=Sigmas)
    shortlist: int = 12  # images of each segment that are relaxed; as many again while a quarter of them match
    regions: int = 96  # of the query, for each image: those with the likeliest labels
    labels: int = 2  # for each region, beside the null label
    neighbours: int = 16
    separation: float = 1.5  # closer regions, in standard deviations of the smaller, are no neighbours
    unary_gain: float = 6.0  # log likelihood of identical attributes, against the null label
    binary_gain: float = 7.0
    rule: str = "sum"  # of the neighbours' support; or product, the classic rule
    iterations: int = 30
    tolerance: float = 0.04  # of the diagonal, for a region to agree with the transform
    calibration: list[float] = field(default_factory=lambda: [1.549, 0.41, 3.1])

    def __post_init__(self) -> None:
        require_choice("method.rule", self.rule, ("sum", "product"))
        limits = {"shortlist": (1, 10**6), "regions": (2, 512), "labels": (1, 16), "neighbours": (1, 64)}
        limits |= {"separation": (0, 100), "unary_gain": (0, 50), "binary_gain": (0, 50), "iterations": (0, 1000)}
        for name, (low, high) in limits.items():
            require_range(f"method.{name}", getattr(self, name), low, high)
        require_range("method.tolerance", self.tolerance, 0.001, 1)
        require_calibration(self.calibration)

    def extraction(self) -> dict[str, str]:
        return {"arg": "graph"}

    def build(self, runtime: "Runtime") -> Method[Any, Any]:
        from objrec_gpu.methods.arg.method import Arg

        return Arg(self, runtime)

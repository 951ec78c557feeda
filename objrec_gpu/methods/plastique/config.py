"""Settings of PLASTIQUE. The papers give no thresholds: every number here is ours.

Lengths are shares of the object's size, which is the diameter of the smallest circle around it.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from objrec_gpu.core.errors import UsageError, require_choice, require_range
from objrec_gpu.methods.confidence import require_calibration
from objrec_gpu.methods.contract import Method, MethodConfig

if TYPE_CHECKING:
    from objrec_gpu.core.devices import Runtime


def _require_ranges(settings: object, prefix: str, **limits: tuple[float, float]) -> None:
    for name, (low, high) in limits.items():
        require_range(f"method.{prefix}{name}", getattr(settings, name), low, high)


@dataclass
class FigureConfig:
    """From pixels to the outline."""

    side: int = 256  # pictures are reduced or enlarged to this longer side
    blur: float = 0.8  # in pixels, before edges are found
    outline: str = "flood"  # of the backdrop up to the edges; or cycle, the best closed cycle of lines and arcs
    holes: bool = True  # see the backdrop through the object
    rescale: bool = True  # look again, more closely, at an object that is small in its picture
    gap: float = 0.06  # the widest that is bridged, between strokes or between curves
    tolerance: float = 0.006  # of the fit of lines and arcs

    def __post_init__(self) -> None:
        require_choice("method.shape.figure.outline", self.outline, ("flood", "cycle"))
        _require_ranges(self, "shape.figure.", side=(64, 1024), blur=(0.3, 8), gap=(0, 0.3), tolerance=(0.001, 0.1))


@dataclass
class PartConfig:
    """From the outline to parts."""

    segmentation: str = "cuts"  # at concave corners; or pairs, of facing lines and arcs
    detail: float = 0.05  # cuts: the reach over which a corner is measured
    turn: float = 0.9  # cuts: radians of concavity that the two ends of a cut need together
    protrusion: float = 2.0  # cuts: the boundary that a cut takes off, over its own length
    min_score: float = 0.55  # pairs: from 0 to 1
    min_area: float = 0.01  # of the object's
    max_parts: int = 12
    contact: float = 0.04  # nearer parts are linked

    def __post_init__(self) -> None:
        require_choice("method.shape.parts.segmentation", self.segmentation, ("cuts", "pairs"))
        _require_ranges(self, "shape.parts.", detail=(0.005, 0.3), turn=(0, 7), protrusion=(1, 20), max_parts=(1, 24))
        _require_ranges(self, "shape.parts.", min_score=(0, 1), min_area=(0, 0.5), contact=(0, 0.5))


@dataclass
class TemplateConfig:
    """From a part to three or four curves, and from those to primitives."""

    min_bulge: float = 0.12  # sagitta over chord: a flatter curve is a line
    arc_share: float = 0.0  # of a stretch of the boundary, which must be arcs for it to become one
    rectangularity: float = 0.3  # the worth of right angles, beside coverage
    triangle_margin: float = 0.01  # the coverage that three curves may lack against four
    parallel: float = 0.6  # sides are, if the shorter end is this share of the longer

    def __post_init__(self) -> None:
        _require_ranges(self, "shape.template.", min_bulge=(0.001, 0.5), arc_share=(0, 1), rectangularity=(0, 10))
        _require_ranges(self, "shape.template.", triangle_margin=(-1, 1), parallel=(0, 1))


@dataclass
class ShapeConfig:
    """What is stored. A change here means extracting again."""

    figure: FigureConfig = field(default_factory=FigureConfig)
    parts: PartConfig = field(default_factory=PartConfig)
    template: TemplateConfig = field(default_factory=TemplateConfig)
    soft: bool = True  # a part near a threshold counts on both sides of it
    weighted: bool = True  # larger parts have more votes
    min_value: float = 0.7  # readings of two or three parts with a lower fuzzy value are not indexed

    def __post_init__(self) -> None:
        _require_ranges(self, "shape.", min_value=(0, 1))


@dataclass
class Config(MethodConfig):
    shape: ShapeConfig = field(default_factory=ShapeConfig)
    # What must also agree for a vote. 1: one part's elongation. 2, 3: the relative sizes of two, of three parts.
    # 4: one part's share of the object.
    criteria: list[int] = field(default_factory=lambda: [1, 2, 4])
    contours: float = 0.7  # the share of the contour maps in the score; the rest is the vote
    neighbourhood: int = 128  # the best so many images are ranked again by their likeness to each other
    neighbours: int = 10  # of each image among those
    calibration: list[float] = field(default_factory=lambda: [0.569, 0.07, 20.8])

    def __post_init__(self) -> None:
        if not set(self.criteria) <= {1, 2, 3, 4}:
            raise UsageError(f"method.criteria={self.criteria} is not known. Use some of [1,2,3,4], or [].")
        _require_ranges(self, "", contours=(0, 1), neighbourhood=(0, 1024), neighbours=(2, 1024))
        require_calibration(self.calibration)

    def extraction(self) -> dict[str, str]:
        return {"plastique": "shape"}

    def build(self, runtime: "Runtime") -> Method[Any, Any]:
        from objrec_gpu.methods.plastique.method import Plastique

        return Plastique(self, runtime)

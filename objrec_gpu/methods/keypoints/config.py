"""Settings of the keypoints."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from objrec_gpu.core.errors import require_range
from objrec_gpu.methods.contract import Method, MethodConfig

if TYPE_CHECKING:
    from objrec_gpu.core.devices import Runtime


@dataclass
class PointsConfig:
    """What is extracted. A change to `method.points` means extracting again."""

    side: int = 2000  # larger images are reduced to this longer side
    small: int = 320  # images with less area than a square of this side are enlarged, up to three times
    count: int = 600  # of keypoints, up to 640x480 pixels; larger images get more, in proportion
    second_angle: float = 1.0  # a keypoint is repeated for another direction that is this strong; 1 for never
    copy_scale: float = 0.3  # of the copy of the pixels with which a match is checked
    copy_quality: int = 70  # of its JPEG file

    def require_valid(self, key: str) -> None:
        limits = {"side": (32, 4096), "small": (1, 640), "count": (4, 10_000), "copy_quality": (10, 100)}
        for name, (low, high) in (limits | {"second_angle": (0.1, 1), "copy_scale": (0.01, 1)}).items():
            require_range(f"method.{key}.{name}", getattr(self, name), low, high)


def _for_queries() -> PointsConfig:
    return PointsConfig(count=1000, second_angle=0.8, copy_scale=1.0, copy_quality=90)


@dataclass
class Config(MethodConfig):
    points: PointsConfig = field(default_factory=PointsConfig)
    query_points: PointsConfig = field(default_factory=_for_queries)  # a query is not stored, so it can have more
    depth: int = 32  # images that are examined while the answer is in doubt; more if all of them match
    patience: int = 5  # with a sure match, stop after this many images in a row that do not match
    second_look: bool = True  # at the query: tilted if no match is sure, enlarged if an object in it is tiny

    def __post_init__(self) -> None:
        self.points.require_valid("points")
        self.query_points.require_valid("query_points")
        require_range("method.depth", self.depth, 1, 10**6)
        require_range("method.patience", self.patience, 1, 10**6)

    def extraction(self) -> dict[str, str]:
        return {"keypoints": "points"}

    def for_queries(self) -> Self:
        return replace(self, points=self.query_points)

    def build(self, runtime: "Runtime") -> Method[Any, Any]:
        from objrec_gpu.methods.auto.method import Cascade

        return Cascade(self, {}, runtime)

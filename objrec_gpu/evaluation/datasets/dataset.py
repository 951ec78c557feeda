"""A data set, whatever its layout on disk."""

from dataclasses import dataclass
from typing import NamedTuple

from objrec_gpu.core.results import Polygon

MODELS, IMAGES = "models", "images"
KINDS = ("queries", IMAGES, "sketches")  # of queries. Images are stored too, unless there are models.


class Sample(NamedTuple):
    path: str  # absolute
    label: str
    role: str  # MODELS or one of KINDS
    angle: float | None = None  # degrees from the front, from -180 to 180
    lighting: str | None = None
    polygon: Polygon | None = None  # around the object, in upright, full-size pixels


@dataclass(frozen=True)
class Dataset:
    name: str
    stored: list[Sample]
    queries: list[Sample]
    withheld: frozenset[str] = frozenset()  # labels that were left out of `stored` on purpose
    note: str | None = None  # that must go wherever its figures go


def from_front(degrees: float) -> float:
    """350 degrees is -10."""
    return round(180 - (180 - degrees) % 360, 6)

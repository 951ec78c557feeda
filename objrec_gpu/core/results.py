"""What a query returns."""

import math
from dataclasses import dataclass, field
from typing import Any

Point = tuple[float, float]
Polygon = list[Point]
Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Instance:
    """One occurrence of the object, in upright, full-size pixels of each picture."""

    in_query: Polygon
    in_image: Polygon


@dataclass(frozen=True)
class Correspondence:
    """A feature of the query and the stored feature that it was matched with."""

    in_query: Point
    in_image: Point
    query_colours: list[Colour]
    image_colours: list[Colour]
    share: float  # of the hit's score


@dataclass(frozen=True)
class Evidence:
    """Why a hit scored as it did, in terms that can be drawn without knowing the method."""

    summary: str
    correspondences: list[Correspondence]  # the strongest few, strongest first


@dataclass(frozen=True)
class Preview:
    """A small JPEG of a picture whose full size is `width` x `height`."""

    jpeg: bytes = field(repr=False)
    width: int
    height: int


@dataclass(frozen=True)
class Hit:
    path: str
    label: str
    score: float
    match: bool
    confidence: float
    instances: list[Instance]
    evidence: Evidence | None = field(default=None, repr=False)  # with explain=True
    preview: Preview | None = field(default=None, repr=False)  # with explain=True

    def to_json(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "label": self.label,
            "score": _finite(self.score),
            "match": self.match,
            "confidence": _finite(self.confidence),
            "instances": [
                {"in_query": _rounded(found.in_query), "in_image": _rounded(found.in_image)} for found in self.instances
            ],
        }


@dataclass(frozen=True)
class Result:
    """The answer to one query: the ranking, best first, or the reason why there is none."""

    query: str
    hits: list[Hit] = field(default_factory=list)
    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    preview: Preview | None = field(default=None, repr=False)  # with explain=True

    @property
    def match(self) -> bool:
        return any(hit.match for hit in self.hits)

    def to_json(self) -> dict[str, Any]:
        return {
            "query": self.query,
            "match": self.match,
            "error": self.error,
            "warnings": self.warnings,
            "hits": [hit.to_json() for hit in self.hits],
        }


def _finite(value: float) -> float | None:
    return round(value, 6) if math.isfinite(value) else None


def _rounded(polygon: Polygon) -> list[list[float]]:
    return [[round(x, 1), round(y, 1)] for x, y in polygon]

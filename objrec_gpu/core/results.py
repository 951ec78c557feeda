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
    query_outline: Polygon | None = None  # for a feature that is a region
    image_outline: Polygon | None = None


@dataclass(frozen=True)
class Preview:
    """A small JPEG of a picture whose full size is `width` x `height`."""

    jpeg: bytes = field(repr=False)
    width: int
    height: int


@dataclass(frozen=True)
class Stage:
    """One picture after a step of the method, such as the segmentation."""

    name: str
    picture: Preview
    is_main: bool = False  # worth showing beside every hit


@dataclass(frozen=True)
class Evidence:
    """Why a hit scored as it did, in terms that can be drawn without knowing the method."""

    summary: str
    correspondences: list[Correspondence]  # the strongest few, strongest first
    aligned: tuple[Preview, Preview] | None = None  # the query and the stored image, as their pixels were compared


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
    cues: dict[str, float] = field(default_factory=dict)  # of a fusion: what each adds to the log odds
    stages: list[Stage] = field(default_factory=list, repr=False)  # with explain=True

    def to_json(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "label": self.label,
            "score": _finite(self.score),
            "match": self.match,
            "confidence": _finite(self.confidence),
            "instances": [
                {"in_query": rounded(found.in_query), "in_image": rounded(found.in_image)} for found in self.instances
            ],
            "cues": {name: round(odds, 3) for name, odds in self.cues.items()},
        }


@dataclass(frozen=True)
class Result:
    """The answer to one query: the ranking, best first, or the reason why there is none."""

    query: str
    hits: list[Hit] = field(default_factory=list)
    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    preview: Preview | None = field(default=None, repr=False)  # with explain=True
    stages: list[Stage] = field(default_factory=list, repr=False)  # with explain=True
    lacks: str | None = None  # the method that would have taken the query as a sketch, had the index its features

    @property
    def match(self) -> bool:
        return any(hit.match for hit in self.hits)

    @property
    def labels(self) -> list[str]:
        """Of the matches, best first, each once."""
        return list(dict.fromkeys(hit.label for hit in self.hits if hit.match))

    @property
    def is_crowded(self) -> bool:
        """Whether it has so many places that they need a large picture."""
        return sum(len(hit.instances) for hit in self.hits if hit.match) > 2

    @property
    def probabilities(self) -> list[float]:
        """For each hit, the chance that it is the one, if at most one is. The rest of 1 is the chance of none.

        This is the softmax of the hits' log odds, with a class for "none" at 0.
        """
        odds = [hit.confidence / max(1 - hit.confidence, 1e-15) for hit in self.hits]
        total = 1 + sum(odds)
        return [value / total for value in odds]

    def to_json(self) -> dict[str, Any]:
        hits = zip(self.hits, self.probabilities, strict=True)
        return {
            "query": self.query,
            "match": self.match,
            "error": self.error,
            "warnings": self.warnings,
            "hits": [hit.to_json() | {"probability": _finite(probability)} for hit, probability in hits],
        }


def _finite(value: float) -> float | None:
    return round(value, 6) if math.isfinite(value) else None


def css_colour(colour: Colour) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)


def rounded(polygon: Polygon) -> list[list[float]]:
    return [[round(x, 1), round(y, 1)] for x, y in polygon]

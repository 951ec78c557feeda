"""The fuzzy rules from templates to volumetric primitives, as rules.csv lists them.

A curve is L (a line), X (convex) or V (concave). A template of three curves has one end, and so one letter there.
"""

import csv
from dataclasses import dataclass
from importlib.resources import files
from itertools import product

import numpy as np

from objrec_gpu.core.features import Array
from objrec_gpu.methods.plastique.config import TemplateConfig

# By axis (straight, curved), then section (round, polygonal, mixed), then sweep (constant, tapered, bulging).
PRIMITIVES = (
    *("cylinder", "cone", "ellipsoid"),
    *("box", "pyramid", "bulged box"),
    *("half cylinder", "half cone", "half ellipsoid"),
    *("bent tube", "horn", "banana"),
    *("bent bar", "bent wedge", "crescent bar"),
    *("bent half tube", "half horn", "half banana"),
)


@dataclass(frozen=True)
class Rule:
    number: int
    sides: list[str]
    parallel: str  # yes, no, or empty for either
    ends: list[str]
    hypotheses: dict[str, float]  # likeliest first

    def fires(self, sides: str, ends: str, parallel: bool) -> bool:
        """Pairs of letters have no order."""
        return (
            (sides in self.sides or sides[::-1] in self.sides)
            and (ends in self.ends or ends[::-1] in self.ends)
            and self.parallel != ("no" if parallel else "yes")
        )


def _rule(row: dict[str, str]) -> Rule:
    hypotheses = {row[f"primitive_{i}"]: float(row[f"value_{i}"]) for i in "123" if row[f"primitive_{i}"]}
    return Rule(int(row["rule"]), row["sides"].split(), row["parallel"], row["ends"].split(), hypotheses)


RULES = [_rule(row) for row in csv.DictReader((files(__package__) / "rules.csv").read_text("utf-8").splitlines())]
_LETTERS = "LXV"
_VALUES = np.array([[rule.hypotheses.get(name, 0) for name in PRIMITIVES] for rule in RULES])
# By side, side, first end (or none), second end, and whether the sides are parallel: the place of the rule.
_FIRING = np.array(
    [
        next(place for place, rule in enumerate(RULES) if rule.fires(one + other, first + second, parallel))
        for one, other, first, second, parallel in product(_LETTERS, _LETTERS, [*_LETTERS, ""], _LETTERS, (False, True))
    ]
)
_TAPER_SOFTNESS = 0.4


def hypotheses(
    bulges: Array, tapers: Array, is_triangle: Array, config: TemplateConfig, soft: bool
) -> tuple[Array, Array]:
    """For N templates, return the number of the rule that fires most, and (N, 18) fuzzy values up to 1.

    With `soft`, a curve is partly a line and partly an arc, sides are partly parallel, and several rules fire.
    """
    arcs = ramp(abs(bulges), config.min_bulge, 2 * config.min_bulge * soft)
    letters = np.stack([1 - arcs, arcs * (bulges > 0), arcs * (bulges < 0)], 2)
    first_end = np.column_stack([letters[:, 1] * ~is_triangle[:, None], is_triangle])
    parallel = ramp(tapers, config.parallel, _TAPER_SOFTNESS * soft)
    readings = letters[:, 0], letters[:, 2], first_end, letters[:, 3], np.column_stack([1 - parallel, parallel])
    degrees = np.einsum("na,nb,nc,nd,ne->nabcde", *readings).reshape(-1, len(_FIRING)) @ np.eye(len(RULES))[_FIRING]
    values = degrees @ _VALUES
    return np.array([rule.number for rule in RULES])[degrees.argmax(1)], values / values.max(1, keepdims=True)


def ramp(values: Array, threshold: float, width: float) -> Array:
    """How far each value counts as above the threshold, from 0 to 1."""
    return np.asarray((0.5 + (values - threshold) / (width + 1e-12)).clip(0, 1))

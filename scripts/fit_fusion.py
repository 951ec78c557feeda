"""Fit the weights that turn the cues into log odds, for every choice of cues, and show how they carry over.

Each query is asked with its object in the index and without it. All weights but those of the prior are held at or
above zero, so that more likeness never lowers a score on pictures unlike these.
"""

import json
import tempfile
from argparse import Namespace
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
from fusion_pairs import SETS, Pairs, Task, measure, tasks
from results_page import Table, run_tables
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from objrec_gpu.core.features import Array
from objrec_gpu.methods.auto.config import CUES
from objrec_gpu.methods.auto.cues import SLOW
from objrec_gpu.methods.auto.fusion import (
    WEIGHTS,
    Fusion,
    Terms,
    Weights,
    log_odds,
    name_of,
    quick_terms,
    verdict_terms,
)

_RIDGE = 0.001
_ABSENT, _ORDER = 1.0, 5.0  # the weights of the absent case, and of the order alone, beside the present case
_AUTO = ("mns", "histogram")
_COMPARED = ((), ("mns",), ("histogram",), _AUTO, *((*_AUTO, cue) for cue in ("arg", "plastique", "embedding")))


@dataclass(frozen=True)
class Measured:
    task: Task
    stages: Mapping[str, Pairs]

    def only(self, stage: str, cues: Collection[str]) -> Pairs:
        return {name: values for name, values in self.stages[stage].items() if name in cues or name not in CUES}


def fit_stage(
    measured: Sequence[Measured], stage: str, cues: Collection[str], terms_of: Callable[[Pairs], Terms]
) -> Weights:
    terms = [terms_of(one.only(stage, cues)) for one in measured]
    names = [(cue, name) for cue, own in terms[0].items() for name in own]
    designs = [np.stack([own[cue][name] for cue, name in names], 2) for own in terms]
    rights, shares = (
        [one.stages[stage]["right"] > 0 for one in measured],
        np.array([one.task.weight for one in measured]),
    )
    typical = np.average([design[~right].mean(0) for design, right in zip(designs, rights, strict=True)], 0, shares)
    spread = np.concatenate([design.reshape(-1, len(names)) for design in designs]).std(0) + 1e-9
    designs = [np.dstack([(design - typical) / spread, np.ones(design.shape[:2])]) for design in designs]

    def loss(weights: Array) -> tuple[float, Array]:
        total, slope = _RIDGE * weights[:-1] @ weights[:-1], np.append(2 * _RIDGE * weights[:-1], 0)
        for design, right, share in zip(designs, rights, shares / shares.sum(), strict=True):
            cost, by_odds = _cost(design @ weights, right)
            total, slope = total + share * cost, slope + share * np.tensordot(by_odds, design, 2)
        return float(total), slope

    bounds = [(None if cue == "prior" else 0, None) for cue, _ in [*names, ("prior", "")]]
    *fitted, bias = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, options={"ftol": 1e-6}).x
    weights: Weights = {cue: {"offset": 0.0} for cue in ("prior", *terms[0])}
    weights["prior"]["offset"] = bias
    for (cue, name), weight, mean in zip(names, fitted / spread, typical, strict=True):
        weights[cue][name] = weight
        weights[cue]["offset"] -= weight * mean
    return {cue: {name: round(float(value), 4) for name, value in own.items()} for cue, own in weights.items()}


def _cost(odds: Array, right: Array) -> tuple[float, Array]:
    """Cross entropy over a query's images and "none", whose log odds are 0. Returns also its slope."""
    odds, right = np.pad(odds, ((0, 0), (0, 1))), np.pad(right, ((0, 0), (0, 1)))
    is_none, is_found = np.arange(odds.shape[1]) == odds.shape[1] - 1, right.any(1, keepdims=True)
    cost, slope = 0.0, np.zeros_like(odds)
    for weight, offered, wanted in (
        (1.0, right | ~right, right | (is_none & ~is_found)),
        (_ABSENT, ~right, is_none),
        (_ORDER, ~is_none, (right | ~is_found) & ~is_none),
    ):
        for sign, chosen in ((weight, offered), (-weight, wanted)):
            masked = np.where(chosen, odds, -np.inf)
            cost, slope = cost + sign * logsumexp(masked, 1).mean(), slope + sign * softmax(masked, 1) / len(odds)
    return cost, slope[:, :-1]


def fit(measured: Sequence[Measured], cues: Collection[str]) -> Fusion:
    quick = fit_stage(measured, "quick", [cue for cue in cues if cue not in SLOW], quick_terms)
    return Fusion(cues, quick, fit_stage(measured, "dear", cues, verdict_terms))


@cache
def _measured(data: Path, device: str) -> list[Measured]:
    overrides, shortlist = (
        [f"device={device}", f"method.cues=[{','.join(CUES)}]"],
        Fusion.shipped([*_AUTO, "embedding"]),
    )
    with tempfile.TemporaryDirectory() as folder:
        return [Measured(task, measure(task, overrides, shortlist)) for task in tasks(data, Path(folder))]


def weights(options: Namespace) -> Table:
    """With --write, this replaces the weights in the package."""
    measured = _measured(options.data, options.device)
    choices = [cues for count in range(len(CUES) + 1) for cues in combinations(CUES, count)]
    fitted = {name_of(cues): fit(measured, cues) for cues in choices}
    if options.write:
        lines = (f'"{name}": {json.dumps({"quick": one.quick, "dear": one.dear})}' for name, one in fitted.items())
        WEIGHTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    rows = [
        [cue, ", ".join(f"{name} {weight:.2f}" for name, weight in own.items())]
        for cue, own in fitted[name_of(_AUTO)].dear.items()
    ]
    return [["cue", "weights of `auto`"], *rows]


def left_out(options: Namespace) -> Table:
    measured = _measured(options.data, options.device)
    table = [["cues beside the keypoints", *SETS]]
    for cues in _COMPARED:
        table.append([", ".join(cues) or "none"])
        for own in (next(one for one in measured if one.task.name == name) for name in SETS):
            others = [one for one in measured if one.task.source != own.task.source]
            pairs, fitted = own.only("dear", cues), fit_stage(others, "dear", cues, verdict_terms)
            odds, right = sum(log_odds(verdict_terms(pairs), fitted).values()), pairs["right"] > 0
            first = np.take_along_axis(right, np.argmax(odds, 1)[:, None], 1).sum() / len(own.task.asked)
            table[-1].append(f"{100 * first:.1f} ({100 * np.mean(np.where(right, -1, odds).max(1) >= 0):.0f})")
    return table


if __name__ == "__main__":
    run_tables(__doc__, {"weights": weights, "left_out": left_out})

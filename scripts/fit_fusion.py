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
    aligned_terms,
    log_odds,
    name_of,
    quick_terms,
    unaligned_terms,
)

_RIDGE = 0.001
_ABSENT, _ORDER = 1.0, 5.0  # the weights of the absent case, and of the order alone, beside the present case
_EXPLANATIONS = aligned_terms, unaligned_terms
_AUTO = ("mns", "histogram")
_COMPARED = ((), ("mns",), ("histogram",), _AUTO, *((*_AUTO, cue) for cue in ("arg", "plastique", "embedding")))


@dataclass(frozen=True)
class Measured:
    task: Task
    stages: Mapping[str, Pairs]

    def only(self, stage: str, cues: Collection[str]) -> Pairs:
        return {name: values for name, values in self.stages[stage].items() if name in cues or name not in CUES}


class _Design:
    """The terms of one explanation for all pairs, standardised, with a last column of ones."""

    def __init__(self, terms: Sequence[Terms], rights: Sequence[Array], shares: Array) -> None:
        self._cues = "prior", *terms[0]
        self._names = [(cue, name) for cue, own in terms[0].items() for name in own]
        raw = [np.stack([own[cue][name] for cue, name in self._names], 2) for own in terms]
        self._typical = np.average([own[~right].mean(0) for own, right in zip(raw, rights, strict=True)], 0, shares)
        self._spread = np.concatenate([own.reshape(-1, len(self._names)) for own in raw]).std(0) + 1e-9
        self.tasks = [np.dstack([(own - self._typical) / self._spread, np.ones(own.shape[:2])]) for own in raw]
        self.bounds = [(None if cue == "prior" else 0, None) for cue, _ in [*self._names, ("prior", "")]]
        self.is_term = np.arange(len(self.bounds)) < len(self._names)

    def weights(self, fitted: Array) -> Weights:
        weights: Weights = {cue: {"offset": 0.0} for cue in self._cues}
        weights["prior"]["offset"] = fitted[-1]
        for (cue, name), weight, mean in zip(self._names, fitted[:-1] / self._spread, self._typical, strict=True):
            weights[cue][name] = weight
            weights[cue]["offset"] -= weight * mean
        return {cue: {name: round(float(value), 4) for name, value in own.items()} for cue, own in weights.items()}


def fit_stage(
    measured: Sequence[Measured], stage: str, cues: Collection[str], *explanations: Callable[[Pairs], Terms]
) -> list[Weights]:
    """Weights for each explanation, whose odds add up."""
    rights = [one.stages[stage]["right"] > 0 for one in measured]
    shares = np.array([one.task.weight for one in measured])
    designs = [_Design([terms(one.only(stage, cues)) for one in measured], rights, shares) for terms in explanations]
    is_term = np.concatenate([design.is_term for design in designs])
    cuts = np.flatnonzero(~is_term)[:-1] + 1

    def loss(weights: Array) -> tuple[float, Array]:
        total, slope = _RIDGE * weights @ (weights * is_term), 2 * _RIDGE * weights * is_term
        for task, (right, share) in enumerate(zip(rights, shares / shares.sum(), strict=True)):
            terms = [design.tasks[task] for design in designs]
            each = np.array([*map(np.matmul, terms, np.split(weights, cuts))])
            odds = np.logaddexp.reduce(each)
            cost, by_odds = _cost(odds, right)
            total += share * cost
            slope += share * np.concatenate([*map(np.tensordot, by_odds * np.exp(each - odds), terms)])
        return float(total), slope

    bounds = [bound for design in designs for bound in design.bounds]
    fitted = minimize(loss, np.where(is_term, 0.3, -6), jac=True, bounds=bounds, options={"ftol": 1e-6}).x
    return [*map(_Design.weights, designs, np.split(fitted, cuts))]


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
    return Fusion(cues, *quick, *fit_stage(measured, "dear", cues, *_EXPLANATIONS))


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
        stages = {name: {key: own for key, own in vars(one).items() if key != "cues"} for name, one in fitted.items()}
        lines = (f'"{name}": {json.dumps(own)}' for name, own in stages.items())
        WEIGHTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    auto = fitted[name_of(_AUTO)]
    rows = [
        [
            cue,
            *(
                ", ".join(f"{name} {value:.2f}" for name, value in own[cue].items())
                for own in (auto.aligned, auto.unaligned)
            ),
        ]
        for cue in auto.aligned
    ]
    return [["cue of `auto`", "aligned", "unaligned"], *rows]


def left_out(options: Namespace) -> Table:
    measured = _measured(options.data, options.device)
    table = [["cues beside the keypoints", *SETS]]
    for cues in _COMPARED:
        table.append([", ".join(cues) or "none"])
        for own in (next(one for one in measured if one.task.name == name) for name in SETS):
            others = [one for one in measured if one.task.source != own.task.source]
            pairs, fitted = own.only("dear", cues), fit_stage(others, "dear", cues, *_EXPLANATIONS)
            each = [sum(log_odds(terms(pairs), one).values()) for terms, one in zip(_EXPLANATIONS, fitted, strict=True)]
            odds, right = np.logaddexp.reduce(each), pairs["right"] > 0
            first = np.take_along_axis(right, np.argmax(odds, 1)[:, None], 1).sum() / len(own.task.asked)
            table[-1].append(f"{100 * first:.1f} ({100 * np.mean(np.where(right, -1, odds).max(1) >= 0):.0f})")
    return table


if __name__ == "__main__":
    run_tables(__doc__, {"weights": weights, "left_out": left_out})

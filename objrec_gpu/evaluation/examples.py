"""The failures that a report shows as pictures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from objrec_gpu.core.errors import ImageError
from objrec_gpu.core.results import Evidence, Hit, Polygon, Result
from objrec_gpu.evaluation.datasets.dataset import Dataset
from objrec_gpu.evaluation.figures import Findings
from objrec_gpu.evaluation.trials import Examiner, Trial
from objrec_gpu.images.decode import load

_CONFUSIONS, _FAILURES, _MISPLACED = 6, 12, 4
_PREVIEW_SIDE = 320


@dataclass(frozen=True)
class Example:
    result: Result
    remark: str
    truth: Polygon | None


def examples_of(
    trials: Sequence[Trial], found: Findings, dataset: Dataset, examiners: Mapping[str, Examiner]
) -> dict[str, list[Example]]:
    """By heading. `examiners` has the one that tried each query, by its path."""
    return {
        heading: [_example(trial, remark, examiners[trial.sample.path]) for trial, remark in chosen]
        for heading, chosen in _choose(trials, found, dataset).items()
    }


def _choose(trials: Sequence[Trial], found: Findings, dataset: Dataset) -> dict[str, list[tuple[Trial, str]]]:
    """Pick the trials worth looking at, each with what is wrong with it."""
    known = [trial for trial in trials if trial.sample.label not in dataset.withheld]
    wrong = [trial for trial in known if not trial.error and not trial.is_right]
    wrong.sort(key=lambda trial: -trial.among_others.rank)
    confused = []
    for row in found.tables["confusions"][:_CONFUSIONS]:
        pair = [
            one for one in wrong if one.best and (one.sample.label, one.best.label) == (row["label"], row["taken_for"])
        ]
        remark = f"{row['label']} taken for {row['taken_for']}, {row['queries']} {'times' if len(pair) > 1 else 'time'}"
        confused.append((max(pair, key=lambda trial: trial.confidence), remark))
    accepted = [trial for trial in trials if trial.sample.label in dataset.withheld and trial.is_match]
    located = [(trial.coverage.overlap, trial) for trial in known if trial.coverage and trial.is_right]
    located.sort(key=lambda item: item[0])
    chosen = {
        "Most confused pairs": confused,
        "Worst failures": [(trial, _verdict(trial)) for trial in _one_of_each_label(wrong)[:_FAILURES]],
        "Surest false accepts": [
            (trial, f"{trial.sample.label} is withheld")
            for trial in _one_of_each_label(sorted(accepted, key=lambda trial: -trial.confidence))[:_CONFUSIONS]
        ],
        "Worst located": [
            (trial, f"overlap {overlap:.0%} with the truth, in blue") for overlap, trial in located[:_MISPLACED]
        ],
        "Unusable": [(trial, str(trial.error)) for trial in trials if trial.error][:_MISPLACED],
    }
    return {heading: examples for heading, examples in chosen.items() if examples}


def _one_of_each_label(trials: Sequence[Trial]) -> list[Trial]:
    first: dict[str, Trial] = {}
    for trial in trials:
        first.setdefault(trial.sample.label, trial)
    return list(first.values())


def _verdict(trial: Trial) -> str:
    rank = trial.among_others.rank
    return f"{trial.sample.label} " + (f"came at rank {rank:.0f}" if math.isfinite(rank) else "was not found")


def _example(trial: Trial, remark: str, examiner: Examiner) -> Example:
    """Query again, for the evidence: with the best hit, and the best image of the right object."""
    path, pipeline = trial.sample.path, examiner.stored.pipeline.asking
    try:
        picture = load(path, pipeline.side)
    except ImageError:
        return Example(Result(path), remark, None)
    features = pipeline.query_features([picture])
    (query,) = pipeline.method.queries(features)
    answers = dict.fromkeys(answer for answer in (trial.best, trial.own) if answer)
    hits = []
    if answers:
        scored = examiner.stored.rank(query)
        hits = [examiner.hit(query, answer, scored, explain=True) for answer in answers]
    if not trial.own and not trial.error and (missed := examiner.another_of_its_label(trial.sample)):
        evidence, preview = Evidence("stored, but not returned", []), load(missed, pipeline.side).preview(_PREVIEW_SIDE)
        hits.append(Hit(missed, trial.sample.label, -math.inf, False, 0.0, [], evidence, preview))
    result = Result(path, hits, preview=picture.preview(_PREVIEW_SIDE), stages=pipeline.method.stages(features))
    return Example(result, remark, trial.sample.polygon)

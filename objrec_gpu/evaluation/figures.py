"""From trials to the figures and curves of the protocols. Rates are in percent."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from objrec_gpu.evaluation import metrics
from objrec_gpu.evaluation.tables import Row
from objrec_gpu.evaluation.trials import Placing, Trial

_RANKS_PLOTTED = 20
_ANGLE_RANGES: dict[str, Callable[[float], bool]] = {
    "all_angles": lambda angle: True,
    "within_60": lambda angle: abs(angle) <= 60,
    "within_20": lambda angle: abs(angle) <= 20,
    "beyond_60": lambda angle: abs(angle) > 60,
}


@dataclass
class Findings:
    """What one kind of query showed."""

    figures: Row
    tables: dict[str, list[Row]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)  # about the whole data set, so the same for each kind


def summarise(trials: Sequence[Trial], stored_labels: Counter[str], withheld: Collection[str]) -> Findings:
    """Compute every figure that the trials allow. Queries of withheld objects count in the open-set ones only."""
    asked = [trial for trial in trials if trial.sample.label not in withheld]
    findings = Findings({"queries": len(asked), "unusable": sum(trial.error is not None for trial in asked)})
    if asked:
        _recognition(findings, asked, stored_labels.total())
        _angles(findings, [trial for trial in asked if trial.sample.angle is not None])
        if any(stored_labels[trial.sample.label] > 1 for trial in asked):
            _precision_recall(findings, asked)
        _localisation(findings, asked)
        _open_set(findings, trials, stored_labels)
        confused = Counter((one.sample.label, one.best.label) for one in asked if one.best and not one.is_right)
        findings.tables["confusions"] = [
            {"label": label, "taken_for": other, "queries": count} for (label, other), count in confused.most_common()
        ]
    return findings


def warnings_of(findings: Iterable[Findings]) -> list[str]:
    return list(dict.fromkeys(warning for found in findings for warning in found.warnings))


def percent(values: Iterable[float]) -> float:
    return round(100 * float(np.mean(list(values))), 2)


def _rates(placings: Sequence[Placing]) -> dict[str, list[float]]:
    return {
        "rank1": [placing.rank <= 1 for placing in placings],
        "top3": [placing.rank <= 3 for placing in placings],
        "map": [placing.average_precision for placing in placings],
    }


def _recognition(findings: Findings, trials: Sequence[Trial], stored: int) -> None:
    labels = [trial.sample.label for trial in trials]

    def add(suffix: str, placings: Sequence[Placing]) -> None:
        for rate, values in _rates(placings).items():
            name, (low, high) = rate + suffix, metrics.interval(np.array(values, float), labels)
            findings.figures |= {name: percent(values), f"{name}_low": percent([low]), f"{name}_high": percent([high])}

    add("", [trial.placing for trial in trials])
    if any(trial.left_out for trial in trials):
        add("_left_out", [trial.among_others for trial in trials])
        findings.figures["hits_in_top4"] = round(float(np.mean([trial.placing.in_top4 for trial in trials])), 3)
    ranks = np.array([trial.among_others.rank for trial in trials])
    findings.tables["ranks"] = [
        {"rank": rank, "found": percent(ranks <= rank)} for rank in range(1, min(stored, _RANKS_PLOTTED) + 1)
    ]


def _angles(findings: Findings, trials: Sequence[Trial]) -> None:
    """As in the SOIL-47 paper, a mean over angles is the mean of their rows."""
    rows = [
        {"angle": angle, "queries": len(group)}
        | {name: percent(values) for name, values in _rates([one.among_others for one in group]).items()}
        for angle, group in _grouped(trials, lambda trial: trial.sample.angle).items()
    ]
    if rows:
        findings.tables["angles"] = rows
    for name, includes in _ANGLE_RANGES.items():
        if chosen := [row for row in rows if includes(row["angle"])]:
            for rate in ("rank1", "top3"):
                findings.figures[f"{rate}_{name}"] = percent(row[rate] / 100 for row in chosen)


def _precision_recall(findings: Findings, trials: Sequence[Trial]) -> None:
    has_left_out = any(trial.left_out for trial in trials)

    def curve(group: Sequence[Trial]) -> list[Row]:
        columns = {"precision": np.array([trial.placing.precisions for trial in group])}
        if has_left_out:
            columns["precision_left_out"] = np.array([one.among_others.precisions for one in group])
        return [
            {"recall": recall} | {name: percent(values[:, level]) for name, values in columns.items()}
            for level, recall in enumerate(metrics.RECALL_LEVELS)
        ]

    overall = findings.tables["precision_recall"] = curve(trials)
    findings.tables["precision_recall_by_label"] = [
        {"label": label} | row
        for label, group in _grouped(trials, lambda one: one.sample.label).items()
        for row in curve(group)
    ]
    findings.figures["precision_at_10"] = overall[0]["precision"]
    if has_left_out:
        findings.figures["precision_at_10_left_out"] = overall[0]["precision_left_out"]


def _localisation(findings: Findings, trials: Sequence[Trial]) -> None:
    if covered := [trial.coverage for trial in trials if trial.coverage]:
        overlaps, precisions, recalls = np.array(covered).T
        findings.figures |= {
            "overlap": percent(overlaps),
            "overlap_precision": percent(precisions),
            "overlap_recall": percent(recalls),
            "located": percent(overlaps >= 0.5),
        }
        findings.tables["localisation"] = [
            {"overlap": level, "queries": percent(overlaps >= level / 100)} for level in range(0, 101, 5)
        ]


def _open_set(findings: Findings, trials: Sequence[Trial], stored_labels: Collection[str]) -> None:
    known = [trial for trial in trials if trial.sample.label in stored_labels]
    strangers = [trial for trial in trials if trial.sample.label not in stored_labels]
    if not known:
        return
    findings.figures["true_accepts"] = percent(one.is_match and one.is_right for one in known)
    findings.figures["wrong_accepts"] = percent(one.is_match and not one.is_right for one in known)
    if strangers:
        of_known, of_strangers = (np.array([one.confidence for one in group]) for group in (known, strangers))
        thresholds, false, true = metrics.accept_rates(
            of_known, np.array([one.is_right for one in known]), of_strangers
        )
        findings.figures |= {
            "strangers": len(strangers),
            "false_accepts": percent(one.is_match for one in strangers),
            "true_accepts_at_1": percent([true[false <= 0.01].max()]),
            "true_accepts_at_5": percent([true[false <= 0.05].max()]),
            "open_set_area": percent([float(np.trapezoid(true, false))]),
        }
        findings.tables["open_set"] = [
            {"confidence": float(threshold), "false_accepts": percent([wrongly]), "true_accepts": percent([rightly])}
            for threshold, wrongly, rightly in zip(thresholds[1:], false[1:], true[1:], strict=True)
        ]


def _grouped(trials: Sequence[Trial], key: Callable[[Trial], Any]) -> dict[Any, list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[key(trial)].append(trial)
    return dict(sorted(groups.items()))

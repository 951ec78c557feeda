"""Fit the calibration that turns a method's score into a confidence.

Each query is asked with its object in the index and without it. The best hit's being right is then regressed
on the logarithm of its score and on the query's `chance`, with every data set weighing the same.
"""

import argparse
import math
import tempfile
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from objrec_gpu.core.features import Array
from objrec_gpu.engine.compose import load_settings
from objrec_gpu.engine.settings import Settings
from objrec_gpu.evaluation.datasets.loading import load_dataset
from objrec_gpu.evaluation.features import extracted
from objrec_gpu.evaluation.settings import DatasetConfig

_STRANGER_WEIGHT = 2.0  # a false "match" costs a user more than a cautious "no match"


def best_hits(folder: Path, settings: Settings, cache: Path) -> Array:
    """Rows of log score, chance, whether the hit is right, and weight."""
    dataset = load_dataset(DatasetConfig(str(folder)), cache)
    label_of = {sample.path: sample.label for sample in (*dataset.stored, *dataset.queries)}
    stored = extracted(dataset.stored, settings, cache).images
    labels, paths, rows = np.array([label_of[path] for path in stored.paths]), np.array(stored.paths), []
    for queries in extracted(dataset.queries, settings, cache).images.as_queries():
        for path, query in queries.items():
            if not isinstance(query, str):
                scores, own = stored.rank(query).scores.clip(1e-3), labels == label_of[path]
                scores[paths == path] = 1e-3  # a stored query is not its own best hit
                chance = getattr(query, "chance", 0.0)
                rows.append([math.log(scores.max()), chance, own[scores.argmax()], 1 / len(dataset.queries)])
                rows.append([math.log(scores[~own].max()), chance, False, _STRANGER_WEIGHT / len(dataset.queries)])
    return np.array(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+", help="as for objrec eval")
    parser.add_argument("--overrides", nargs="*", default=[], help="such as method.invariant=5d")
    options = parser.parse_args()
    settings = load_settings(options.overrides)
    with tempfile.TemporaryDirectory() as cache:
        rows = np.concatenate([best_hits(folder, settings, Path(cache)) for folder in options.sets])
    fit = LogisticRegression(C=1e5, max_iter=1000).fit(rows[:, :2], rows[:, 2], sample_weight=1000 * rows[:, 3])
    (sharpness, chance), offset = fit.coef_[0], fit.intercept_[0]
    print(f"Calibration({math.exp(-offset / sharpness):.3f}, {-chance / sharpness:.2f}, {sharpness:.1f})")


if __name__ == "__main__":
    main()

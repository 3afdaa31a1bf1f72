"""The scorecard beside optbinning's, on held-out rows.

    python -m benchmarks.scorecard_quality [--splits 5] [--studies NAME ...]

optbinning runs at its defaults, and at the settings that do best on a validation part of the
training rows. Ours runs at its defaults.
"""

import argparse
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from fairtrain import FairLogisticRegression, FairScorecardClassifier

from .data import REAL, Data
from .populations import REPORTING
from .report import save
from .tasks.fits import fit, optbinning_scorecard
from .tasks.quality import accuracy_and_gap

Rows = Iterator[dict[str, Any]]

APPROVED = 0.7
SETTINGS: list[dict[str, Any]] = [
    {"monotonic_trend": trend, "min_prebin_size": size}
    for trend, size in itertools.product(("auto", None), (0.05, 0.01))
]


def raw(name: str) -> Data:
    """With the numbers in their own units."""
    load, column = REAL[name]
    bunch = load()
    groups = pd.factorize(bunch.sensitive_features[column], sort=True)[0]
    return Data(bunch.data, bunch.target.to_numpy(), groups)


def auc(model: Any, data: Data) -> float:
    return float(roc_auc_score(data.y, model.predict_proba(data.X)[:, 1]))


def peers(train: Data) -> dict[str, Any]:
    fitted, validation = train.split(0)
    best = max(SETTINGS, key=lambda x: auc(optbinning_scorecard(fitted, **x), validation))
    return {
        "optbinning": optbinning_scorecard(train),
        "optbinning, tuned": optbinning_scorecard(train, **best),
    }


def unbounded(split: int) -> Rows:
    for name in ("Adult", "Taiwan"):
        train, test = raw(name).split(split)
        ours = fit(FairScorecardClassifier(max_difference=1.0), train)
        for method, model in {"ours": ours, **peers(train)}.items():
            yield {"model": f"{name}: {method}", "AUC": auc(model, test)}


def bounded(split: int) -> Rows:
    train, test = raw("Adult").split(split)
    free = FairScorecardClassifier(keep_trends=False)
    for model in (FairLogisticRegression(), free, FairScorecardClassifier()):
        accuracy, gap = accuracy_and_gap(test, fit(model, train).predict(test.X))
        yield {"model": repr(model), "accuracy": accuracy, "gap": gap}


def simulated(split: int) -> Rows:
    """At a difference of 0.05, on 10,000 rows of populations that chose no default."""
    for name, population in REPORTING.items():
        rows = population.draw(10_000, split), population.reference()
        train, test = (Data(x.X, x.y, x.groups) for x in rows)
        found: dict[str, Any] = {"model": name}
        for label, model in {
            "linear": FairLogisticRegression(max_difference=0.05),
            "free": FairScorecardClassifier(max_difference=0.05, keep_trends=False),
            "trends": FairScorecardClassifier(max_difference=0.05),
        }.items():
            figures = accuracy_and_gap(test, fit(model, train).predict(test.X))
            found |= dict(zip((f"{label} accuracy", f"{label} gap"), figures, strict=True))
        yield found


def outcomes(data: Data, approved: np.ndarray) -> dict[str, float]:
    young, older = (approved[data.groups == group].mean() for group in (0, 1))
    return {
        "approved": approved.mean(),
        "impact ratio": min(young / older, older / young),
        "defaults among them": data.y[approved].mean(),
    }


def without_column(scorecard: Any, column: Any, train: Data, test: Data) -> list[dict[str, float]]:
    """The training and test outcomes. Columns are binned one by one, so their bins stay."""
    dropped = [] if column is None else [column]
    known, new = (
        scorecard.binning_process_.transform(x.X).drop(columns=dropped) for x in (train, test)
    )
    model = LogisticRegression(solver="newton-cholesky").fit(known, train.y)
    risks = [model.decision_function(x) for x in (known, new)]
    cutoff = np.quantile(risks[0], APPROVED)
    return [outcomes(x, risk <= cutoff) for x, risk in zip((train, test), risks, strict=True)]


def lending(split: int) -> Rows:
    """The peer drops the column that most raises its training ratio, which becomes our bound."""
    train, test = raw("Taiwan").split(split)
    for method, peer in peers(train).items():
        yield {"model": method, **without_column(peer, None, train, test)[1]}
        tried = [without_column(peer, column, train, test) for column in train.X]
        seen, held_out = max(tried, key=lambda found: found[0]["impact ratio"])
        yield {"model": f"{method}, best column dropped", **held_out}
        yield {
            "model": f"ours, at the ratio of {method}",
            **ours(seen["impact ratio"], train, test),
        }
    for ratio in (0.8, 0.9, 0.95, 0.99):
        yield {"model": f"ours, min_ratio={ratio}", **ours(ratio, train, test)}


def ours(ratio: float, train: Data, test: Data) -> dict[str, float]:
    model = FairScorecardClassifier(min_ratio=ratio, favorable_label=0, selection_rate=APPROVED)
    return outcomes(test, fit(model, train).predict(test.X) == 0)


def main() -> None:
    studies = {study.__name__: study for study in (unbounded, bounded, simulated, lending)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", nargs="*", choices=studies, default=list(studies))
    parser.add_argument("--splits", type=int, default=5)
    options = parser.parse_args()
    for name in options.studies:
        runs = pd.DataFrame(row for split in range(options.splits) for row in studies[name](split))
        save(f"scorecard-{name}", runs.groupby("model", sort=False).mean().round(4).reset_index())


if __name__ == "__main__":
    main()

"""The measures of any model's decisions or scores."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.metrics import make_scorer, roc_auc_score

import fairtrain
from fairtrain import metrics

from .. import peers, scripts
from ..data import Data, one_hot
from ..timing import Entry, Task


def _scores(data: Data) -> np.ndarray:
    """Any model's would do. These follow the first column, which the group shifts."""
    return expit(np.asarray(data.X.iloc[:, 0] if hasattr(data.X, "iloc") else data.X[:, 0]))


def _decisions(data: Data) -> np.ndarray:
    return (_scores(data) > 0.5).astype(int)


def _selection_gap(by_group: Any) -> str:
    return f"gap {np.ptp(by_group['selection_rate']):.4f}"


def _metric_frame(data: Data, draws: int) -> Entry:
    """MetricFrame's time is linear in its draws, so 200 are scaled up from ``draws``."""
    return Entry(
        "MetricFrame",
        partial(peers.metric_frame, data.y, _decisions(data), data.groups, draws),
        lambda frame: _selection_gap(frame.by_group),
        200 / (draws + 1) if draws else 1,
    )


def parity(gap: str) -> Task:
    """``gap`` is "difference" or "ratio"."""

    def entries(data: Data) -> list[Entry]:
        import fairlearn.metrics

        functions = {
            "ours": getattr(metrics, f"parity_{gap}"),
            "fairlearn": getattr(fairlearn.metrics, f"demographic_parity_{gap}"),
        }
        arguments, label = (data.y, _decisions(data)), "ratio" if gap == "ratio" else "gap"
        return [
            Entry(
                name,
                partial(function, *arguments, sensitive_features=data.groups),
                lambda value: f"{label} {value:.4f}",
            )
            for name, function in functions.items()
        ]

    return entries


def rates(data: Data) -> list[Entry]:
    ours = partial(metrics.group_rates, data.y, _decisions(data), sensitive_features=data.groups)
    return [Entry("ours", ours, _selection_gap), _metric_frame(data, 0)]


def auditing(draws: int) -> Task:
    """Without ``draws`` for the peer's bootstrap, neither side finds intervals."""

    def entries(data: Data) -> list[Entry]:
        decisions, confidence = _decisions(data), 0.95 if draws else None

        def ours() -> Any:
            report = fairtrain.audit(
                data.y, decisions, sensitive_features=data.groups, confidence=confidence
            )
            return report.gaps, report.table

        return [
            Entry("ours", ours, lambda result: _selection_gap(result[1])),
            _metric_frame(data, draws),
        ]

    return entries


def model_change(data: Data) -> list[Entry]:
    """The script has only the AUC, from one pair of predictions and 200 paired bootstrap draws."""
    models = peers.logistic(data.head(200), "lbfgs"), peers.logistic(data, "lbfgs")

    def ours() -> Any:
        change = fairtrain.audit_change(*models, data.X, data.y, sensitive_features=data.groups)
        return change.table.loc["auc", ["change_low", "change_high"]]

    def script() -> Any:
        old, new = (model.predict_proba(data.X)[:, 1] for model in models)
        draws = np.random.default_rng(0).integers(len(data.y), size=(200, len(data.y)))
        changes = [
            roc_auc_score(data.y[x], new[x]) - roc_auc_score(data.y[x], old[x]) for x in draws
        ]
        return np.quantile(changes, [0.025, 0.975])

    def quality(limits: Any) -> str:
        return "AUC {:+.4f} to {:+.4f}".format(*limits)

    return [Entry("ours", ours, quality), Entry("bootstrap", script, quality)]


def scorer(data: Data) -> list[Entry]:
    """One call, as a search makes it, on scikit-learn's model. Its prediction is included."""
    from fairlearn.metrics import demographic_parity_difference

    groups = {"sensitive_features": data.groups}
    scorers = {
        "ours": partial(metrics.make_parity_scorer(), **groups),
        "fairlearn": make_scorer(demographic_parity_difference, greater_is_better=False, **groups),
    }
    arguments = peers.logistic(data, "lbfgs"), data.X, data.y
    return [
        Entry(name, partial(score, *arguments), "score {:.4f}".format)
        for name, score in scorers.items()
    ]


def calibration(data: Data) -> list[Entry]:
    """The peer has no intervals. The quality is the mean distance of a bin from the diagonal."""
    arguments = data.y, _scores(data)

    def error(observed: Any, predicted: Any) -> str:
        return f"error {np.mean(np.abs(observed - predicted)):.4f}"

    ours = partial(
        metrics.calibration_by_group, *arguments, sensitive_features=data.groups, confidence=None
    )
    theirs = partial(scripts.calibration_curves, *arguments, data.groups)
    return [
        Entry("ours", ours, lambda table: error(table["observed_rate"], table["mean_score"])),
        Entry("calibration_curve", theirs, lambda curves: error(*curves)),
    ]


def consistency(data: Data) -> list[Entry]:
    """In the columns' own units, since AIF360 does not scale them."""
    from aif360.sklearn.metrics import consistency_score

    decisions, k, quality = _decisions(data), 5, "consistency {:.4f}".format

    def theirs() -> float:
        """AIF360 counts a row among its own neighbours, so it gets one more, and that is undone."""
        return 1 - (1 - consistency_score(one_hot(data.X), decisions, k + 1)) * (k + 1) / k

    ours = partial(metrics.consistency, data.X, decisions, n_neighbors=k, standardize=False)
    return [Entry("ours", ours, quality), Entry("AIF360", theirs, quality)]


def lipschitz(data: Data) -> list[Entry]:
    """Every pair of rows, at a bound that some of them break."""
    arguments, bound = (data.X, _scores(data)), 0.1

    def ours() -> tuple[int, float]:
        found = metrics.lipschitz_violations(
            *arguments, lipschitz_bound=bound, metric="euclidean", max_rows=len(data.y)
        )
        return found.n_violations, found.largest_ratio

    def quality(found: tuple[int, float]) -> str:
        return "{:,} pairs, largest {:.4f}".format(*found)

    return [
        Entry("ours", ours, quality),
        Entry("script", partial(scripts.lipschitz_violations, *arguments, bound), quality),
    ]

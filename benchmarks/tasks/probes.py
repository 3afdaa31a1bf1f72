"""Whether the group reaches a model: through the features, or directly."""

from functools import partial
from typing import Any

import fairtrain
from fairtrain.metrics import group_recoverability

from .. import peers, scripts
from ..data import Data
from ..timing import Entry
from .quality import pair


def recoverability(data: Data) -> list[Entry]:
    """The quality is the AUC of the linear probe and of the trees, on each side's own folds."""

    def ours() -> Any:
        return group_recoverability(data.X, sensitive_features=data.groups)["auc"].iloc[:2]

    return _with_areas(ours, partial(scripts.recoverability, data))


def proxies(data: Data) -> list[Entry]:
    """The quality is the AUC of the strongest feature, and of all together."""

    def ours() -> tuple[float, float]:
        found = fairtrain.find_proxies(data.X, sensitive_features=data.groups)
        return found.table["auc"].max(), found.together["auc"].max()

    return _with_areas(
        ours, lambda: (max(scripts.areas_alone(data)), max(scripts.recoverability(data)))
    )


def _with_areas(ours: Any, script: Any) -> list[Entry]:
    runs = {"ours": ours, "script": script}
    return [Entry(name, run, lambda areas: f"AUC {pair(areas)}") for name, run in runs.items()]


def flips(data: Data) -> list[Entry]:
    """Both sides probe scikit-learn's model, which reads the group from column 0."""
    data = data.with_group_column()
    model = peers.logistic(data, "lbfgs")

    def quality(table: Any) -> str:
        largest = table[["changed", "probability_change"]].max()
        return "changed {:.5f}, probability {:.5f}".format(*largest)

    return [
        Entry(
            "ours", lambda: fairtrain.flip_test(model, data.X, sensitive_columns=0).table, quality
        ),
        Entry("script", partial(scripts.flips, model, data), quality),
    ]

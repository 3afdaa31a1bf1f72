"""The transformers: counterfactual residuals, and memberships in prototypes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fairtrain import CounterfactualResiduals, LearnedFairRepresentation

from .. import scripts
from ..data import Data, string_columns
from ..timing import Entry, Task
from .fits import fit

# A way to fit, and a way to transform the same rows with what that returned.
Steps = tuple[Callable[[], Any], Callable[[Any], np.ndarray]]


def _our_residuals(data: Data, parents: Any) -> Steps:
    return (
        partial(fit, CounterfactualResiduals(parents), data),
        lambda model: model.transform(data.X, sensitive_features=data.groups),
    )


def _residual_steps(data: Data) -> dict[str, Steps]:
    """Every number descends from the group, and from the strings if there are any."""
    from fairlearn.preprocessing import CorrelationRemover

    X = data.with_group_column().X
    if strings := string_columns(data.X):
        parents = ["group", *strings]
        graph = dict.fromkeys(data.X.columns.drop(strings), parents)
        name, peer = "script", scripts.Residuals(parents)
    else:
        graph, name, peer = None, "fairlearn", CorrelationRemover(sensitive_feature_ids=[0])
    return {
        "ours": _our_residuals(data, graph),
        name: (partial(peer.fit, X), lambda model: model.transform(X)),
    }


def residuals(method: str) -> Task:
    """``method`` is "fit" or "transform". fairlearn keeps the means, so spreads are compared."""

    def spread(output: np.ndarray) -> str:
        return f"variance {output.var(axis=0).sum():.6f}"

    def entry(name: str, steps: Steps) -> Entry:
        learn, transform = steps
        if method == "fit":
            return Entry(name, learn, lambda model: spread(transform(model)))
        return Entry(name, partial(transform, learn()), spread)

    return lambda data: [entry(*side) for side in _residual_steps(data).items()]


def memberships(data: Data) -> list[Entry]:
    """Both sides use our prototypes. The time does not depend on them, so few rows fit them."""
    model = fit(LearnedFairRepresentation(assignment="soft"), data.head(5000))
    transforms = {"ours": model.transform, "script": scripts.prototype_map(model, data.X[:5000])}
    return [
        Entry(name, partial(transform, data.X), lambda M: f"nearest {M.max(axis=1).mean():.6f}")
        for name, transform in transforms.items()
    ]

"""A policy of several requirements, beside a fit with one bound."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from fairtrain import Parity

from .. import probabilities
from ..data import Data
from ..timing import Entry, Task
from .fits import fit
from .quality import of_model


def _against_one_bound(estimator: Any, data: Data, people: Any, **policy: Any) -> list[Entry]:
    def describe(model: Any) -> str:
        ratio = model.requirements_["ratio"].min()
        return f"{model.score(data.X, data.y):.3f} / worst ratio {ratio:.3f}"

    ours = partial(fit, clone(estimator).set_params(**policy), replace(data, groups=people))
    one = Entry("ours, one bound", partial(fit, estimator, data), of_model(data, estimator))
    return [Entry("ours", ours, describe), one]


def three_attributes(estimator: Any) -> Task:
    """The data's own groups, and two more attributes that follow the first columns in part."""

    def entries(data: Data) -> list[Entry]:
        numbers = pd.DataFrame(data.X).select_dtypes("number").to_numpy()[:, :2]
        noisy = numbers + 3 * np.random.default_rng(0).normal(size=numbers.shape)
        people = pd.DataFrame({"a": data.groups, "b": noisy[:, 0] > 0})
        people["c"] = np.digitize(noisy[:, 1], [-2, 1])
        constraints = [Parity(by=name, min_ratio=0.9) for name in people]
        return _against_one_bound(
            estimator, data, people, constraints=constraints, selection_rate=0.3
        )

    return entries


def by_probabilities(estimator: Any) -> Task:
    """On a simulated population with as many rows, and three groups."""

    def entries(data: Data) -> list[Entry]:
        X, y, chances, groups = probabilities.population(len(data.y), 3, "loose", 0)
        constraints = [Parity(probabilities=list(chances), reference="p0", min_ratio=0.9)]
        return _against_one_bound(estimator, Data(X, y, groups), chances, constraints=constraints)

    return entries

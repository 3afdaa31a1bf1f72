"""Using a model: its decisions, and a whole script from the start of its process."""

import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import peers
from ..data import Data
from ..report import results_folder
from ..timing import Entry, Task
from .fits import fit
from .quality import accuracy_and_gap, pair

Predict = Callable[[Any], np.ndarray]
Peer = Callable[[Data, Any], dict[str, Predict]]


def predicting(estimator: Any, n_rows: int | None, against: Peer) -> Task:
    """The time is for ``n_rows``, and the quality for all rows."""

    def entries(data: Data) -> list[Entry]:
        rows, model = data.X[:n_rows], fit(estimator, data)

        def quality(predict: Predict, _: Any) -> str:
            return pair(accuracy_and_gap(data, predict(data.X)))

        return [
            Entry(name, partial(predict, rows), partial(quality, predict))
            for name, predict in {"ours": model.predict, **against(data, model)}.items()
        ]

    return entries


def logistic(data: Data, ours: Any) -> dict[str, Predict]:
    return {"scikit-learn": peers.logistic(data, "lbfgs").predict}


def lightgbm(data: Data, ours: Any) -> dict[str, Predict]:
    """As many trees as ours has, corrections included. The bare Booster is its fastest way."""
    booster = peers.lightgbm(data, peers.as_grown(ours, ours.n_trees_)).booster_
    return {"LightGBM Booster": lambda X: (booster.predict(X, raw_score=True) > 0).astype(int)}


_SCRIPT = """
import numpy
X, y, groups = numpy.load({file!r}).values()
{fit}
print([*model.coef_[0].tolist(), model.intercept_.item()])"""
_FITS = {
    "ours": """
from fairtrain import FairLogisticRegression
model = FairLogisticRegression().fit(X, y, sensitive_features=groups)""",
    "scikit-learn": """
from sklearn.linear_model import LogisticRegression
model = LogisticRegression(solver="newton-cholesky").fit(X, y)""",
}


def new_process(data: Data) -> list[Entry]:
    """Each script prints its coefficients, so that scoring them is not part of its time."""
    file = results_folder() / "new_process.npz"
    np.savez(file, X=data.X, y=data.y, groups=data.groups)

    def run(fitting: str) -> bytes:
        script = _SCRIPT.format(file=str(file), fit=fitting)
        return subprocess.check_output([sys.executable, "-c", script])

    def quality(printed: bytes) -> str:
        *weights, intercept = json.loads(printed)
        return pair(accuracy_and_gap(data, (data.X @ weights + intercept > 0).astype(int)))

    return [Entry(name, partial(run, fitting), quality) for name, fitting in _FITS.items()]

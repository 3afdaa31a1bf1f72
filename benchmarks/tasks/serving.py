"""Serving a model: the reasons for its decisions, and its ONNX graph."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fairtrain import reasons, to_onnx

from ..data import Data
from ..timing import Entry, Task
from .fits import fit


def explaining(estimator: Any, n_rows: int | None) -> Task:
    """Beside LightGBM's bare SHAP values for trees, and beside ``predict`` for other models."""

    def entries(data: Data) -> list[Entry]:
        rows, model = data.X[:n_rows], fit(estimator, data)

        def explained(table: Any) -> str:
            refused = table[~table["favorable"]]
            return f"{refused['reason_1'].notna().mean():.1%} of refusals have a reason"

        name, peer = "predict", partial(model.predict, rows)
        if hasattr(model, "booster_"):
            peer = partial(model.booster_.predict, model.booster_input(rows), pred_contrib=True)
            name = "LightGBM's SHAP values"
        return [Entry("ours", partial(reasons, model, rows), explained), Entry(name, peer, _silent)]

    return entries


def running_onnx(estimator: Any, n_rows: int | None) -> Task:
    """onnxruntime beside ``predict``. The time is for ``n_rows``, the quality for all test rows."""

    def entries(data: Data) -> list[Entry]:
        import onnxruntime

        train, test = data.split(seed=0)
        model = fit(estimator, train)
        session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())

        def runner(X: Any) -> Callable[[], Any]:
            types = {"tensor(double)": float, "tensor(string)": object}
            feed = {x.name: X[x.name].to_numpy(types[x.type]) for x in session.get_inputs()}
            return partial(session.run, None, feed)

        def agreement(_: Any) -> str:
            decisions, probabilities = runner(test.X)()
            n_other = np.count_nonzero(decisions != model.predict(test.X))
            error = abs(probabilities - model.predict_proba(test.X)).max()
            return f"{n_other} of {len(decisions):,} decisions differ; probabilities by {error:.0e}"

        rows = test.X[:n_rows]
        return [
            Entry("ours", runner(rows), agreement),
            Entry("predict", partial(model.predict, rows), _silent),
        ]

    return entries


def _silent(_: Any) -> str:
    return ""

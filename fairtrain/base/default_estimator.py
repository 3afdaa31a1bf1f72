"""The logistic regression that a baseline wraps when the user names no estimator.

scikit-learn does not promise that its pickles open in its later releases. The user did not choose
this model, so it is stored as its documented attributes, and built again from them.
"""

from typing import Any

from sklearn.base import BaseEstimator

from ..data.features import Features
from ..foreign.structure import steps_of

# Newton's method converges on unscaled columns, but needs a matrix of this size squared.
_MOST_NEWTON_COLUMNS = 1000
# Beyond this, scikit-learn finds its Hessian singular and stops far from the optimum.
_LARGEST_UNSCALED = 1e6


def default_estimator(features: Features) -> BaseEstimator:
    numeric = features.numeric
    n_columns = numeric.shape[1] + sum(features.level_counts)
    solver = "newton-cholesky" if n_columns <= _MOST_NEWTON_COLUMNS else "lbfgs"
    is_large = numeric.size and max(numeric.max(), -numeric.min()) > _LARGEST_UNSCALED
    return _unfitted(solver, scaled=is_large)


def to_arrays(model: BaseEstimator) -> dict[str, Any]:
    *scalers, last = steps_of(model)
    fitted = {name: x for name, x in vars(last).items() if name.endswith("_")}
    for scaler in scalers:  # folded in, since a column's greatest value is one person's
        fitted["coef_"] = last.coef_ / scaler.scale_
        fitted |= {name: x for name, x in vars(scaler).items() if name == "feature_names_in_"}
    return {"solver": last.solver, "steps": [fitted]}


def from_arrays(stored: dict[str, Any]) -> BaseEstimator:
    model = _unfitted(stored["solver"], scaled=len(stored["steps"]) > 1)
    for step, attributes in zip(steps_of(model), stored["steps"], strict=True):
        vars(step).update(attributes)
    return model


def _unfitted(solver: str, *, scaled: bool) -> BaseEstimator:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MaxAbsScaler

    model = LogisticRegression(solver=solver, max_iter=1000)
    # This is the one scaler that weights do not affect.
    return make_pipeline(MaxAbsScaler(), model) if scaled else model

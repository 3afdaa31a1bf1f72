"""The error-rate solver beside dccp: ``python -m benchmarks.dccp_quality``."""

import itertools
import warnings
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone

from fairtrain import BoundNotMetError, CovarianceLogisticRegression
from fairtrain.datasets import make_disparate_mistreatment

from .data import Data, real
from .report import save

CRITERIA = ("predictive_equality", "equal_opportunity", "equalized_odds", "accuracy_parity")


def one_case(name: str, seed: int, criterion: str, share: float) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    if name == "COMPAS":
        data = real(name).split(seed)[0]
    else:
        bunch = make_disparate_mistreatment(2000, random_state=seed)
        data = Data(bunch.data, bunch.target, bunch.sensitive_features)
    ours = CovarianceLogisticRegression(criterion, share, relative=True)
    ours.fit(data.X, data.y, sensitive_features=data.groups)
    reference = clone(ours).set_params(solver="cvxpy", max_iter=100)
    try:
        theirs = reference.fit(data.X, data.y, sensitive_features=data.groups).objective_
    except (BoundNotMetError, RuntimeError):
        theirs = np.nan
    return {"data": name, "criterion": criterion, "excess": ours.objective_ - theirs}


def main() -> None:
    cases = itertools.product(("COMPAS", "synthetic"), range(2), CRITERIA, (0.0, 0.3))
    rows = pd.DataFrame(Parallel(-1)(delayed(one_case)(*case) for case in cases))
    table = rows.groupby(["data", "criterion"])["excess"].agg(["size", "count", "min", "max"])
    table.columns = ["cases", "dccp finished", "least excess of ours", "largest excess of ours"]
    save("dccp_quality", table.reset_index().round(6))


if __name__ == "__main__":
    main()

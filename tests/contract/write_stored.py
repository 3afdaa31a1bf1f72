"""Store one of everything that users pickle, for later releases to open.

Run ``python -m tests.contract.write_stored`` when the format number rises or a class is added.
It never replaces a file: those of a released format must stay as that release wrote them.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import fairtrain
from fairtrain.metrics import BestWithinBound, make_parity_scorer
from fairtrain.stored import FORMAT_VERSION
from tests.contract.subjects import REGRESSORS, SUBJECTS, answers, decisions, people

FOLDER = Path(__file__).parent / "stored"


def one_of_everything():
    """The objects by name, and some rows to try them on."""
    data = people(600)
    X = data.frame.assign(job=data.job, sex=data.sex)
    y = np.where(data.y, "approved", "denied")
    objects = []
    for subject in SUBJECTS:
        optional = {"pos_label": "approved", "parents": {"income": ["sex"]}}
        settings = {name: value for name, value in optional.items() if subject.takes(name)}
        target = 40 + 9 * data.X[:, 1] + data.y if subject.name in REGRESSORS else y
        objects.append(subject.fit(X, target, None, sensitive_columns="sex", **settings))
    model = fairtrain.CovarianceLogisticRegression(sensitive_columns="sex", pos_label="approved")
    chances = model.fit(X, y).predict_proba(X)[:, 0]
    objects += [
        fairtrain.audit(
            y, model.predict(X), y_score=chances, sensitive_features=X.sex, pos_label="approved"
        ),
        fairtrain.audit_change(model, objects[2], X, y),
        fairtrain.fairness_frontier(model, X, y, n_points=3, cv=2),
        fairtrain.compare({"covariance": model}, X, y, n_points=3, cv=2),
        fairtrain.find_proxies(X, sensitive_columns="sex"),
        fairtrain.flip_test(model, X, sensitive_columns="sex", pos_label="approved"),
        make_parity_scorer(sensitive_columns="sex"),
        BestWithinBound(max_difference=0.05),
        fairtrain.Parity(by=["sex", "job"], reference=("m", "a"), min_ratio=0.9, cutoffs=[0.3]),
    ]
    return {type(x).__name__: x for x in objects}, X[:20].to_dict("list")


def behaviour(stored_object, rows):
    """What a user gets from the object, as columns of builtins."""
    if hasattr(stored_object, "table"):
        return stored_object.table.reset_index().to_dict("list")
    if not hasattr(stored_object, "fit"):
        return {"repr": [repr(stored_object)]}
    X = pd.DataFrame(rows)
    return {
        ask.__name__: ask(stored_object, X, None).ravel().tolist() for ask in (answers, decisions)
    }


def main():
    folder = FOLDER / f"format_{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    objects, rows = one_of_everything()
    for name, stored_object in objects.items():
        if not (path := folder / f"{name}.pickle").exists():
            record = (stored_object, rows, behaviour(stored_object, rows))
            path.write_bytes(pickle.dumps(record, protocol=4))
            print(f"wrote {path}")


if __name__ == "__main__":
    main()

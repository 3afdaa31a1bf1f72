"""scikit-learn's estimator checks. They pass no groups, so subclasses derive them from the rows."""

import functools
import inspect
import zlib

import numpy as np
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import check_estimator

from tests.contract.subjects import REGRESSORS, SUBJECTS, exemption

# The checks that need what some estimators are exempt from.
NEEDS = {
    "check_methods_sample_order_invariance": "fixed decisions",
    "check_methods_subset_invariance": "fixed decisions",
    "check_classifiers_train": "fixed decisions",
    "check_sample_weight_equivalence_on_dense_data": "no random split",
    "check_sample_weight_equivalence_on_sparse_data": "no random split",
}
METHODS = ("fit", "fit_transform", "transform", "predict", "predict_proba", "score")


def groups_of(X):
    """Two groups from each row's own content, or anything if X is one that must be refused."""
    try:
        rows = np.asarray(X.toarray() if sparse.issparse(X) else X).real.astype(np.float32)
        return np.array([zlib.crc32(row.tobytes()) % 2 for row in rows])
    except (TypeError, ValueError):
        return np.arange(len(X)) % 2


def deriving_groups(method):
    @functools.wraps(method)
    def derived(self, X, *arguments, sensitive_features=None, **keywords):
        return method(self, X, *arguments, sensitive_features=groups_of(X), **keywords)

    return derived


def self_grouping(kind):
    methods = {
        name: deriving_groups(method)
        for name in METHODS
        if (method := getattr(kind, name, None))
        and "sensitive_features" in inspect.signature(method).parameters
        and (name.startswith("fit") or getattr(kind(), "needs_group_to_decide", False))
    }
    return type(kind.__name__, (kind,), {**methods, "__module__": __name__})


# Module attributes, so that the checks can pickle them.
globals().update({subject.kind.__name__: self_grouping(subject.kind) for subject in SUBJECTS})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks(subject):
    exempt = {check: why for check, need in NEEDS.items() if (why := exemption(subject.name, need))}
    model = globals()[subject.kind.__name__](**subject.settings)
    if subject.name == "ReductionClassifier":
        model.set_params(max_iter=1)  # the checks fit it about a hundred times
    if subject.name in REGRESSORS:
        model.set_params(max_difference=0.3)  # their few dozen rows differ that much by chance
    results = check_estimator(model, expected_failed_checks=exempt, on_fail=None)
    failed = {x["check_name"]: repr(x["exception"]) for x in results if x["status"] == "failed"}
    assert not failed, "\n".join(f"{name}: {error[:400]}" for name, error in failed.items())
    assert sum(x["status"] == "passed" for x in results) > 40

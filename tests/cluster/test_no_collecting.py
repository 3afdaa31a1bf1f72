"""Dask input is answered lazily or refused, and never gathered in silence."""

import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import fairtrain
from fairtrain import FairLogisticRegression, baselines, metrics
from tests.cluster.tables import FEATURES, computing_nothing, through_parquet
from tests.contract.subjects import RANDOMISED, SUBJECTS, call, people

pytestmark = pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")
every_subject = pytest.mark.parametrize("subject", SUBJECTS, ids=lambda subject: subject.name)
CHUNKS = (150, 0, 1, 249)


def chunked(array):
    return da.from_array(array, chunks=(CHUNKS, *[2] * (array.ndim - 1)))


@every_subject
def test_fit_refuses(subject, table):
    data = people()
    inputs = [
        (table[FEATURES], table["y"], table["sex"]),
        (chunked(data.X), chunked(data.y), chunked(data.male)),
        (data.X, data.y, data.male, chunked(np.ones(400))),
    ]
    fits = subject.name in ("FairLogisticRegression", "CovarianceLogisticRegression")
    for arguments in inputs[2:] if fits else inputs:
        with computing_nothing(), pytest.raises(ValueError, match="Dask"):
            subject.fit(*arguments)


@every_subject
def test_predictions_are_lazy(subject):
    data = people()
    model, X, groups = subject.fit(data.X, data.y, data.male), chunked(data.X), chunked(data.male)
    for name in ("predict", "predict_proba", "decision_function"):
        if not hasattr(model, name):
            continue
        with computing_nothing():
            lazy = call(getattr(model, name), X, groups=groups)
        found, expected = lazy.compute(), call(getattr(model, name), data.X, groups=data.male)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        if name == "predict" and subject.name in RANDOMISED:  # each chunk has its own draws
            assert abs(found.mean() - expected.mean()) < 0.1
        else:
            np.testing.assert_allclose(found, expected, atol=1e-12)
    if hasattr(model, "score"):
        with computing_nothing(), pytest.raises(ValueError, match="Dask"):
            call(model.score, X, chunked(data.y), groups=groups)
    if hasattr(model, "transform"):
        with computing_nothing(), pytest.raises(ValueError, match="Dask"):
            call(model.transform, X, groups=groups)


def test_predictions_for_parquet_become_a_column(frame, table):
    labels = frame["y"].map({0: "no", 1: "yes"})
    model = FairLogisticRegression().fit(frame[FEATURES], labels, sensitive_features=frame["sex"])
    expected = model.predict(frame)
    with computing_nothing():
        lazy = model.predict(table)
    model.fit(frame[FEATURES], 1 - frame["y"], sensitive_features=frame["sex"])
    np.testing.assert_array_equal(table.assign(said=lazy).compute()["said"], expected)
    with pytest.raises(NotFittedError):
        FairLogisticRegression().predict(table)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x[x["income"] > 45],
        lambda x: x.sort_values("income"),
        lambda x: x.shuffle("job"),
    ],
    ids=["filtered", "sorted", "shuffled"],
)
def test_predictions_follow_their_rows_to_parquet(frame, change, tmp_path):
    frame = frame.assign(y=frame["y"].map({0: "no", 1: "yes"}), row=frame.index)
    model = FairLogisticRegression().fit(frame[FEATURES], frame.y, sensitive_features=frame.sex)
    rows = change(through_parquet(frame, tmp_path))
    X = rows[FEATURES]
    rows = rows.assign(said=model.predict(X), chance=model.predict_proba(X)["yes"])
    rows[["row", "said", "chance"]].to_parquet(tmp_path / "scored")
    found = pd.read_parquet(tmp_path / "scored")
    expected = frame.iloc[found["row"]]
    assert len(found) == len(rows)
    np.testing.assert_array_equal(found["said"], model.predict(expected))
    np.testing.assert_allclose(found["chance"], model.predict_proba(expected)[:, 1])


@every_subject
def test_predictions_for_a_frame_keep_its_index(subject):
    data = people()
    frame = pd.DataFrame(data.X, index=2 * np.arange(400)).add_prefix("x")
    model = subject.fit(frame, data.y, data.male)
    rows = dd.from_pandas(frame.assign(male=data.male), 3)
    name = "predict_proba" if subject.name in RANDOMISED else "predict"
    if hasattr(model, name):
        with computing_nothing():
            lazy = call(getattr(model, name), rows[list(frame)], groups=rows["male"])
        found = lazy.compute()
        pd.testing.assert_index_equal(found.index, frame.index)
        np.testing.assert_allclose(found, call(getattr(model, name), frame, groups=data.male))


def test_inputs_that_cannot_be_paired(frame, table):
    X = frame[["income"]]
    model = baselines.GroupThresholdClassifier().fit(X, frame["y"], sensitive_features=frame["sex"])
    with pytest.raises(ValueError, match="sensitive_features must be a Dask"):
        model.predict(table[["income"]], sensitive_features=frame["sex"])
    with pytest.raises(ValueError, match="has 2 partitions but X has 6"):
        model.predict(table[["income"]], sensitive_features=dd.from_pandas(frame["sex"], 2))


@pytest.mark.parametrize("as_array", [False, True])
def test_other_functions_refuse(frame, table, as_array):
    model = FairLogisticRegression().fit(frame[["income"]], frame.y, sensitive_features=frame.sex)
    X, y, score, sex = (
        table[x].values if as_array else table[x] for x in (["income"], "y", "income", "owner")
    )
    groups = {"sensitive_features": sex}
    scorer = baselines.GroupThresholdClassifier("precomputed")
    calls = [
        lambda: scorer.fit(score, y, **groups),
        lambda: fairtrain.compare({"a": model}, X, y, **groups),
        lambda: fairtrain.fairness_frontier(model, X, y, **groups),
        lambda: fairtrain.audit_change(model, model, X, y, **groups),
        lambda: fairtrain.find_proxies(X, **groups),
        lambda: fairtrain.reasons(model, X),
        lambda: metrics.score_difference(score, **groups),
        lambda: metrics.calibration_by_group(y, score, **groups),
        lambda: metrics.consistency(X, y),
        lambda: metrics.lipschitz_violations(X, score),
        lambda: metrics.group_recoverability(X, **groups),
    ]
    for refused in calls:
        with computing_nothing(), pytest.raises(ValueError, match="Dask"):
            refused()


def test_dask_is_not_imported_for_other_input():
    code = (
        "import sys, fairtrain; X = [[0], [1], [2], [3]]; "
        "fairtrain.CovarianceLogisticRegression().fit(X, [0, 1, 0, 1], "
        "sensitive_features=[0, 1, 1, 0]).predict(X); sys.exit('dask' in sys.modules)"
    )
    subprocess.run([sys.executable, "-W", "ignore", "-c", code], check=True)

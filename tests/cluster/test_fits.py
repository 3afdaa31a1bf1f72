"""A fit on Dask input against the same fit in memory."""

import pickle
import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fairtrain import CovarianceLogisticRegression, FairLogisticRegression, FairnessWarning, Parity
from fairtrain.metrics import parity_difference
from tests.cluster.tables import FEATURES, applicants, computing_nothing


def fitted(model, rows, features=FEATURES, groups="sex", weight=None):
    return model.fit(
        rows[features],
        rows["y"],
        None if weight is None else rows[weight],
        sensitive_features=None if groups is None else rows[groups],
    )


def assert_same_model(found, expected):
    np.testing.assert_array_equal(found.coef_names_, expected.coef_names_)
    np.testing.assert_array_equal(found.classes_, expected.classes_, strict=True)
    for name in ("coef_", "intercept_", "covariance_", "train_difference_", "objective_"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), 0, 1e-6)


def compare_convex(frame, table, parameters=None, **arguments):
    found, expected = (
        fitted(CovarianceLogisticRegression(**parameters or {}), rows, **arguments)
        for rows in (table, frame)
    )
    assert_same_model(found, expected)
    np.testing.assert_allclose(found.predict_proba(frame), expected.predict_proba(frame), 0, 1e-6)
    return found


@pytest.mark.parametrize(
    ("parameters", "arguments"),
    [
        ({}, {}),
        ({"max_covariance": 0.5, "relative": True}, {"weight": "count"}),
        ({"class_weight": "balanced", "intersectional": False}, {"groups": ["sex", "race"]}),
        ({"min_group_size": 0.15}, {"groups": "race", "weight": "survey"}),
        ({"min_group_size": 400}, {"groups": "race", "weight": "survey"}),
        ({"sensitive_columns": "sex"}, {"features": [*FEATURES, "sex"], "groups": None}),
        ({"fit_intercept": False, "monotone_constraints": {"debt": 1}}, {}),
    ],
)
def test_the_convex_fit_is_the_same(frame, table, parameters, arguments):
    model = compare_convex(frame, table, parameters, **arguments)
    assert b"dask" not in pickle.dumps(model)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_arrays_with_other_chunks(container):
    rng = np.random.default_rng(1)
    X, group = rng.normal(size=(20_000, 4)), rng.integers(3, size=20_000)
    X[:, 0] += group
    y = np.where(X.sum(axis=1) + rng.logistic(size=len(X)) > 1, "yes", "no")
    lazy = da.from_array(X, chunks=((9000, 0, 11_000), 4 if container is sparse.csr_array else 3))
    found = CovarianceLogisticRegression().fit(
        lazy.map_blocks(container),
        da.from_array(y, chunks=7000),
        sensitive_features=da.from_array(group),
    )
    expected = CovarianceLogisticRegression().fit(container(X), y, sensitive_features=group)
    assert_same_model(found, expected)


def test_a_column_restates_the_groups_only_if_it_does_in_every_row(frame):
    frame = frame.assign(title=frame["sex"].map({"F": "Ms", "M": "Mr"}), blank=np.nan)
    frame["nearly"] = (frame["sex"] == "M") != (frame.index == 2500)
    frame["grade"] = pd.Categorical(frame.index % 15)
    features = ["income", "title", "nearly", "blank", "grade"]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = compare_convex(frame, dd.from_pandas(frame, 3), features=features)
    assert list(model.coef_names_[:3]) == ["income", "nearly", "grade=0"]
    assert sum("'title' only restate" in str(x.message) for x in caught) == 2


@pytest.mark.parametrize(
    ("parameters", "arguments"),
    [
        ({}, {}),
        ({"criterion": "equalized_odds", "max_difference": 0.05}, {"weight": "survey"}),
        ({"min_ratio": 0.9, "threshold": 0.3, "pos_label": 0}, {"groups": "race"}),
        ({"constraints": [Parity(within="job", max_difference=0.1)]}, {"weight": "count"}),
    ],
)
def test_the_bound_is_met_at_the_same_cost(frame, parameters, arguments):
    table = dd.from_pandas(frame, 2)
    found, expected = (
        fitted(FairLogisticRegression(**parameters), rows, **arguments) for rows in (table, frame)
    )
    weight = frame.get(arguments.get("weight"))
    accuracies = [x.score(frame, frame["y"], weight) for x in (found, expected)]
    assert accuracies[0] == pytest.approx(accuracies[1], abs=0.002)
    strata = frame.groupby("job") if "constraints" in parameters else [(None, frame)]
    gaps = [
        parity_difference(
            rows["y"],
            found.predict(rows),
            sensitive_features=rows[arguments.get("groups", "sex")],
            criterion=found.criterion,
            sample_weight=rows.get(arguments.get("weight")),
        )
        for _, rows in strata
    ]
    (report,) = found.requirements_.itertuples()
    assert report.difference == pytest.approx(max(gaps), abs=1e-12)
    assert report.difference <= report.max_difference or report.ratio >= report.min_ratio


def test_many_rows_are_sampled_and_thinned():
    frame = applicants(60_000, seed=1)
    table = dd.from_pandas(frame, 3)
    compare_convex(frame, table)
    found, expected = (fitted(FairLogisticRegression(), rows) for rows in (table, frame))
    assert found.train_difference_ <= 0.02
    assert found.score(frame, frame.y) == pytest.approx(expected.score(frame, frame.y), abs=0.002)


def test_small_groups_are_counted_in_rows(frame):
    frame = frame.assign(sex=frame["sex"].mask(frame.index % 100 == 0, "X"))
    with pytest.warns(FairnessWarning, match="'X' .the smallest has 30 rows"):
        fitted(FairLogisticRegression(), dd.from_pandas(frame, 1), weight="survey")


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (FairLogisticRegression(confidence=0.9), "confidence"),
        (FairLogisticRegression(selection_rate=0.3), "selection_rate"),
        (FairLogisticRegression(constraints=[Parity(cutoffs="all")]), "cutoffs"),
        (FairLogisticRegression(constraints=[Parity(probabilities=["a", "b"])]), "probabilities"),
        (CovarianceLogisticRegression("equalized_odds"), "equalized_odds"),
        (CovarianceLogisticRegression(solver="cvxpy"), "cvxpy"),
    ],
)
def test_options_that_need_the_rows(table, model, cause):
    with computing_nothing(), pytest.raises(ValueError, match=f"{cause}.* needs all rows"):
        fitted(model, table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.assign(income=x["income"].mask(x.index == 2900, np.inf)), "infinity.*income"),
        (lambda x: x.assign(sex=x["sex"].mask(x.index == 2900)), "'sex' is missing"),
        (lambda x: x.assign(sex=x["town"].fillna("Town A")), "spells one value in several ways"),
        (lambda x: x.assign(sex=x["income"]), "over 1,000 groups"),
        (lambda x: x.assign(y=x["y"].mask(x.index == 2900, 2)), "Only binary"),
        (lambda x: x.assign(income=x["income"].astype(str)), "numbers as text"),
        (lambda x: x.assign(debt=pd.Timestamp("2020")), "dates"),
        (lambda x: x.assign(count=x["count"] - 1), "not negative"),
        (lambda x: x.assign(count=0), "no rows"),
    ],
)
def test_bad_input_in_any_partition(frame, change, message):
    table = dd.from_pandas(
        change(frame.assign(count=frame["count"].mask(frame.index == 2900, 1))), 3
    )
    with pytest.raises(ValueError, match=message):
        fitted(CovarianceLogisticRegression(), table, weight="count")


def test_what_would_bring_every_row_to_the_client():
    numbers = np.arange(101_000)
    frame = pd.DataFrame({"name": [f"n{i}" for i in numbers], "y": numbers % 2, "sex": numbers % 3})
    table = dd.from_pandas(frame, 2)
    with pytest.raises(ValueError, match="'name' has over 100,000 different values"):
        fitted(CovarianceLogisticRegression(), table, ["name"])
    with pytest.raises(ValueError, match="over 20,000 combinations"):
        fitted(CovarianceLogisticRegression(), table, ["sex"], "name")


def test_partitions_of_other_lengths(table):
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        CovarianceLogisticRegression(sensitive_columns="sex").fit(
            table[table["income"] > 50][["income", "sex"]], table["y"]
        )


def test_a_source_that_changes_between_passes(frame):
    sizes = iter([3000, 2000])
    table = dd.from_map(lambda _: frame.head(next(sizes)), [0], meta=frame.head(0))
    with pytest.raises(ValueError, match="other rows when it was read again"):
        fitted(CovarianceLogisticRegression(), table)


def test_more_partitions_than_the_client_merges(frame):
    compare_convex(frame, dd.from_pandas(frame, 9), weight="count")


@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_survey_tells_the_shape_of_the_design(frame, is_sparse):
    X, table = frame[FEATURES], dd.from_pandas(frame, 3)
    lazy = table[FEATURES]
    if is_sparse:
        X = sparse.csr_array(frame[["income", "count", "owner"]].to_numpy(float))
        lazy = da.from_array(X.toarray(), chunks=(1000, 3)).map_blocks(sparse.csr_array)
    model = CovarianceLogisticRegression()
    found, expected = (
        model.prepare(x, rows["y"], sensitive_features=rows["sex"]).rows.objective.design
        for x, rows in ((lazy, table), (X, frame))
    )
    for name in ("n_rows", "width", "n_entries"):
        assert getattr(found, name) == getattr(expected, name)
    assert (found.pass_work(), len(found.centre)) == (expected.pass_work(), len(expected.centre))

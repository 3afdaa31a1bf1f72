"""Reasons against what the model does when one column of a row is changed."""

import numpy as np
import pandas as pd
import polars
import pytest
from scipy import sparse
from scipy.special import logit

import fairtrain
from fairtrain import reasons
from tests.serving.models import FAMILIES, KINDS, first_release, fit, fitted, loans, new_loans

pytestmark = pytest.mark.filterwarnings("ignore:.*have no reason")


def contribution_of(table, column):
    is_named = table.filter(like="reason_").eq(column).to_numpy(bool, na_value=False)
    return (table.filter(like="contribution_") * is_named).sum(axis=1)


@pytest.mark.parametrize("kind", KINDS)
def test_the_table_adds_up_and_names_only_harm(kind):
    model, X = fitted(kind), new_loans()
    table = reasons(model, X, n=8)
    harms, names = table.filter(like="contribution_"), table.filter(like="reason_")
    assert table.index.equals(X.index)
    assert table["decision"].tolist() == model.predict(X).tolist()
    score = model.total_points(X) if kind == "scorecard" else logit(model.predict_proba(X)[:, 1])
    np.testing.assert_allclose(table["score"], score, atol=1e-6)
    total = table["baseline"] + harms.sum(axis=1) + table["other_columns"]
    np.testing.assert_allclose(total, table["score"], atol=1e-9)
    assert (table["other_columns"] > -1e-5).all()  # every harmful column fits into eight places
    assert (np.diff(harms) >= 0).all()
    np.testing.assert_array_equal(harms < 0, names.notna())
    given = table.dropna(subset="reason_1")
    cells = [X.at[row, column] for row, column in given["reason_1"].items()]
    assert pd.Series(cells, given.index, object).equals(given["value_1"].astype(object))


@pytest.mark.filterwarnings("ignore:.*does not know")
@pytest.mark.parametrize("column", ["income", "debt", "job", "town", "branch", "owner"])
def test_a_linear_contribution_is_the_loss_against_other_peoples_values(column):
    model, X, row = fitted("fair"), loans()[0], new_loans().iloc[30:45]
    swapped = [X[[column]].assign(**x.drop(column)) for _, x in row.iterrows()]
    losses = model.decision_function(row) - [model.decision_function(x).mean() for x in swapped]
    found = contribution_of(reasons(model, row, n=6), column)
    np.testing.assert_allclose(found, np.minimum(losses, 0), atol=1e-9)


def test_a_scorecards_contributions_are_its_published_points():
    model, X = fitted("scorecard"), loans()[0]
    table, points = reasons(model, X, n=6), model.points_.query("column == 'income'").dropna()
    bins = pd.IntervalIndex.from_arrays(points["lower"], points["upper"], closed="left")
    expected = np.minimum(points["points"].to_numpy()[bins.get_indexer(X["income"])], 0)
    np.testing.assert_allclose(contribution_of(table, "income"), expected, atol=1e-4)


def test_tree_contributions_are_lightgbms_shap_values():
    model, X = fitted("boosting"), new_loans()
    shap = model.booster_.predict(model.booster_input(X), pred_contrib=True)
    table = reasons(model, X, n=6)
    for position, column in enumerate(X):
        expected = np.minimum(shap[:, position], 0)
        np.testing.assert_allclose(contribution_of(table, column), expected, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_the_baseline_is_the_average_training_row(kind):
    table = reasons(fitted(kind), loans()[0])
    tolerance = 0.05 if kind == "boosting" else 1e-6
    assert table["baseline"].iloc[0] == pytest.approx(table["score"].mean(), abs=tolerance)


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_harmful_gap_is_a_reason_under_its_columns_name(kind):
    table = reasons(fitted(kind), loans()[0].query("debt.isna()"))
    first = table[table["reason_1"] == "debt"]
    assert len(first) > len(table) / 2
    assert first["value_1"].isna().all()


def test_the_origin_of_a_column_does_not_matter():
    X, y, male = loans()
    moved = X.assign(income=X["income"] - 1000)
    expected, found = (reasons(fit("covariance", x, y, male), x) for x in (X, moved))
    np.testing.assert_allclose(found["contribution_1"], expected["contribution_1"], atol=1e-3)


def test_reasons_count_against_the_favourable_label():
    X, y, male = loans()
    expected = reasons(fitted("covariance"), X)["contribution_1"]
    words = np.where(y, "approved", "denied")
    unstated = fit("covariance", X, words, male)
    with pytest.raises(ValueError, match=r"'approved', 'denied'.*Pass favorable_label"):
        reasons(unstated, X)
    with pytest.raises(ValueError, match="not one of the labels"):
        reasons(unstated, X, favorable_label="yes")
    for table in (
        reasons(unstated, X, favorable_label="approved"),
        reasons(fit("covariance", X, words, male, pos_label="approved"), X),
        reasons(fit("covariance", X, 1 - y, male), X, favorable_label=0),
    ):
        np.testing.assert_allclose(table["contribution_1"], expected, atol=1e-3)
        assert (table["favorable"] == (table["score"] > 0)).all()


@pytest.mark.parametrize("kind", FAMILIES)
def test_the_models_favourable_label_comes_before_pos_label(kind):
    X, y, male = loans()
    model = fit(kind, X, 1 - y, male, favorable_label=0, selection_rate=0.7)
    table = reasons(model, X)
    assert (table["favorable"] == (model.predict(X) == 0)).all()
    assert table.query("favorable")["score"].min() > table.query("~favorable")["score"].max()
    assert table.loc[table["reason_1"] == "income", "value_1"].mean() < X["income"].mean()
    if kind == "scorecard":
        np.testing.assert_allclose(table["score"], model.total_points(X))


@pytest.mark.parametrize("kind", FAMILIES)
def test_against_approved_rows_every_refusal_has_a_reason(kind):
    X, y, male = loans()
    X = X[["income", "debt"]]
    model = fit(kind, X, y, male, threshold=0.7)
    with pytest.warns(fairtrain.FairnessWarning, match="have no reason"):
        reasons(model, X)
    approved = X[model.predict(X) == 1]
    table = reasons(model, X, baseline=approved)
    assert table.loc[~table["favorable"], "reason_1"].notna().all()
    assert table["baseline"].iloc[0] == pytest.approx(table.loc[approved.index, "score"].mean())


@pytest.mark.parametrize("kind", FAMILIES)
def test_containers_and_blocks_give_the_same_table(kind, monkeypatch):
    model, X = fitted(kind), loans(100)[0].drop(columns="branch").assign(branch="10")
    expected = reasons(model, X)
    monkeypatch.setattr("fairtrain.serving.explain._BLOCK_CELLS", 100)
    for rows in (X[X.columns[::-1]].assign(extra=1), polars.from_pandas(X)):
        found = reasons(model, rows)
        pd.testing.assert_frame_equal(found.fillna(np.nan), expected.fillna(np.nan))


@pytest.mark.parametrize("kind", FAMILIES)
def test_sparse_rows_and_a_sensitive_column(kind):
    X, y, male = loans()
    X = np.column_stack([male, X["income"], X["owner"], X["debt"]])
    model = fit(kind, X, y, None, sensitive_columns=0)
    table = reasons(model, X)
    pd.testing.assert_frame_equal(reasons(model, sparse.csr_matrix(X)), table)
    assert set(table["reason_1"].dropna()) == {"x1", "x2", "x3"}
    assert set(table.loc[table["reason_1"] == "x2", "value_1"]) == {0}


def test_a_linear_model_of_the_first_release_needs_a_baseline():
    model, X = first_release("FairLogisticRegression")
    with pytest.raises(ValueError, match="Pass those rows as baseline"):
        reasons(model, X)
    table = reasons(model, X, baseline=X)
    # Its pos_label, "approved", is the first class.
    assert table["baseline"].iloc[0] == pytest.approx(-model.decision_function(X).mean())


def test_bad_arguments():
    with pytest.raises(ValueError, match="n must be"):
        reasons(fitted("fair"), new_loans(), n=0)
    with pytest.raises(ValueError, match="lacks the columns 'debt'"):
        reasons(fitted("fair"), new_loans().drop(columns="debt"))
    with pytest.raises(TypeError, match=r"reasons takes .* got FairCorrectionClassifier"):
        reasons(fairtrain.FairCorrectionClassifier(), new_loans())

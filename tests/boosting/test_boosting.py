"""The boosted model: its inputs, its parameters and what it exposes."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from fairtrain import FairGradientBoostingClassifier as Model
from fairtrain import fairness_frontier
from fairtrain.base.sweeps import fit_each
from fairtrain.boosting.trees import Grower
from tests.boosting.tables import fit, make, make_frame

pytest.importorskip("lightgbm")
pytestmark = pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_a_learning_rate_from_a_numpy_grid_gives_the_model_of_a_float(kind):
    X, y, groups = make(1000)
    from_grid, plain = (fit(X, y, groups, learning_rate=rate) for rate in (kind(0.125), 0.125))
    assert from_grid._model == plain._model  # LightGBM aborts on a text that it cannot read


@pytest.mark.parametrize(("n", "subsample"), [(10, 0.1), (300, 0.001)])
def test_a_subsample_of_less_than_a_row(n, subsample):
    X, y, groups = make(n)
    assert np.isfinite(fit(X, y, groups, subsample=subsample).predict_proba(X)).all()


def test_the_defaults_learn_small_levels_and_interactions():
    rng = np.random.default_rng(0)
    levels, x, groups = rng.integers(30, size=3000), rng.normal(size=(3000, 2)), np.arange(3000) % 2
    for X, y in (
        (pd.DataFrame({"level": pd.Categorical(levels)}), levels % 2),
        (x, (x.prod(axis=1) > 0).astype(int)),
    ):
        model = fit(X[:600], y[:600], groups[:600], max_difference=1)
        assert model.score(X[600:], y[600:]) > 0.95


@pytest.mark.parametrize("pos_label", ["no", "yes"])
def test_the_booster_is_the_whole_model(pos_label):
    frame, y, _ = make_frame()
    labels = np.array(["no", "yes"])[y]
    model = fit(frame, labels, None, sensitive_columns="sex", pos_label=pos_label, threshold=0.4)
    inputs, booster = model.booster_input(frame), model.booster_
    assert list(inputs) == ["band: {x}", "proxy", "gappy", "constant"]
    assert booster.num_trees() == model.n_trees_ > model.n_estimators_
    probability = model.predict_proba(frame)
    assert roc_auc_score(y, probability[:, 1]) > 0.75
    np.testing.assert_allclose(booster.predict(inputs), probability[:, 1])
    contributions = booster.predict(inputs, pred_contrib=True)
    np.testing.assert_allclose(expit(contributions.sum(axis=1)), probability[:, 1])
    above = probability[:, int(pos_label == "yes")] > 0.4
    np.testing.assert_array_equal(model.predict(frame) == pos_label, above)


def test_categories_missing_values_and_importances():
    frame, y, _ = make_frame()
    model = fit(frame, y, None, sensitive_columns="sex")
    shares = dict(zip(frame, model.feature_importances_, strict=True))
    assert shares["sex"] == shares["constant"] == 0
    assert shares["band: {x}"] > shares["gappy"] > 0.05  # only its being missing tells anything
    assert sum(shares.values()) == pytest.approx(1)
    shuffled = frame.drop(columns="sex").iloc[:, ::-1]
    np.testing.assert_array_equal(model.predict(shuffled), model.predict(frame))
    unseen = frame.assign(**{"band: {x}": "new"})
    assert model.booster_input(unseen)["band: {x}"].isna().all()
    assert np.isfinite(model.predict_proba(unseen)).all()


def test_sparse_rows_give_the_model_of_dense_ones():
    X, y, groups = make()
    X = np.maximum(X, 0)
    dense, stored = fit(X, y, groups), fit(sparse.csc_array(X), y, groups)
    np.testing.assert_allclose(
        stored.predict_proba(sparse.csr_array(X)), dense.predict_proba(X), atol=1e-6
    )


@pytest.mark.parametrize("criterion", ["demographic_parity", "equalized_odds"])
@pytest.mark.parametrize("directions", [{0: 1}, {0: 1, 1: -1, 3: 1}, [1, 1, 1, 1, 1]])
@pytest.mark.parametrize("pos_label", [0, 1])
def test_monotone_constraints_hold_for_the_corrected_model(criterion, directions, pos_label):
    # The bound pulls against the label in column 0, so a free correction would bend it back.
    X, y, groups = make(n_groups=3)
    y = y if pos_label else 1 - y
    model = fit(
        X, y, groups, criterion=criterion, monotone_constraints=directions, pos_label=pos_label
    )
    assert model.validation_difference_ <= 0.02
    for column, sign in directions.items() if type(directions) is dict else enumerate(directions):
        grid = np.repeat(X[:40, None], 50, axis=1)
        grid[..., column] = np.linspace(-3, 3, 50)
        chance = model.predict_proba(grid.reshape(-1, 5))[:, pos_label].reshape(40, 50)
        assert (sign * np.diff(chance)).min() >= -1e-12


def test_weights_steer_the_trees_and_their_unit_does_not():
    X, y, groups = make()
    weight = np.where(y == 1, 5.3, 1.1)
    heavy, tiny = (fit(X, y, groups, unit * weight) for unit in (1, 2.0**-30))
    plain, by_class = fit(X, y, groups), fit(X, y, groups, class_weight={1: 5})
    np.testing.assert_allclose(heavy.predict_proba(X), tiny.predict_proba(X), atol=1e-6)
    assert min(heavy.predict(X).mean(), by_class.predict(X).mean()) > plain.predict(X).mean() + 0.1


def test_fits_repeat_and_the_state_is_plain():
    X, y, groups = make()
    model = fit(X, y, groups, subsample=0.7, colsample_bytree=0.8)
    again = clone(model).set_params(n_jobs=2).fit(X, y, sensitive_features=groups)
    stored = pickle.dumps(model)
    assert b"lightgbm" not in stored
    assert b"fairtrain.boosting" not in stored
    for other in (again, pickle.loads(stored)):
        np.testing.assert_array_equal(other.predict_proba(X), model.predict_proba(X))


def test_a_sweep_grows_its_trees_once(monkeypatch):
    X, y, groups = make()
    calls, grow = [], Grower.grow
    monkeypatch.setattr(Grower, "grow", lambda *a, **k: calls.append(1) or grow(*a, **k))
    path = list(
        fit_each(Model(), "max_difference", [1, 0.1, 0.05, 0.01], X, y, sensitive_features=groups)
    )
    assert len(calls) == 2 * path[-1].n_folds_
    assert [m.validation_difference_ <= m.max_difference for m in path] == [True] * 4
    assert path[0].score(X, y) > path[-1].score(X, y)


def test_it_joins_the_frontier():
    X, y, groups = make()
    table = fairness_frontier(Model(), X, y, sensitive_features=groups, n_points=4).table
    assert table["difference"].max() > 0.15 > 0.05 > table["difference"].min()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotone_constraints": {"proxi": 1}}, "'proxi'.*'proxy'"),
        ({"monotone_constraints": {"band: {x}": 1}}, "holds categories"),
        ({"monotone_constraints": [1, 0]}, "each of the 5 columns"),
        ({"monotone_constraints": {"proxy": 2}}, "-1, 0 or 1"),
        ({"validation_fraction": 1}, "validation_fraction"),
        ({"num_leaves": 1}, "num_leaves"),
        ({"subsample": 0}, "subsample"),
    ],
)
def test_bad_parameters(parameters, message):
    frame, y, _ = make_frame(300)
    with pytest.raises(ValueError, match=message):
        fit(frame, y, None, sensitive_columns="sex", **parameters)


def test_without_lightgbm_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(ImportError, match=r"fairtrain\[boosting\]"):
        fit(*make(100))

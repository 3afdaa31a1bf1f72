import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import log_loss, roc_auc_score

from fairtrain import BoundNotMetError, FairnessWarning, fairness_frontier
from fairtrain import FairGradientBoostingClassifier as Model
from fairtrain.boosting.folds import held_parts
from fairtrain.core.criteria import CRITERIA, rates_of
from fairtrain.core.groups import read_groups
from fairtrain.core.training import Targets
from fairtrain.datasets import load_adult
from fairtrain.metrics import parity_difference, parity_ratio
from fairtrain.solvers.boost_trees import Grower

lightgbm = pytest.importorskip("lightgbm")
pytestmark = pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")


def make(n=4000, n_groups=2, seed=0):
    """The first two columns betray the group, and the label is not linear in the others."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(n_groups, size=n)
    X = rng.standard_normal((n, 5))
    X[:, 0] += np.cos(2 * np.pi * groups / n_groups)
    X[:, 1] += np.sin(2 * np.pi * groups / n_groups)
    scores = 0.8 * (X[:, 0] + X[:, 1]) + 2 * X[:, 2] + 2 * (np.abs(X[:, 3]) - 0.8)
    return X, (scores + rng.logistic(size=n) > 0).astype(int), groups


def fit(X, y, groups, weight=None, **parameters):
    return Model(n_jobs=1, **parameters).fit(X, y, weight, sensitive_features=groups)


def split(y, groups, fraction=None, n_trees=600):
    """The rows that each fold holds under random_state=0."""
    seed = np.random.RandomState(0).randint(2**31 - 1)
    targets = Targets(y == 1, None, read_groups(groups))
    return held_parts(targets, rates_of("demographic_parity"), fraction, n_trees, seed)


def held_decisions(model, X, y, groups, weight):
    """The validation rows, and their decisions by LightGBM from the trees of their own fold."""
    task = clone(model)._prepare(X, y, weight, groups)
    solver = task.solver if model.n_folds_ == len(task.solver.folds) else task.one_part()
    mixture, scores = solver.solve(model._bound), np.empty((model.n_folds_, len(y)))
    for row, fold in zip(scores, solver.folds, strict=True):
        boosters = [lightgbm.Booster(model_str=each.text) for each in fold.ensembles]
        row[:] = mixture.scores(np.column_stack([b.predict(X, raw_score=True) for b in boosters]))
    np.testing.assert_allclose(expit(scores.mean(axis=0)), model.predict_proba(X)[:, 1])
    held = [fold.held for fold in solver.folds]
    own = np.concatenate([row[rows] for row, rows in zip(scores, held, strict=True)])
    return np.concatenate(held), (expit(own) > model.threshold).astype(int)


def make_frame(n=3000):
    X, y, groups = make(n)
    frame = pd.DataFrame(
        {
            "band: {x}": pd.cut(X[:, 2], [-9, -1, 0, 1, 9], labels=list("cadb")).astype(str),
            "sex": groups,
            "proxy": X[:, 0],
            "gappy": np.where(np.abs(X[:, 3]) > 1, np.nan, X[:, 4]),
            "constant": 1.0,
        }
    )
    return frame, y, groups


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    criterion=st.sampled_from(list(CRITERIA)),
    n_groups=st.integers(2, 9),
    bound=st.sampled_from([{"max_difference": 0.08}, {"min_ratio": 0.8}]),
    threshold=st.sampled_from([0.5, 0.3]),
    weighted=st.booleans(),
    fraction=st.sampled_from([None, None, 0.4]),
    seed=st.integers(0, 100),
)
def test_the_bound_holds_on_the_validation_rows(
    criterion, n_groups, bound, threshold, weighted, fraction, seed
):
    X, y, groups = make(2000, n_groups, seed)
    X = X.round(seed % 2)  # ties
    weight = np.random.default_rng(seed).uniform(0.5, 2, len(y)) if weighted else None
    settings = {"threshold": threshold, "validation_fraction": fraction, "n_estimators": 100}
    try:
        model = fit(X, y, groups, weight, criterion=criterion, **settings, **bound)
    except BoundNotMetError:
        assert criterion in ("accuracy_parity", "predictive_parity", "sufficiency")
        return  # a constant decision meets the others
    held, decisions = held_decisions(model, X, y, groups, weight)
    rows = {
        "y_true": y[held],
        "y_pred": decisions,
        "sensitive_features": groups[held],
        "sample_weight": None if weight is None else weight[held],
        "criterion": criterion,
    }
    assert parity_difference(**rows) <= bound.get("max_difference", 1)
    assert parity_difference(**rows) == pytest.approx(model.validation_difference_)
    if "min_ratio" in bound:
        assert model.validation_ratio_ == pytest.approx(parity_ratio(**rows))
        assert parity_ratio(**rows) >= 0.8


@pytest.mark.parametrize(
    ("criterion", "n_groups"),
    [("demographic_parity", 2), ("equalized_odds", 2), ("demographic_parity", 4)],
)
def test_the_bound_carries_over_to_new_rows_at_a_modest_price(criterion, n_groups):
    train, (X, y, groups) = make(20_000, n_groups), make(40_000, n_groups, seed=1)
    free, fair = (fit(*train, criterion=criterion, max_difference=d) for d in (1, 0.02))
    before, after = (
        parity_difference(y, model.predict(X), sensitive_features=groups, criterion=criterion)
        for model in (free, fair)
    )
    assert after < 0.045 < before
    # Dropping the two proxies is fair too, so a good method does at least about as well.
    blind = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(train[0][:, 2:], train[1])
    assert fair.score(X, y) > blind.score(X[:, 2:], y) - 0.003
    assert log_loss(y, fair.predict_proba(X)) < log_loss(y, blind.predict_proba(X[:, 2:])) + 0.01


def test_adult():
    adult = load_adult()
    X, y, sex = adult.data, adult.target, adult.sensitive_features["sex"]
    model = fit(X[:34_000], y[:34_000], sex[:34_000])
    X, y, sex = X[34_000:], y[34_000:], sex[34_000:]
    assert model.score(X, y) > 0.848
    assert parity_difference(y, model.predict(X), sensitive_features=sex) < 0.04


TREES = {"num_leaves": 7, "reg_lambda": 2.0, "min_child_samples": 10, "colsample_bytree": 1.0}


def plain_lightgbm(X, y, held, rounds, step, **settings):
    """LightGBM on all rows but the held ones, with the bins of all rows."""
    rows = lightgbm.Dataset(X, y, params={"feature_pre_filter": False, "verbose": -1})
    fitting = np.setdiff1d(np.arange(len(y)), held)
    parameters = TREES | {"objective": "binary", "learning_rate": step, "verbose": -1, "n_jobs": 1}
    return lightgbm.train(parameters, rows.subset(fitting), rounds, [rows.subset(held)], **settings)


def test_a_bound_that_is_met_already_gives_the_mean_of_plain_lightgbm_folds():
    X, y, groups = make()
    model = fit(
        X, y, groups, max_difference=1, n_estimators=150, early_stopping_rounds=None, **TREES
    )
    parts = split(y, groups)
    np.testing.assert_array_equal(np.sort(np.concatenate(parts)), np.arange(len(y)))
    folds = [plain_lightgbm(X, y, held, 25, 1 - 0.95**6) for held in parts]
    scores = np.array([fold.predict(X, raw_score=True) for fold in folds])
    np.testing.assert_allclose(model.decision_function(X), scores.mean(axis=0), atol=1e-9)
    assert (model.n_folds_, model.n_trees_, model.n_estimators_) == (6, 150, 150)
    unseen = np.empty(len(y))
    for row, held in zip(scores, parts, strict=True):
        unseen[held] = row[held]
    gap = parity_difference(y, (unseen > 0).astype(int), sensitive_features=groups)
    assert model.validation_difference_ == pytest.approx(gap)


def test_early_stopping_keeps_the_round_that_lightgbm_would():
    X, y, groups = make()
    model = fit(X, y, groups, max_difference=1, validation_fraction=0.3, **TREES)
    (held,) = split(y, groups, 0.3)
    stop = [lightgbm.early_stopping(40, verbose=False)]
    plain = plain_lightgbm(X, y, held, 600, 0.05, callbacks=stop)
    assert model.n_estimators_ == plain.best_iteration < 500
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], plain.predict(X), atol=1e-9)


def test_folds_give_way_to_one_part_only_if_every_group_has_rows_to_spare():
    y, groups = np.arange(250_000) % 2, np.arange(250_000) // 2 % 2
    assert [len(part) for part in split(y, groups)] == [25_000]
    groups[:3000] = 2
    assert len(split(y, groups)) == 4


def test_folds_that_break_a_tie_differently_do_not_pass_for_a_fair_model():
    # The favoured cell's label is a coin toss, so folds can meet a bound by disagreeing on it.
    n_folds = set()
    for rng in map(np.random.default_rng, range(8)):
        groups = rng.integers(2, size=6000)
        cells = np.where(rng.random(6000) < 0.4, groups, rng.integers(2, 4, size=6000))
        y = (rng.random(6000) < np.array([0.05, 0.5, 0.1, 0.9])[cells]).astype(int)
        X = np.eye(4)[cells]
        model = fit(X, y, groups, max_difference=0.3)
        assert parity_difference(y, model.predict(X), sensitive_features=groups) <= 0.3
        assert model.score(X, y) > 0.8
        n_folds.add(model.n_folds_)
    assert n_folds == {1, 6}  # some samples must set the trap, and the others keep their folds


def test_many_columns_bounded_alone_leave_the_parts_their_sizes():
    # Nearly every row is alone in its intersection, which gives no stratum to divide.
    rng = np.random.default_rng(0)
    targets = Targets(
        rng.random(2000) < 0.5,
        None,
        read_groups(rng.integers(4, size=(2000, 6)), intersectional=False),
    )
    for fraction, sizes in ((None, [333] * 6), (0.1, [200]), (0.6, [1200])):
        parts = held_parts(targets, rates_of("demographic_parity"), fraction, 600, 0)
        assert [len(part) for part in parts] == pytest.approx(sizes, rel=0.15)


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
    assert b"fairtrain." not in stored
    for other in (again, pickle.loads(stored)):
        np.testing.assert_array_equal(other.predict_proba(X), model.predict_proba(X))


def test_a_sweep_grows_its_trees_once(monkeypatch):
    X, y, groups = make()
    calls, grow = [], Grower.grow
    monkeypatch.setattr(Grower, "grow", lambda *a, **k: calls.append(1) or grow(*a, **k))
    path = list(Model()._fit_path(X, y, "max_difference", [1, 0.1, 0.05, 0.01], None, groups))
    assert len(calls) == 2 * path[-1].n_folds_
    assert [m.validation_difference_ <= m.max_difference for m in path] == [True] * 4
    assert path[0].score(X, y) > path[-1].score(X, y)


def test_it_joins_the_frontier():
    X, y, groups = make()
    table = fairness_frontier(Model(), X, y, sensitive_features=groups, n_points=4).table
    assert table["difference"].max() > 0.15 > 0.05 > table["difference"].min()


def test_confidence_holds_for_the_population_or_raises():
    X, y, groups = make(100_000, seed=99)
    for seed in range(3):
        model = fit(*make(15_000, seed=seed), max_difference=0.08, confidence=0.95)
        assert parity_difference(y, model.predict(X), sensitive_features=groups) <= 0.08
        assert model.score(X, y) > 0.75
    with pytest.raises(BoundNotMetError, match="Too few rows to certify"):
        fit(*make(500), confidence=0.95)


def test_the_certifying_rows_steer_no_tree():
    X, y, groups = make()
    certifying = np.random.RandomState(0).permutation(len(y))[:1600]
    other_X, other_y = X.copy(), y.copy()
    other_X[certifying], other_y[certifying] = 0, 1
    one, other = (
        Model(confidence=0.9)._prepare(*rows, None, groups).solver
        for rows in ((X, y), (other_X, other_y))
    )
    one, other = (solver.terms(solver.solve(Model()._bound)) for solver in (one, other))
    assert [(e.text, weight) for e, weight in one] == [(e.text, weight) for e, weight in other]


def test_an_impossible_bound_raises_and_leaves_no_model():
    groups = np.arange(1000) % 2
    y = (np.arange(1000) // 2 % 10 < np.where(groups, 9, 6)).astype(int)
    model = Model("accuracy_parity")
    with pytest.raises(BoundNotMetError, match=r"validation rows.*difference 0\.(3|29)"):
        model.fit(np.ones((1000, 2)), y, sensitive_features=groups)
    assert not hasattr(model, "classes_")


def test_a_group_of_one_row_stays_in_the_bound():
    X, y, groups = make(1000)
    groups[0] = 7
    with pytest.warns(FairnessWarning, match="groups 7"):
        model = fit(X, y, groups)
    assert parity_difference(y, model.predict(X), sensitive_features=groups) < 0.05


@pytest.mark.parametrize("n", [8, 12, 30, 100])
@pytest.mark.parametrize("criterion", ["demographic_parity", "equalized_odds"])
def test_tiny_tables(n, criterion):
    X, y, groups = make(n)[0], np.arange(n) // 2 % 2, np.arange(n) % 2
    model = fit(X, y, groups, criterion=criterion)
    assert model.validation_difference_ <= 0.02
    assert np.isfinite(model.predict_proba(X)).all()


def test_many_groups_cost_a_limited_number_of_trees():
    model = fit(*make(20_000, 40), max_difference=0.2)
    assert model.n_estimators_ < model.n_trees_ <= model.n_estimators_ + 360
    assert model.score(*make(5000, 40, seed=1)[:2]) > 0.75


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

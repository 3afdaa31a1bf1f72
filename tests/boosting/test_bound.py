"""Where the boosted bound is met: folds, held parts, new rows and certification."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import log_loss

from fairtrain import BoundNotMetError, FairnessWarning
from fairtrain import FairGradientBoostingClassifier as Model
from fairtrain.boosting.folds import held_parts
from fairtrain.boosting.label_trees import folds_for
from fairtrain.data.groups import read_groups
from fairtrain.data.sample import Sample
from fairtrain.datasets import load_adult
from fairtrain.metrics import parity_difference, parity_ratio
from fairtrain.parity.criteria import CRITERIA, rates_of
from tests.boosting.tables import fit, make

lightgbm = pytest.importorskip("lightgbm")
pytestmark = pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")


def split(y, groups, fraction=None):
    """The rows that each fold holds under random_state=0."""
    seed = np.random.RandomState(0).randint(2**31 - 1)
    targets = Sample(y == 1, None, read_groups(groups))
    return held_parts(
        targets, rates_of("demographic_parity"), fraction, folds_for(len(y), 600), seed
    )


def held_decisions(model, X, y, groups, weight):
    """The validation rows, and their decisions by LightGBM from the trees of their own fold."""
    task = clone(model).prepare(X, y, weight, sensitive_features=groups)
    solver = task.solver if model.n_folds_ == len(task.solver.folds) else task._without_folds
    mixture = solver.solve(model._policy().on(solver.sample).constraints(solver.free_tables))
    scores = np.empty((model.n_folds_, len(y)))
    for row, first, others in zip(
        scores, solver.labels.ensembles, mixture.corrections, strict=True
    ):
        boosters = [lightgbm.Booster(model_str=each.text) for each in (first, *others)]
        columns = np.column_stack([booster.predict(X, raw_score=True) for booster in boosters])
        row[:] = columns @ [mixture.scale, *mixture.weights] + mixture.offset
    np.testing.assert_allclose(expit(scores.mean(axis=0)), model.predict_proba(X)[:, 1])
    held = solver.folds.parts
    own = np.concatenate([row[rows] for row, rows in zip(scores, held, strict=True)])
    return np.concatenate(held), (expit(own) > model.threshold).astype(int)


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
    own = rows | {"y_true": y, "y_pred": model.predict(X), "sample_weight": weight}
    own["sensitive_features"] = groups
    assert model.train_difference_ == pytest.approx(parity_difference(**own), nan_ok=True)
    assert model.train_ratio_ == pytest.approx(parity_ratio(**own), nan_ok=True)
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
    targets = Sample(
        rng.random(2000) < 0.5,
        None,
        read_groups(rng.integers(4, size=(2000, 6)), intersectional=False),
    )
    for fraction, sizes in ((None, [333] * 6), (0.1, [200]), (0.6, [1200])):
        parts = held_parts(targets, rates_of("demographic_parity"), fraction, 6, 0)
        assert [len(part) for part in parts] == pytest.approx(sizes, rel=0.15)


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
    other_X[certifying], other_y[certifying] = -X[certifying], 1
    one, other = (
        Model(confidence=0.9).prepare(*rows, sensitive_features=groups)
        for rows in ((X, y), (other_X, other_y))
    )
    one, other = (task.text(task.attempt(task.bounds, 1.0).model) for task in (one, other))
    assert one == other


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
        try:
            model = fit(X, y, groups)
        except BoundNotMetError as error:  # only a near constant is left, whose ranking is noise
            assert "The groups 7 are too small" in str(error)
            return
    assert parity_difference(y, model.predict(X), sensitive_features=groups) < 0.05


@pytest.mark.parametrize("n", [8, 12, 30, 100])
@pytest.mark.parametrize("criterion", ["demographic_parity", "equalized_odds"])
def test_tiny_tables(n, criterion):
    X, y, groups = make(n)[0], np.arange(n) // 2 % 2, np.arange(n) % 2
    try:
        model = fit(X, y, groups, criterion=criterion)
    except BoundNotMetError as error:  # these labels are noise
        assert "worse than chance" in str(error)
        return
    assert model.validation_difference_ <= 0.02
    assert np.isfinite(model.predict_proba(X)).all()


def test_many_groups_cost_a_limited_number_of_trees():
    model = fit(*make(20_000, 40), max_difference=0.2)
    assert model.n_estimators_ < model.n_trees_ <= model.n_estimators_ + 720
    assert model.score(*make(5000, 40, seed=1)[:2]) > 0.75

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fairtrain import BoundNotMetError, FairLogisticRegression, FairnessWarning, fairness_frontier
from fairtrain import CovarianceLogisticRegression as Covariance
from fairtrain.datasets import make_disparate_impact
from fairtrain.metrics import parity_difference, parity_ratio
from fairtrain.utils.notices import warn

DATA = make_disparate_impact(random_state=0)
X, Y, GROUP = DATA.data, DATA.target, DATA.sensitive_features["group"]
FOLDS = list(KFold(3, shuffle=True, random_state=0).split(X))
WORDS = Y.map({0: "no", 1: "yes"})
FIGURES = ["accuracy", "difference", "ratio"]
DEPTHS = {"param_name": "max_depth", "param_range": [1, 3]}
TREE = DecisionTreeClassifier(random_state=0)


def sweep(estimator, X=X, y=Y, **options):
    options = {"sensitive_features": GROUP, "cv": FOLDS, "n_points": 6} | options
    return fairness_frontier(estimator, X, y, **options)


@pytest.fixture
def frontier():
    return sweep(Covariance())


def test_figures_are_those_of_pooled_out_of_fold_predictions():
    table = sweep(TREE, **DEPTHS, criterion="equalized_odds").table
    for row in table.itertuples():
        tree = DecisionTreeClassifier(max_depth=row.value, random_state=0)
        decided = cross_val_predict(tree, X, Y, cv=FOLDS)
        inputs = {"sensitive_features": GROUP, "criterion": "equalized_odds"}
        assert row.accuracy == pytest.approx((decided == Y).mean())
        assert row.accuracy_std == pytest.approx(cross_val_score(tree, X, Y, cv=FOLDS).std(ddof=1))
        assert row.difference == pytest.approx(parity_difference(Y, decided, **inputs))
        assert row.ratio == pytest.approx(parity_ratio(Y, decided, **inputs))
        assert row.difference_low < row.difference < row.difference_high


def test_the_default_path_matches_separate_fits(frontier):
    table = frontier.table
    assert frontier.param_name == "max_covariance"
    assert len(table) == 6
    assert table["difference"].iloc[0] > 0.3 > 0.05 > table["difference"].iloc[-1]
    for row in table.itertuples():
        model = Covariance(max_covariance=row.value)
        decided = cross_val_predict(model, X, Y, cv=FOLDS, params={"sensitive_features": GROUP})
        assert row.accuracy == pytest.approx((decided == Y).mean(), abs=1e-3)


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_fits_its_transformers_once_for_each_split(routing, monkeypatch, frontier):
    fitted, fit = [], StandardScaler.fit
    monkeypatch.setattr(StandardScaler, "fit", lambda s, X, y: fitted.append(len(X)) or fit(s, X))
    with sklearn.config_context(enable_metadata_routing=routing):
        piped = sweep(make_pipeline(StandardScaler(), Covariance()))
        assert fitted == [len(FOLDS[0][0])] + [len(train) for train, _ in FOLDS]
        assert piped.select(max_difference=0.1).predict(X).shape == Y.shape
    assert piped.param_name == "covariancelogisticregression__max_covariance"
    np.testing.assert_allclose(piped.table[FIGURES], frontier.table[FIGURES], atol=0.01)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_groups_are_read_from_an_estimator_that_names_them(container, frontier):
    named = sweep(
        Covariance(sensitive_columns="group"),
        container(X.assign(group=GROUP)),
        sensitive_features=None,
    )
    np.testing.assert_allclose(named.table[FIGURES], frontier.table[FIGURES])


@pytest.mark.parametrize("container", [np.asarray, sparse.coo_array, np.ndarray.tolist])
def test_other_containers_and_labels(container, frontier):
    y = np.array(["no", "approve"])[Y].tolist()
    other = sweep(Covariance(pos_label="approve"), container(X.to_numpy()), y)
    np.testing.assert_allclose(other.table[FIGURES], frontier.table[FIGURES], atol=2e-3)


class CentreGroups(TransformerMixin, BaseEstimator):
    def __init__(self, share=1.0):
        self.share = share

    def fit(self, X, y, *, sensitive_features):
        self.means_ = X.groupby(sensitive_features).mean()
        return self

    def transform(self, X, *, sensitive_features):
        return X.to_numpy() - self.share * self.means_.loc[sensitive_features].to_numpy()


def test_groups_reach_a_transformer_and_a_search():
    pipeline = make_pipeline(CentreGroups(), LogisticRegression())
    table = sweep(
        pipeline, param_name="centregroups__share", param_range=[0, 1], scoring="roc_auc"
    ).table
    assert table["difference"][1] < table["difference"][0] / 4
    assert table["score"][1] < table["score"][0]
    search = GridSearchCV(make_pipeline(StandardScaler(), Covariance()), {}, cv=2)
    name = "estimator__covariancelogisticregression__max_covariance"
    assert sweep(search, param_name=name, param_range=[0.0]).table["difference"][0] < 0.05


@pytest.mark.parametrize(
    "scoring", ["roc_auc", "neg_log_loss", "average_precision", "f1", "balanced_accuracy"]
)
def test_any_scorer(scoring):
    table = sweep(Covariance(), scoring=scoring, param_range=[np.inf]).table
    expected = cross_val_score(LogisticRegression(tol=1e-8), X, Y, cv=FOLDS, scoring=scoring)
    assert table["score"][0] == pytest.approx(expected.mean(), abs=5e-4)
    assert table["score_std"][0] == pytest.approx(expected.std(ddof=1), abs=5e-4)


@pytest.mark.parametrize(
    "scoring",
    ["jaccard", "neg_brier_score", "positive_likelihood_ratio", "neg_negative_likelihood_ratio"],
)
def test_named_scorers_follow_pos_label(scoring):
    y = Y.map({0: "approve", 1: "deny"})
    table = sweep(TREE, y=y, pos_label="approve", scoring=scoring, cv=FOLDS[:1], **DEPTHS).table
    stump = DecisionTreeClassifier(max_depth=1)
    expected = cross_val_score(stump, X, 1 - Y, cv=FOLDS[:1], scoring=scoring)
    assert table["score"][0] == pytest.approx(expected[0])


def test_a_swept_none_stays_none():
    table = sweep(TREE, param_name="max_depth", param_range=[2, None]).table
    assert list(map(repr, table["value"])) == ["2", "None"]


def test_counts_are_repeated_rows():
    weight, fold = np.arange(len(Y)) % 3, np.arange(len(Y)) % 2
    rows = np.arange(len(Y)).repeat(weight)

    def halves(fold):
        return [(np.flatnonzero(fold == k), np.flatnonzero(fold != k)) for k in (0, 1)]

    options = {"param_range": [0.3], "return_train_score": True, "weights_are_counts": True}
    weighted = sweep(Covariance(), sample_weight=weight, cv=halves(fold), **options)
    X_r, y_r, group_r = (data.to_numpy()[rows] for data in (X, Y, GROUP))
    repeated = sweep(
        Covariance(), X_r, y_r, sensitive_features=group_r, cv=halves(fold[rows]), **options
    )
    columns = [*FIGURES, "difference_high", "train_difference"]
    np.testing.assert_allclose(weighted.table[columns], repeated.table[columns])


def test_intervals_ignore_the_scale_of_sampling_weights_and_repeated_splits():
    columns = ["accuracy_low", "difference_high"]
    plain = sweep(TREE, **DEPTHS).table[columns]
    np.testing.assert_allclose(sweep(TREE, **DEPTHS, cv=FOLDS * 3).table[columns], plain)
    for weight in (100.5, 100):
        np.testing.assert_allclose(
            sweep(TREE, **DEPTHS, sample_weight=weight).table[columns], plain
        )


def test_without_pos_label_only_the_figures_that_depend_on_it_are_missing(frontier):
    found = sweep(Covariance(), y=Y.map({0: "no", 1: "approve"}), return_train_score=True)
    columns = ["accuracy", "difference", "difference_high"]
    np.testing.assert_allclose(found.table[columns], frontier.table[columns], atol=2e-3)
    assert found.table.filter(like="ratio").isna().all(axis=None)
    assert list(found.by_group.dropna(axis=1)) == ["accuracy"]
    assert found.select(max_difference=0.1) and "pos_label" not in str(found)
    for needs_it in (lambda: found.select(min_ratio=0.8), lambda: found.plot(gap="ratio")):
        with pytest.raises(ValueError, match="with pos_label"):
            needs_it()


def test_rows_without_a_group_count_in_the_accuracy_only():
    groups = GROUP.where(np.arange(len(Y)) % 4 > 0)
    table = sweep(TREE, **DEPTHS, sensitive_features=groups, missing_groups="ignore").table
    plain = sweep(TREE, **DEPTHS).table
    assert (table["accuracy"] == plain["accuracy"]).all()
    assert (table["difference"] != plain["difference"]).all()


def test_pareto_points_are_the_undominated_ones():
    table = sweep(TREE, param_name="max_depth", param_range=range(1, 12)).table
    for row in table.itertuples():
        rivals = table.query("accuracy >= @row.accuracy and difference <= @row.difference")
        assert row.pareto == (len(rivals.drop_duplicates(FIGURES[:2])) == 1)
    assert not table["pareto"].all()


@pytest.mark.parametrize(
    ("rule", "allowed", "best"),
    [
        ({"max_difference": 0.2}, "difference <= 0.2", "accuracy"),
        ({"min_ratio": 0.8}, "ratio >= 0.8", "accuracy"),
        ({"max_accuracy_loss": 0.05}, "accuracy >= accuracy.max() - 0.05", "-difference"),
    ],
)
def test_select_refits_the_best_qualifying_point(frontier, rule, allowed, best):
    point = frontier.table.query(allowed).eval(best).idxmax()
    model = frontier.select(**rule)
    expected = Covariance(max_covariance=frontier.table["value"][point])
    np.testing.assert_allclose(model.coef_, expected.fit(X, Y, sensitive_features=GROUP).coef_)
    assert frontier.table.query("used_for_selection").index.tolist() == [point]
    assert "used for selection" in " ".join(str(frontier).split())


def test_select_says_when_nothing_qualifies(frontier):
    with pytest.raises(BoundNotMetError, match=r"No point .* closest is max_covariance="):
        frontier.select(max_difference=1e-9)
    with pytest.raises(ValueError, match="Pass max_difference"):
        frontier.select()


class Oracle(ClassifierMixin, BaseEstimator):
    """Reads the label from X, but selects nobody in the groups from ``limit`` on."""

    def __init__(self, limit=3):
        self.limit = limit

    def fit(self, X, y):
        warn(f"Fitted {len(X)} rows at {self.limit}.")
        return self

    def predict(self, X):
        return X[:, 0] * (X[:, 1] < self.limit)


def test_undefined_gaps_never_qualify_and_repeated_warnings_come_once():
    y, groups = np.arange(601) % 2, np.arange(601) % 3
    options = {
        "sensitive_features": groups,
        "param_name": "limit",
        "criterion": "predictive_parity",
    }
    with pytest.warns(UserWarning, match="Fitted") as caught:
        result = fairness_frontier(Oracle(), np.c_[y, groups], y, param_range=[0, 2], **options)
    assert len(caught) == 1
    assert result.table["difference"][1] == 0
    assert result.pareto.empty
    for rule in ({"max_difference": 1}, {"max_accuracy_loss": 1}):
        with pytest.raises(BoundNotMetError):
            result.select(**rule)


def test_a_pickle_holds_no_rows_and_selects_when_given_them(frontier):
    stored = pickle.dumps(frontier)
    assert len(stored) < 5000
    assert b"pandas." not in stored and b"fairtrain.evaluation" not in stored
    loaded = pickle.loads(stored)
    pd.testing.assert_frame_equal(loaded.table, frontier.table)
    with pytest.raises(ValueError, match="Pass estimator, X, y"):
        loaded.select(min_ratio=0.8)
    model = loaded.select(min_ratio=0.8, estimator=Covariance(), X=X, y=Y, sensitive_features=GROUP)
    np.testing.assert_array_equal(model.coef_, frontier.select(min_ratio=0.8).coef_)


def test_one_failing_point_is_recorded():
    with pytest.warns(FairnessWarning, match="1 of 2 candidates failed"):
        result = sweep(Covariance(), param_range=[-1.0, 0.1])
    assert "max_covariance" in result.table["error"][0]
    assert result.table["accuracy"].isna().tolist() == [True, False]
    assert result.select(max_accuracy_loss=1).max_covariance == 0.1


def test_default_folds_are_seeded_and_stratified():
    first, again, other = (sweep(TREE, **DEPTHS, cv=4, random_state=s) for s in (0, 0, 1))
    assert first.table[FIGURES].equals(again.table[FIGURES])
    assert not first.table[FIGURES].equals(other.table[FIGURES])
    by_label = first._record["tables"]["test"][0, :, :-1].reshape(4, -1, 2).sum(axis=-1)
    assert np.ptp(by_label, axis=0).max() <= 1


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (TREE, {}, "no trade-off parameter"),
        (TREE, {"param_name": "max_depth"}, "values to try"),
        (TREE, {"param_name": "depth", "param_range": [1]}, "Invalid parameter 'depth'"),
        (Covariance, {}, "estimator instance"),
        (Covariance(), {"sensitive_features": None}, "group is needed"),
        (Covariance(sensitive_columns="sex"), {"sensitive_features": None}, "columns of X are"),
        (Covariance(), {"sensitive_features": GROUP[::-1]}, "another order"),
        (Covariance(), {"y": WORDS, "criterion": "equal_opportunity"}, "Pass pos_label"),
        (Covariance(), {"y": WORDS, "scoring": "f1"}, "Pass pos_label"),
        (FairLogisticRegression(min_ratio=0.8), {"y": WORDS}, "Pass pos_label"),
        (Covariance(), {"weights_are_counts": "yes"}, "weights_are_counts"),
        (Covariance(), {"scoring": f1_score}, "make_scorer"),
        (Covariance(), {"cv": 1}, r"whole number in \[2"),
        (Covariance(), {"cv": [(range(3000), range(2990, 4000))]}, "10 of its own training rows"),
        (Covariance(), {"cv": FOLDS[0]}, r"list such as \[\(train, test\)\]"),
        (Covariance(), {"cv": [(FOLDS[0][0], FOLDS[0][1] + 9000)]}, "not index labels"),
        (
            Covariance(),
            {"sensitive_features": GROUP.where(GROUP.index > 50), "missing_groups": "ignore"},
            "missing_groups only measures; set the estimator's too",
        ),
        (KMeans(3), {"param_name": "tol", "param_range": [1.0]}, "other than the labels"),
        (LinearRegression(), {"scoring": "accuracy"}, "Regressors make no decisions"),
        (
            Oracle(),
            {"param_name": "limit", "param_range": [1], "sample_weight": 2},
            "sample_weight",
        ),
    ],
)
def test_bad_input_is_named(estimator, options, message):
    with pytest.raises(ValueError, match=message):
        sweep(estimator, **options)


@pytest.mark.parametrize("ensemble", [VotingClassifier, StackingClassifier])
def test_weights_reach_the_members_of_an_ensemble(ensemble):
    model = ensemble([("only", LogisticRegression())])
    options = {"param_name": "only__C", "param_range": [1.0], "sensitive_features": GROUP}
    weight = np.where(Y == 1, 1000, 1)
    table = fairness_frontier(model, X, Y, sample_weight=weight, **options).table
    assert table["accuracy"].min() > 0.99  # fitted without the weights, it scores under 0.9


def test_folds_stay_even_when_many_columns_divide_the_rows_finely():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 2)), rng.integers(2, size=1000)
    groups = pd.DataFrame(rng.integers(4, size=(1000, 5))).add_prefix("attribute ")
    sizes = []

    class Spy(FairLogisticRegression):
        def prepare(self, X, y, **groups):
            sizes.append(len(X))
            return super().prepare(X, y, **groups)

    model = Spy(intersectional=False)
    fairness_frontier(model, X, y, sensitive_features=groups, intersectional=False, n_points=2)
    assert sorted(sizes)[:5] == pytest.approx([800] * 5, abs=20)


def test_any_estimator_with_the_protocol_reads_each_split_once():
    prepared = []

    class Cutoff(BaseEstimator):
        sweep_parameters = ("level",)

        def __init__(self, level=0.0):
            self.level = level

        def fit(self, X, y):
            return self.fit_prepared(self.prepare(X, y))

        def prepare(self, X, y):
            prepared.append(len(X))
            return X[:, 0].mean()

        def fit_prepared(self, mean):
            self.cutoff_ = mean + self.level
            return self

        def default_sweep(self, mean, n_points):
            return "level", list(range(n_points))

        def encode(self, X):
            return X[:, :1]

        def predict(self, X):
            return (X[:, 0] > self.cutoff_).astype(int)

    X, groups = np.arange(200.0)[:, None] / 20, np.arange(200) % 2
    frontier = fairness_frontier(
        Cutoff(), X, X[:, 0] > 7, sensitive_features=groups, cv=2, n_points=4
    )
    assert len(prepared) == 3  # once for the values, and once for each split
    assert frontier.table["accuracy"].idxmax() == 2

import gc
import pickle
import warnings
import weakref

import joblib
import numpy as np
import pandas as pd
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fairtrain import BoundNotMetError, CovarianceLogisticRegression, FairnessWarning, compare
from fairtrain import CovarianceLogisticRegression as Covariance
from fairtrain.datasets import make_disparate_impact

DATA = make_disparate_impact(random_state=0)
X, Y, GROUP = DATA.data, DATA.target, DATA.sensitive_features["group"]
FOLDS = list(KFold(4, shuffle=True, random_state=0).split(X))
METHODS = {
    "plain": LogisticRegression(),
    "ours": Covariance(),
    "tree": (DecisionTreeClassifier(random_state=0), "max_depth", [1, 2]),
}


def run(methods, X=X, **options):
    return compare(
        methods, X, Y, **{"sensitive_features": GROUP, "cv": FOLDS, "n_points": 4} | options
    )


class Coin:
    """A researcher's own class, with no scikit-learn in it."""

    chance = 0.5

    def fit(self, X, y):
        if self.chance > 1:
            raise RuntimeError(f"No such chance.\n{X}")

    decides_at_random = True

    def predict_proba(self, X, *, sensitive_features=None):
        second = np.where(sensitive_features == 1, self.chance, 0.25)
        return np.column_stack([1 - second, second])

    def predict(self, X, sensitive_features):
        raise AssertionError("a randomised method is scored without draws")


def test_entries_and_the_constant_row():
    table = run(METHODS | {"fixed": (Covariance(), None, None)}).table
    sizes = table.groupby("method", sort=False).size().to_dict()
    assert sizes == {"plain": 1, "ours": 4, "tree": 2, "fixed": 1, "constant prediction": 1}
    assert table["accuracy"].iloc[-1] == pytest.approx(max(Y.mean(), 1 - Y.mean()))
    assert table["difference"].iloc[-1] == 0
    assert table["accuracy"][0] == pytest.approx(table["accuracy"][1], abs=1e-3)
    assert (table["fit_seconds"] > 0).all()


def test_failures_are_recorded_without_rows_and_randomised_methods_by_expectation():
    methods = {"coin": (Coin(), "chance", [0.75, 2]), "no sweep": Covariance(C=-1)}
    with pytest.warns(FairnessWarning, match="2 of 3 candidates failed"):
        result = run(methods)
    table = result.table
    assert table.loc[0, ["difference", "ratio"]].tolist() == pytest.approx([0.5, 1 / 3])
    assert table["error"][1] == "RuntimeError: No such chance."
    assert "C must be" in table["error"][2]
    assert "No such chance" in result._repr_html_()
    assert len(result.plot().get_legend().get_texts()) == 3


@pytest.mark.parametrize("container", [pd.DataFrame, np.asarray])
def test_no_message_of_a_result_quotes_a_cell(container):
    class Quotes:
        def fit(self, X, y):
            row = np.asarray(X)[0]
            warnings.warn(f"Odd: {row}", stacklevel=1)
            raise ValueError(f"Cannot read {row[0]} or name_{row[1].upper()}")

    table = pd.DataFrame({"pay": 86753.09 + np.arange(len(Y)), "name": "Ada Quixote"})
    table.loc[0, "name"] = "zebulon@example.org"
    encoded = make_pipeline(make_column_transformer((OneHotEncoder(), [1])), LogisticRegression())
    with pytest.warns(UserWarning) as caught:
        result = run({"coin": Coin(), "encoded": encoded, "quotes": Quotes()}, container(table))
    assert "Found unknown categories ['…']" in result.table["error"][1]
    assert result.table["error"][2] == "ValueError: Cannot read … or name_…"
    ours = [str(each.message) for each in caught if each.category is FairnessWarning]
    kept = f"{pickle.dumps(result)} {result} {ours}".lower()
    assert not any(cell in kept for cell in ("zebulon", "quixote", "8675"))


def test_a_failure_keeps_no_rows_alive():
    copies, alive = [], []

    class Refuses:
        def fit(self, X, y):
            alive.append(sum(copy() is not None for copy in copies))
            copies.append(weakref.ref(X))
            raise ValueError("Not today.")

    gc.disable()  # a reference cycle would hold the rows for long too
    try:
        with pytest.warns(FairnessWarning, match="Not today"):
            result = run({"plain": LogisticRegression(), "refuses": Refuses()})
    finally:
        gc.enable()
    assert alive == [0] * len(FOLDS)
    with pytest.raises(BoundNotMetError, match="Every candidate of 'refuses' failed"):
        result["refuses"].select(max_difference=1)


def test_an_error_that_cannot_be_unpickled_does_not_lose_the_rest():
    class Refuses:
        def fit(self, X, y):
            raise UnsetMetadataPassedError(message="No.", unrequested_params={}, routed_params={})

    with pytest.warns(FairnessWarning, match="1 of 2 candidates failed"):
        run({"plain": LogisticRegression(), "refuses": Refuses()}, n_jobs=2)


def test_the_constant_row_predicts_the_base_rate_for_a_scorer_of_probabilities():
    table = run({"plain": LogisticRegression()}, scoring="neg_log_loss").table
    assert table["score"].iloc[-1] == pytest.approx(-stats.bernoulli.entropy(Y.mean()), abs=0.002)


def test_fairlearn_estimators():
    reduction = ExponentiatedGradient(LogisticRegression(), DemographicParity(), max_iter=5)
    bounds = [DemographicParity(difference_bound=bound) for bound in (0.5, 0.02)]
    methods = {
        "thresholds": ThresholdOptimizer(estimator=LogisticRegression()),
        "reduction": (
            make_pipeline(StandardScaler(), reduction),
            "exponentiatedgradient__constraints",
            bounds,
        ),
    }
    train, test = FOLDS[0]
    table = run(methods, cv=FOLDS[:1]).table
    model = ThresholdOptimizer(estimator=LogisticRegression())
    model.fit(X.iloc[train], Y.iloc[train], sensitive_features=GROUP.iloc[train])
    draws = [
        model.predict(X.iloc[test], sensitive_features=GROUP.iloc[test], random_state=seed)
        for seed in range(30)
    ]
    assert table["accuracy"][0] == pytest.approx(np.mean(draws == Y.to_numpy()[test]), abs=0.003)
    assert table["needs_group"].tolist() == [True, False, False, False]
    assert table["difference"][2] < table["difference"][1] / 2
    assert table["value"][2] == "DemographicParity #1"


def test_marks_methods_that_read_the_group_from_x():
    def piped(*transformers, **options):
        return make_pipeline(
            make_column_transformer(*transformers, **options), LogisticRegression()
        )

    expected = {
        "foreign": (LogisticRegression(), True),
        "ours": (Covariance(), False),
        "ours, named": (Covariance(sensitive_columns="group"), False),
        "ours, kept": (Covariance(use_sensitive_columns=True), True),
        "ours, after the name is lost": (make_pipeline(StandardScaler(), Covariance()), True),
        "not chosen": (piped(("passthrough", list(X))), False),
        "dropped": (piped(("drop", ["group"]), remainder="passthrough"), False),
        "remainder": (piped(("passthrough", list(X)), remainder="passthrough"), True),
    }
    methods = {name: (model, None, None) for name, (model, _) in expected.items()}
    table = run(methods, X.assign(group=GROUP), cv=2).table
    assert table["needs_group"].tolist()[:-1] == [needs for _, needs in expected.values()]


def test_paired_differences_use_the_corrected_t_interval():
    result = run(METHODS)
    stump = DecisionTreeClassifier(max_depth=1)
    changes = np.subtract(*(cross_val_score(m, X, Y, cv=FOLDS) for m in (stump, METHODS["plain"])))
    margin = stats.t.ppf(0.975, 3) * changes.std(ddof=1) * np.sqrt(1 / 4 + 1 / 3)
    row = result.paired_differences().query("method == 'tree'").iloc[0]
    assert row["score_change"] == pytest.approx(changes.mean())
    assert row["score_change_high"] == pytest.approx(changes.mean() + margin)
    bounded = result.paired_differences("ours", max_difference=0.1).set_index("method")
    assert np.isnan(bounded.loc["plain", "score_change"])
    assert bounded.loc["constant prediction", "score_change_high"] < 0
    assert bounded["is_reference"].tolist() == [False, True, False, False]
    assert result.paired_differences(max_difference=0.1).set_index("method").equals(bounded)
    with pytest.raises(BoundNotMetError, match="'plain' cannot be the reference"):
        result.paired_differences("plain", max_difference=0.1)


def test_estimators_that_disagree_on_the_criterion_need_it_stated():
    methods = {"a": Covariance(), "b": Covariance(criterion="equalized_odds")}
    with pytest.raises(ValueError, match="differ in criterion"):
        run(methods)


def test_processes_a_dask_cluster_and_a_pickle_give_the_same_table():
    from distributed import Client, LocalCluster

    def figures(result):
        return result.table.drop(columns="fit_seconds")

    serial = run(METHODS)
    stored = pickle.dumps(serial)
    assert len(stored) < 12_000
    pd.testing.assert_frame_equal(figures(pickle.loads(stored)), figures(serial))
    pd.testing.assert_frame_equal(figures(run(METHODS, n_jobs=2)), figures(serial))
    local = {
        "n_workers": 1,
        "threads_per_worker": 2,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**local) as cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            remote = run(METHODS)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    pd.testing.assert_frame_equal(figures(remote), figures(serial))


def test_a_model_that_reads_the_group_under_any_name_is_marked():
    rng = np.random.default_rng(0)
    group, noise = rng.integers(2, size=300), rng.normal(size=(300, 2))
    X, y = np.column_stack([noise, 3 * group]), noise[:, 0] + group > 0.5
    first_two = make_column_transformer(("passthrough", [0, 1]))
    methods = {
        "plain": LogisticRegression(),
        "dropped": make_pipeline(first_two, LogisticRegression()),
        "blind": (CovarianceLogisticRegression(), None, None),
        "aware": (CovarianceLogisticRegression(use_sensitive_columns=True), None, None),
    }
    with pytest.warns(FairnessWarning, match="restate"):
        table = compare(methods, X, y, sensitive_features=group, cv=2).table
    assert table["needs_group"].tolist() == [True, False, False, True, False]

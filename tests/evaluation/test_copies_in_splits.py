"""Copies of a row stay on one side of a split, so that learning by heart gains nothing."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from fairtrain import FairnessWarning, compare, find_proxies
from fairtrain.baselines import GroupThresholdClassifier
from fairtrain.metrics import group_recoverability

rng = np.random.default_rng(0)
ROWS = rng.permutation(np.repeat(np.arange(300), 6))
X, Y, GROUP = (x[ROWS] for x in (rng.normal(size=(300, 3)), *rng.integers(2, size=(2, 300))))
TREE = DecisionTreeClassifier(random_state=0)


def test_a_sweep_finds_no_accuracy_in_noise():
    assert compare({"tree": TREE}, X, Y, sensitive_features=GROUP).table["accuracy"][0] < 0.6


def test_the_probes_find_no_group_in_noise():
    assert group_recoverability(X, sensitive_features=GROUP)["auc"].max() < 0.6
    table = pd.DataFrame(X).assign(person=[f"p{row}" for row in ROWS])
    with pytest.warns(FairnessWarning, match="identifier"):
        proxies = find_proxies(table, sensitive_features=GROUP)
    assert proxies.together["auc"].max() < 0.6
    assert proxies.table["auc"].max() < 0.6


def test_a_group_of_one_copied_row_is_not_probed():
    with pytest.warns(FairnessWarning, match="groups 2 have fewer rows"):
        group_recoverability(X, sensitive_features=np.where(ROWS == 0, 2, GROUP))


def test_a_column_that_restates_many_groups_is_not_taken_for_copies():
    groups = np.arange(1200) % 30
    assert find_proxies(groups[:, None], sensitive_features=groups).together["auc"].max() > 0.99


@pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")
def test_thresholds_are_set_on_people_whom_the_scorer_never_saw():
    seen = {}

    class Recorder(DecisionTreeClassifier):
        def fit(self, X, y):
            seen["fit"] = set(X[:, 0])
            return super().fit(X, y)

        def predict_proba(self, X):
            seen["scored"] = set(X[:, 0])
            return super().predict_proba(X)

    GroupThresholdClassifier(Recorder()).fit(X, Y, sensitive_features=np.where(ROWS, GROUP, 2))
    assert not seen["fit"] & seen["scored"]
    assert len(seen["scored"]) == pytest.approx(90, abs=3)
    assert X[ROWS == 0][0, 0] in seen["scored"]  # the one person of a group

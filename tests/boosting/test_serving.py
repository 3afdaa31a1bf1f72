"""The saved model in plain LightGBM, and LightGBM's threads."""

import os
import subprocess
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from fairtrain import FairGradientBoostingClassifier

pytestmark = pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    group, town, home = (rng.integers(n, size=n_rows) for n in (2, 70, 3))
    pay, score = rng.normal(group, size=n_rows), rng.normal(5, size=n_rows)
    y = pay + score - 6 + town % 3 - home + rng.logistic(size=n_rows) > 0
    X = pd.DataFrame(
        {
            "pay [€, net]": np.where(rng.random(n_rows) < 0.1, np.nan, pay),
            "town: name": [f"t{t}" if t < 60 else f"{t}-{row}" for row, t in enumerate(town)],
            "pay__€__net_": score,
            "home": np.array([" rent", " own", " free"])[home],
            "branch": pd.Categorical(np.where(town % 5, town % 4, np.nan)),
        }
    )
    return X, y, group


def test_plain_lightgbm_scores_raw_rows_from_the_saved_file(tmp_path):
    X, y, group = table(4000, 0)
    model = FairGradientBoostingClassifier(n_estimators=120).fit(X, y, sensitive_features=group)
    model.booster_.save_model(tmp_path / "model.txt")
    served = lightgbm.Booster(model_file=tmp_path / "model.txt")
    assert served.feature_name()[1:] == ["town__name", "pay__€__net_", "home", "branch"]
    assert len(set(served.feature_name())) == 5
    assert len(served.dump_model()["tree_info"]) == model.n_trees_

    new = table(600, 1)[0]
    new.loc[:50, "home"], new.loc[40:90, "pay__€__net_"] = "boat", np.nan
    new.loc[80:120, ["home", "town: name"]] = None
    for rows in (new, new[new["home"] == " own"]):
        raw = rows.astype({"home": "category", "town: name": "category"})
        expected = model.predict_proba(rows)[:, 1]
        np.testing.assert_allclose(served.predict(raw), expected)
        np.testing.assert_allclose(served.predict(model.booster_input(rows)), expected)


def test_giving_nan_a_way_changes_no_known_row(monkeypatch):
    X, y, group = table(3000, 0)
    model = FairGradientBoostingClassifier(n_estimators=60)
    routed = model.fit(X, y, sensitive_features=group).predict_proba(X)
    text = model.booster_.model_to_string()
    assert not any(f"{extreme}"[:9] in text for extreme in X["pay__€__net_"].agg(["min", "max"]))
    monkeypatch.setattr("fairtrain.boosting.model_text._route_nan", lambda *_: None)
    np.testing.assert_array_equal(
        model.fit(X, y, sensitive_features=group).predict_proba(X), routed
    )
    assert model.booster_.model_to_string() != text


def test_lightgbm_is_never_told_a_number_of_threads():
    X, y, group = table(2000, 0)
    with threadpool_limits(2, "openmp"):
        models = [FairGradientBoostingClassifier(n_estimators=40, n_jobs=n) for n in (1, 2, None)]
        found = [model.fit(X, y, sensitive_features=group).predict_proba(X) for model in models]
    assert all("[num_threads: 0]" in model.booster_.model_to_string() for model in models)
    np.testing.assert_array_equal(found[1:], found[:-1])


def test_fits_and_predictions_with_other_thread_counts_can_overlap():
    program = """if True:
        from concurrent.futures import ThreadPoolExecutor
        from tests.boosting.test_serving import FairGradientBoostingClassifier, table
        X, y, group = table(3000, 0)
        def fit(n_jobs):
            model = FairGradientBoostingClassifier(n_estimators=40, n_jobs=n_jobs)
            return model.fit(X, y, sensitive_features=group)
        models = [fit(1), fit(3)]
        with ThreadPoolExecutor(2) as pool:
            for fitting in [pool.submit(fit, n_jobs) for n_jobs in (2, 1, 2, None) * 2]:
                while not fitting.done():
                    [model.predict(X[:200]) for model in models]
                assert (fitting.result().predict(X) == models[0].predict(X)).all()
    """
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], check=True)


def test_a_sweep_in_forked_workers_ends():
    program = """if True:
        import joblib
        from fairtrain import fairness_frontier
        from tests.boosting.test_serving import FairGradientBoostingClassifier, table
        X, y, group = table(3000, 0)
        model = FairGradientBoostingClassifier(n_estimators=20)
        model.fit(X, y, sensitive_features=group).predict(X)
        with joblib.parallel_config(backend="multiprocessing"):
            fairness_frontier(model, X, y, sensitive_features=group, cv=2, n_points=2, n_jobs=2)
    """
    command, threads = [sys.executable, "-W", "ignore", "-c", program], {"OMP_NUM_THREADS": "2"}
    subprocess.run(command, check=True, env=os.environ | threads, timeout=120)

"""Sweeps and pages set nothing that other threads share, so nothing is left to restore."""

import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest

from fairtrain import CovarianceLogisticRegression as Covariance
from fairtrain import FairnessWarning, compare
from fairtrain.utils.notices import collecting, warn
from tests.contract.subjects import people

DATA = people()


class Watcher:
    """Notes the filters that are in force during a fit."""

    def __init__(self, note):
        self.note = note

    def fit(self, X, y):
        self.note(warnings.filters)

    def predict(self, X):
        return (X[:, 1] > 0).astype(int)


def run(methods, **options):
    return compare(methods, DATA.X, DATA.y, sensitive_features=DATA.sex, n_points=3, **options)


@pytest.mark.parametrize("backend", ["sequential", "threading"])
def test_fits_run_under_the_users_own_filters(backend):
    seen, own = [], warnings.filters
    with joblib.parallel_config(backend=backend):
        run({"it": Watcher(lambda filters: seen.append(filters is own))}, n_jobs=2)
    assert seen == [True] * 5
    assert warnings.filters is own


def test_sweeps_and_their_tables_in_several_threads_leave_the_filters_alone():
    def work(_):
        return str(run({"it": Covariance()}, cv=2))

    work(0)
    before, interval = list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(12)))
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == before


def test_an_interrupt_leaves_warnings_working():
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run({"it": Watcher(interrupt)})
    with pytest.warns(FairnessWarning, match="heard"):
        warn("heard")


def test_a_thread_collects_only_its_own_warnings():
    with collecting() as notices, ThreadPoolExecutor(1) as pool:
        warn("mine")
        with pytest.warns(FairnessWarning, match="theirs"):
            pool.submit(warn, "theirs").result()
    assert notices == [(FairnessWarning, "mine")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("criterion", ["predictive_equality", "equalized_odds"])
def test_cvxpy_is_quiet_and_copes_with_a_group_without_errors(criterion):
    X = DATA.X.copy()
    X[DATA.male, 1] = 20 * DATA.y[DATA.male] - 10
    with collecting():
        reference, newton = (
            Covariance(criterion=criterion, max_covariance=0.01, solver=solver).fit(
                X, DATA.y, sensitive_features=DATA.sex
            )
            for solver in ("cvxpy", "newton")
        )
    assert reference.covariance_ <= 0.01 + 1e-6
    if criterion == "predictive_equality":  # with two rates, the solvers find different optima
        assert reference.coef_ == pytest.approx(newton.coef_, abs=0.02)

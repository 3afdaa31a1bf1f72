"""Predicting, refitting, copying, storing, failing and being interrupted."""

import copy
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import clone
from sklearn.exceptions import NotFittedError

from tests.contract.storage import foreign_names, largest_container
from tests.contract.subjects import answers, assert_same, call, decisions, people

needs = pytest.mark.needs


def test_each_row_is_treated_alone(subject, data):
    X = data.frame.assign(sex=data.sex)
    model = subject.fit(X, data.y, None, sensitive_columns="sex")
    expected = answers(model, X, None)
    assert_same(answers(model, X[::-1], None)[::-1], expected)
    assert_same(np.vstack([answers(model, X[i : i + 1], None) for i in range(10)]), expected[:10])
    np.testing.assert_array_equal(decisions(model, X, None), decisions(model, X, None))


@needs("fixed decisions")
def test_decisions_do_not_depend_on_the_other_rows(subject, data):
    model = subject.fit(data.X, data.y, data.sex)
    expected = decisions(model, data.X, data.sex)
    assert_same(decisions(model, data.X[::-1], data.sex[::-1])[::-1], expected)
    singly = [decisions(model, [list(data.X[i])], [data.sex[i]])[0] for i in range(20)]
    assert_same(singly, expected[:20])


def test_refitting_cloning_and_pickling_give_the_same_model(subject, data):
    model, other = subject.make(), people(300, seed=1)
    parameters = copy.deepcopy(model.get_params())
    call(model.fit, other.frame[["debt", "savings"]], other.y, groups=other.job)
    call(model.fit, data.X, data.y, groups=data.sex)
    assert model.get_params() == parameters
    assert not hasattr(model, "feature_names_in_")
    fresh = call(clone(model).fit, data.X, data.y, groups=data.sex)
    for twin in (fresh, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_same(answers(twin, data.X, data.sex), answers(model, data.X, data.sex), 0)
        assert_same(decisions(twin, data.X, data.sex), decisions(model, data.X, data.sex), 0)


def test_a_pickle_names_only_public_classes_and_holds_no_row(subject):
    data = people(1500)
    X = data.frame.assign(band=pd.cut(data.X[:, 1], 3), job=pd.Categorical(data.job))
    groups = pd.cut(data.male * 50.0 + 20, [0, 40, 100])
    settings = {"parents": {"income": ["group"]}} if subject.takes("parents") else {}
    stored = pickle.dumps(subject.fit(X, pd.Series(data.y), groups, **settings))
    assert foreign_names(stored) == set()
    assert not any(value.tobytes() in stored for value in data.X.flat)
    assert largest_container(pickle.loads(stored)) < 100


def test_a_failed_fit_changes_nothing(subject, data):
    model, broken = subject.make(), data.X[:, :2].copy()
    broken[0, 0] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        call(model.fit, broken, data.y, groups=data.sex)
    with pytest.raises(NotFittedError):
        decisions(model, data.X, data.sex)
    before = pickle.dumps(call(model.fit, data.X, data.y, groups=data.sex))
    with pytest.raises(ValueError, match="infinity"):
        call(model.fit, broken, data.y, groups=data.sex)
    assert pickle.dumps(model) == before


def fit_counting_calls(model, data, interrupt_at=None):
    """Fit, and do as Ctrl-C does on entering one of this package's functions."""
    calls = 0

    def trace(frame, event, argument):
        nonlocal calls
        is_generator = frame.f_code.co_flags & 0x20  # one that is being closed cannot raise
        if frame.f_globals.get("__name__", "").startswith("fairtrain.") and not is_generator:
            calls += 1
            if calls == interrupt_at:
                raise KeyboardInterrupt

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        call(model.fit, data.X, data.y, groups=data.sex)
    finally:
        sys.settrace(previous)
    return calls


def test_an_interrupt_at_any_stage_stops_the_fit_and_changes_nothing(subject, data):
    other = people(300, seed=1)
    model = subject.fit(other.frame[["debt", "savings"]], other.y, other.sex)
    before, n_calls = pickle.dumps(model), fit_counting_calls(subject.make(), data)
    for share in (0.1, 0.3, 0.5, 0.7, 0.9, 0.98):
        with pytest.raises(KeyboardInterrupt):
            fit_counting_calls(model, data, interrupt_at=int(share * n_calls))
        assert pickle.dumps(model) == before

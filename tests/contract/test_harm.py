"""No estimator changes what is the user's, stores a person's value, or trains on the group."""

import pickle
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from threadpoolctl import ThreadpoolController, threadpool_limits

from fairtrain import FairnessWarning
from tests.contract.subjects import answers, assert_same, fit_with_strings, people

needs = pytest.mark.needs


@needs("sparse")
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("writeable", [True, False])
def test_repeated_and_unsorted_sparse_entries_are_left_as_they_are(subject, data, form, writeable):
    tidy = form(data.X)
    lines = np.split(np.arange(tidy.nnz), tidy.indptr[1:-1])
    order = np.concatenate([np.r_[line[::-1], line] for line in lines])
    X = form((tidy.data[order] / 2, tidy.indices[order], 2 * tidy.indptr), tidy.shape)
    before = [part.copy() for part in (X.data, X.indices, X.indptr)]
    for part in (X.data, X.indices, X.indptr):
        part.flags.writeable = writeable
    assert_same(subject.answers(X, data.y, data.sex), subject.answers(tidy, data.y, data.sex))
    for part, original in zip((X.data, X.indices, X.indptr), before, strict=True):
        np.testing.assert_array_equal(part, original)


def test_thread_counts_and_warning_filters_are_not_changed_even_for_a_moment(subject):
    data, seen = people(8000), set()
    settings = {"n_jobs": 1} if subject.takes("n_jobs") else {}
    subject.answers(data.X, data.y, data.sex, **settings)  # loads the libraries
    libraries = ThreadpoolController().lib_controllers

    def look(frame, event, argument):
        if frame.f_globals.get("__name__", "").startswith("fairtrain."):
            seen.add((*(library.num_threads for library in libraries), *warnings.filters))

    with threadpool_limits(2):
        expected = (*(library.num_threads for library in libraries), *warnings.filters)
        previous = sys.gettrace()
        sys.settrace(look)
        try:
            subject.answers(data.X, data.y, data.sex, **settings)
        finally:
            sys.settrace(previous)
    assert seen == {expected}


@pytest.mark.parametrize(
    "mail",
    [
        lambda row: f"person{row}@example.org" if row % 3 == 0 else None,
        lambda row: f"person{row}@example.org" if row < 6 else None,
        lambda row: f"person{row // 4}@example.org",
        lambda row: f"person{row}@example.org" if row % 5 == 0 else "none given",
    ],
    ids=["mostly empty", "nearly empty", "people recur", "a placeholder"],
)
@pytest.mark.parametrize("n_copies", [1, 6])
def test_a_value_of_a_few_rows_is_neither_stored_nor_quoted(subject, data, mail, n_copies):
    rows = np.repeat(np.arange(400), n_copies)
    X = data.frame.assign(mail=list(map(mail, range(400)))).iloc[rows]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = fit_with_strings(subject, X, data.y[rows], data.sex[rows])
    assert b"example.org" not in pickle.dumps(model)
    assert not any("example.org" in str(warning.message) for warning in caught)


@needs("groups")
@pytest.mark.parametrize("n_rows_each", [1, 3])
def test_single_people_as_groups_are_refused_with_nobody_quoted(subject, data, n_rows_each):
    groups = [f"person{row // n_rows_each}@example.org" for row in range(400)]
    with pytest.raises(ValueError, match="single people") as caught:
        subject.fit(data.X, data.y, ["PERSON0@example.org", *groups[1:]])
    assert "@" not in str(caught.value)


@needs("groups")
@pytest.mark.parametrize("container", ["pandas", "polars", "array"])
def test_a_column_that_restates_the_groups_is_left_out(subject, data, container):
    groups = np.where(np.arange(400) < 60, "Other", data.sex)
    X = data.frame.assign(
        code=pd.factorize(groups)[0] * 3.5,
        dummy=groups == "Other",
        with_gaps=np.where(np.arange(400) % 7, groups == "Male", np.nan),
    )
    if container == "array":
        X = X.to_numpy(float)
    else:
        X["title"] = np.where(groups == "Male", "Mr", "Mx")
        X = pl.from_pandas(X) if container == "polars" else X
    with pytest.warns(FairnessWarning, match=r"('code'|'x3').*('with_gaps'|'x5').*restate"):
        found = subject.answers(X, data.y, groups)
    assert_same(found, subject.answers(data.X, data.y, groups))


@needs("groups", "sparse")
def test_a_sparse_dummy_of_a_group_is_left_out_unless_asked_for(subject, data):
    X = sparse.csr_array(np.column_stack([data.X, data.male]))
    without = subject.answers(X[:, :3], data.y, data.sex)
    assert_same(subject.answers(X, data.y, data.sex), without)
    model = subject.fit(X, data.y, data.sex, use_sensitive_columns=True)
    assert abs(answers(model, X, data.sex) - without).max() > 0.01


def test_a_restatement_of_a_named_column_is_left_out(subject, data):
    X = data.frame.assign(sex=data.sex, is_male=data.male)
    found = subject.answers(X, data.y, None, sensitive_columns="sex")
    assert_same(found, subject.answers(data.frame, data.y, data.sex))


def test_copies_among_rows_that_tie_by_chance_store_no_address(subject, data):
    X = data.frame.round().assign(
        mail=[None if row % 3 else f"{row}@example.org" for row in range(400)]
    )
    rows = np.r_[np.arange(400), np.repeat(np.arange(60), 5)]
    model = fit_with_strings(subject, X.iloc[rows], data.y[rows], data.sex[rows])
    assert b"example.org" not in pickle.dumps(model)


def test_a_large_greatest_value_is_not_stored(subject, data):
    X = data.frame.assign(debt=np.r_[12_345_678.0, 1e5 * data.X[1:, 2]])
    model = subject.fit(X, data.y, data.sex)
    stored = pickle.dumps(model)
    assert np.float64(12_345_678).tobytes() not in stored and b"12345678" not in stored
    assert_same(answers(pickle.loads(stored), X, data.sex), answers(model, X, data.sex))


@needs("groups")
@pytest.mark.parametrize("weight", [1, 7.5])
def test_weights_do_not_make_groups_of_people(subject, data, weight):
    with pytest.raises(ValueError, match="single people"):
        subject.fit(data.X, data.y, np.arange(400) // 3, np.full(400, weight))


@needs("groups")
def test_a_dummy_that_is_partly_text_is_left_out(subject, data):
    dummy = [(int, str, float)[row % 3](int(male)) for row, male in enumerate(data.male)]
    found = subject.answers(data.frame.assign(dummy=dummy), data.y, data.sex)
    assert_same(found, subject.answers(data.frame, data.y, data.sex))

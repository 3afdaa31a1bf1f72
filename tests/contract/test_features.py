"""However X is stored, weighted or scaled, every estimator reads it rightly."""

import io
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fairtrain import FairnessWarning
from tests.contract.subjects import answers, assert_same, decisions, exemption, fit_with_strings

needs = pytest.mark.needs


def test_every_container_gives_the_same_model(subject, data):
    frame = data.frame.assign(job=data.job)
    text = frame.to_csv(index=False)
    containers = {
        "indicators": pd.get_dummies(frame).to_numpy(float),
        "categorical": frame.astype({"job": pd.CategoricalDtype(["pilot", "x", "nurse", "clerk"])}),
        "objects": frame.astype(object),
        "object array": frame.to_numpy(),
        "rows": frame.to_numpy().tolist(),
        "nullable": pd.read_csv(io.StringIO(text), dtype_backend="numpy_nullable"),
        "pyarrow": pd.read_csv(io.StringIO(text), dtype_backend="pyarrow", engine="pyarrow"),
        "polars": pl.read_csv(text.encode()),
        "stray spaces": frame.assign(job=[" " * (i % 2) + x for i, x in enumerate(data.job)]),
        "intervals": frame.assign(job=pd.cut(pd.factorize(data.job, sort=True)[0] + 1, range(4))),
    }
    if exemption(subject.name, "levels as indicators"):
        del containers["indicators"]
    reference = fit_with_strings(subject, frame, data.y, data.sex)
    expected = answers(reference, frame, data.sex)
    for name, X in containers.items():
        model = fit_with_strings(subject, X, data.y, data.sex)
        np.testing.assert_allclose(answers(model, X, data.sex), expected, atol=1e-4, err_msg=name)
        if name not in ("indicators", "intervals"):
            assert_same(answers(reference, X, data.sex), expected)


@needs("sparse")
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array])
def test_sparse_rows_give_the_same_model(subject, data, form):
    X = np.maximum(data.X, 0) - np.maximum(-data.X - 1, 0)
    expected = subject.answers(X, data.y, data.sex)
    assert_same(subject.answers(form(X), data.y, data.sex), expected, 1e-4)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_the_sensitive_column_is_no_feature(subject, data, library):
    X = library(data.frame.assign(sex=data.sex))
    model = subject.fit(X, data.y, None, sensitive_columns="sex")
    expected = subject.answers(data.frame, data.y, data.sex)
    assert_same(answers(model, X, None), expected)
    assert_same(answers(model, X[["sex", "debt", "income", "savings"]], None), expected)
    assert_same(answers(model, data.frame, data.sex), expected)
    with pytest.raises(ValueError, match="lacks the columns 'debt'"):
        answers(model, X[["sex", "income", "savings"]], None)


def test_an_identifier_is_left_out_and_not_stored(subject, data):
    X = data.frame.assign(person=[f"person-{row}" for row in range(400)])
    with pytest.warns(FairnessWarning, match="'person'.*identifier"):
        model = fit_with_strings(subject, X, data.y, data.sex)
    without = fit_with_strings(subject, data.frame, data.y, data.sex)
    assert_same(answers(model, X, data.sex), answers(without, data.frame, data.sex))
    assert b"person-" not in pickle.dumps(model)


def test_numbers_as_text_are_refused(subject, data):
    age = ["?", *(str(20 + row % 40) for row in range(399))]
    with pytest.raises(ValueError, match=r"'age'.*numbers as text.*'\?'"):
        fit_with_strings(subject, data.frame.assign(age=age), data.y, data.sex)


@needs("no random split")
def test_whole_weights_are_repeated_rows(subject, data):
    weight = np.random.default_rng(1).integers(0, 4, 400)
    rows = np.repeat(np.arange(400), weight)
    weighted = subject.fit(data.X, data.y, data.sex, weight)
    repeated = subject.fit(data.X[rows], data.y[rows], data.sex[rows])
    assert_same(answers(weighted, data.X, data.sex), answers(repeated, data.X, data.sex), 1e-4)


def test_a_weight_of_zero_drops_the_row(subject, data):
    X, y, groups = data.X.copy(), data.y.copy(), data.sex.copy()
    X[:50], y[:50], groups[:50] = np.nan, 2, None
    weighted = subject.fit(X, y, groups, np.arange(400) >= 50)
    dropped = subject.fit(X[50:], y[50:], groups[50:])
    assert_same(answers(weighted, data.X, data.sex), answers(dropped, data.X, data.sex), 1e-4)


def test_fractional_weights_count(subject, data):
    weighted = subject.answers(data.X, data.y, data.sex, np.where(data.y, 1.7, 0.3))
    assert abs(weighted - subject.answers(data.X, data.y, data.sex)).mean() > 0.01


def test_bad_weights_are_refused(subject, data):
    for weight in (-np.ones(400), np.full(400, np.nan), np.zeros(400), np.ones(399)):
        with pytest.raises(ValueError, match="weight"):
            subject.fit(data.X, data.y, data.sex, weight)


@pytest.mark.parametrize("kind", ["collinear", "constant", "scaled", "separable", "wide"])
def test_awkward_columns_converge_or_warn(subject, data, kind):
    X, y, groups, settings, least = data.X, data.y, data.sex, {}, 0.67
    if kind == "collinear":
        X = np.column_stack([X, pd.get_dummies(data.job), X[:, 0]]).astype(float)
    elif kind == "constant":
        X = np.column_stack([X, np.full(400, 7.0), np.zeros(400)])
    elif kind == "scaled":
        X = X * [1e-6, 1e9, 1]
    elif kind == "separable":
        y = (X[:, 1] > 0).astype(int)
    else:
        X = np.column_stack([X, np.random.default_rng(1).standard_normal((400, 120)) / 10])
        X, y, groups, least = X[:100], y[:100], groups[:100], 0.63  # a constant scores 0.59
        if exemption(subject.name, "classes"):  # chance gives so few rows a gap of 0.17
            settings = {"max_difference": 0.25}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("always", ConvergenceWarning)
        model = subject.fit(X, y, groups, **settings)
    assert np.isfinite(answers(model, X, groups)).all()
    if hasattr(model, "predict") and not caught:
        assert ((decisions(model, X, groups) > 0.5) == y).mean() > least


@pytest.mark.parametrize("kind", ["float32", "fortran", "read-only", "mapped"])
def test_any_memory_layout_works_and_is_not_changed(subject, data, kind, tmp_path):
    original = data.X.astype(np.float32).astype(float)
    X = np.array(
        original, np.float32 if kind == "float32" else float, order="CF"[kind == "fortran"]
    )
    X.flags.writeable = kind != "read-only"
    if kind == "mapped":
        np.save(tmp_path / "X.npy", X)
        X = np.load(tmp_path / "X.npy", mmap_mode="r")
    result = subject.answers(X, data.y, data.sex)
    np.testing.assert_array_equal(X, original)
    assert_same(result, subject.answers(original, data.y, data.sex), 1e-3)

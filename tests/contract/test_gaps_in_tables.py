"""Missing numbers, unseen values and changed types, for every estimator."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from fairtrain import FairnessWarning
from tests.contract.subjects import answers, assert_same, exemption, fit_with_strings, people

needs = pytest.mark.needs


def test_missing_numbers_are_read_alike_from_every_container(subject, data):
    is_missing = np.random.default_rng(1).random(data.X.shape) < [0.2, 0, 0.05]
    X = np.where(is_missing, np.nan, data.X)
    forms = [
        np.ma.array(data.X + 99 * is_missing, mask=is_missing),
        pd.DataFrame(X).astype("Float64"),
    ]
    forms += [pl.DataFrame(X).fill_nan(None), np.where(is_missing, None, data.X)]
    forms += [] if exemption(subject.name, "sparse") else [sparse.csr_array(X)]
    expected = subject.answers(X, data.y, data.sex)
    assert np.isfinite(expected).all()
    for form in forms:
        assert_same(subject.answers(form, data.y, data.sex), expected, 1e-4)


@needs("labels")
def test_being_missing_can_carry_weight(subject):
    data = people(1500)
    is_missing = (data.y == 1) & (np.arange(1500) % 2 == 0)
    X = data.frame.assign(noise=np.where(is_missing, np.nan, np.sin(np.arange(1500))))
    model = subject.fit(X, data.y, data.sex)
    missing, known = (answers(model, X.assign(noise=x), data.sex)[:, -1] for x in (np.nan, 0.0))
    assert missing.mean() > known.mean() + (0.1 if subject.takes("lipschitz_bound") else 0.25)


@pytest.mark.parametrize("empty", [np.nan, None, "", [1.5, *[np.nan] * 399]])
def test_an_empty_column_is_ignored(subject, data, empty):
    model = subject.fit(data.frame.assign(empty=empty), data.y, data.sex)
    expected = subject.answers(data.frame, data.y, data.sex)
    assert_same(answers(model, data.frame.assign(empty="now filled"), data.sex), expected, 1e-4)


@needs("labels")
def test_a_number_first_missing_at_predict_is_typical_and_not_zero(subject, data):
    X = data.frame.assign(savings=50 + 10 * data.X[:, 1])
    model = subject.fit(X, data.y, data.sex)
    with pytest.warns(FairnessWarning, match="'savings' is missing in 400 of 400"):
        missing = answers(model, X.assign(savings=np.nan), data.sex)[:, -1].mean()
    low, high = (answers(model, X.assign(savings=x), data.sex)[:, -1].mean() for x in (45, 55))
    assert low < missing < high


@needs("labels")
@pytest.mark.parametrize("new", ["unseen", None])
@pytest.mark.parametrize("names", ["abc", "bac", "cba", "acb"])
def test_a_category_first_seen_at_predict_is_typical(subject, data, names, new):
    grade = np.digitize(data.X[:, 1], [-0.45, 0.45])
    X = data.frame.assign(savings=np.array(list(names))[grade])
    model = subject.fit(X, data.y, data.sex)
    with pytest.warns(FairnessWarning, match="400 of 400 rows, the column 'savings'"):
        found = answers(model, X.assign(savings=new), data.sex)[:, -1].mean()
    low, high = (answers(model, X.assign(savings=x), data.sex)[:, -1].mean() for x in names[::2])
    assert low + 0.03 < found < high - 0.03


def test_an_unseen_value_joins_the_rare_ones(subject, data):
    town = [f"hamlet {row}" if row % 4 == 0 else f"city {row % 12}" for row in range(400)]
    X = data.frame.assign(town=town)
    model = fit_with_strings(subject, X, data.y, data.sex)
    rare, unseen = (answers(model, X.assign(town=x), data.sex) for x in ("hamlet 0", "new"))
    assert_same(unseen, rare, 0)


def test_a_code_is_one_level_as_a_number_or_as_text(subject, data):
    text = np.array(["1", "2", "3+"], dtype=object)[pd.factorize(data.job)[0]]
    mixed = [x if x == "3+" else (x, int(x), float(x), f"{x}.0")[i % 4] for i, x in enumerate(text)]
    models = [
        fit_with_strings(subject, data.frame.assign(children=x), data.y, data.sex)
        for x in (text, mixed)
    ]
    expected = answers(models[0], data.frame.assign(children="2"), data.sex)
    for model in models:
        for two in ("2", 2, 2.0):
            assert_same(answers(model, data.frame.assign(children=two), data.sex), expected)


def test_dates_and_durations_are_refused_at_predict_as_in_fit(subject, data):
    model = subject.fit(data.frame, data.y, data.sex)
    days = pd.to_timedelta(np.arange(400), unit="D")
    for column in (days, days.astype(object), days.astype("category"), pd.Timestamp("2020") + days):
        with pytest.raises(ValueError, match=r"'debt'.*dates or durations"):
            answers(model, data.frame.assign(debt=column), data.sex)
    for X in (pl.from_pandas(data.frame.assign(debt=days)), data.X.astype("timedelta64[D]")):
        with pytest.raises(ValueError, match="dates or durations"):
            answers(model, X, data.sex)
        with pytest.raises(ValueError, match="dates or durations"):
            subject.fit(X, data.y, data.sex)

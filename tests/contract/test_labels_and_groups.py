"""The rules on labels and groups, for every estimator."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator

import fairtrain
from fairtrain import BoundNotMetError, FairnessWarning, baselines
from fairtrain.metrics import parity_difference
from tests.contract.subjects import (
    EXEMPTIONS,
    SUBJECTS,
    answers,
    assert_same,
    decisions,
    exemption,
    reported,
    selection_chances,
)

needs = pytest.mark.needs


def test_every_public_estimator_is_under_contract():
    exported = [getattr(module, x) for module in (fairtrain, baselines) for x in module.__all__]
    estimators = {x for x in exported if inspect.isclass(x) and issubclass(x, BaseEstimator)}
    assert estimators == {subject.kind for subject in SUBJECTS}
    exempt = {name for rows in EXEMPTIONS.values() for names, _ in rows for name in names}
    assert exempt <= {subject.name for subject in SUBJECTS}


@needs("labels", "classes")
@pytest.mark.parametrize(("no", "yes"), [("no", "yes"), (1, 2), ("denied", "approved")])
def test_any_two_labels_give_the_same_model(subject, data, no, yes):
    plain = subject.fit(data.X, data.y, data.sex)
    named = {"pos_label": yes} if subject.takes("pos_label") else {}
    model = subject.fit(data.X, np.where(data.y, yes, no), data.sex, **named)
    chances = answers(model, data.X, data.sex)[:, list(model.classes_).index(yes)]
    assert_same(chances, answers(plain, data.X, data.sex)[:, 1])
    expected = np.where(decisions(plain, data.X, data.sex), yes, no)
    np.testing.assert_array_equal(decisions(model, data.X, data.sex), expected)


@needs("criterion")
def test_a_one_sided_rate_or_a_ratio_asks_for_pos_label(subject, data):
    y = np.where(data.y, "approved", "denied")
    with pytest.raises(ValueError, match="pos_label"):
        subject.fit(data.X, y, data.sex, criterion="equal_opportunity")
    if subject.takes("min_ratio"):
        with pytest.raises(ValueError, match="pos_label"):
            subject.fit(data.X, y, data.sex, min_ratio=0.8)


@needs("labels", "classes")
def test_y_must_be_two_classes(subject, data):
    for y, message in [
        (np.arange(400) % 3, "3 classes"),
        (np.ones(400), "only one class"),
        (np.linspace(0, 1, 400), "probabilities"),
        ([None, *data.y[1:]], "missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            subject.fit(data.X, y, data.sex)


def test_a_misspelt_sensitive_column_lists_the_columns(subject, data):
    with pytest.raises(ValueError, match=r"'Sex'.*'income'.*'sex'"):
        subject.fit(data.frame.assign(sex=data.sex), data.y, None, sensitive_columns="Sex")


@needs("groups")
def test_groups_are_given_exactly_once(subject, data):
    X = data.frame.assign(sex=data.sex)
    with pytest.raises(ValueError, match=r"sensitive_features.*'income'.*'sex'"):
        subject.fit(X, data.y, None)
    with pytest.raises(ValueError, match="Both"):
        subject.fit(X, data.y, data.sex, sensitive_columns="sex")


@needs("groups")
def test_unusable_groups_are_refused_with_the_cause(subject, data):
    for groups, message in [
        (["Male"] * 400, "only one group, 'Male'"),
        (data.X[:, 0], "Bin"),
        (["male", " male", *data.sex[2:]], "' male', 'Male', 'male'"),
        (data.sex[1:], "399 rows"),
        ({"sex": data.sex}, "dict"),
        ("sex", "sensitive_columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            subject.fit(data.X, data.y, groups)
    with pytest.raises(ValueError, match=r"over 1,000 groups\. Bin"):
        subject.fit(np.tile(data.X, (3, 1)), np.tile(data.y, 3), np.arange(1200))


@needs("groups")
def test_missing_groups_are_counted_or_ignored(subject, data):
    forms = [
        form([missing] * 30 + list(data.sex[30:]))
        for missing in (None, np.nan, pd.NA)
        for form in (list, lambda x: np.array(x, object), pd.Series)
    ]
    forms += [pl.Series(forms[0]), np.array(forms[3]), np.r_[[np.nan] * 30, data.male[30:]]]
    for groups in forms:
        with pytest.raises(ValueError, match="30 of 400"):
            subject.fit(data.X, data.y, groups)
    models = [subject.fit(data.X, data.y, g, missing_groups="ignore") for g in forms[::5]]
    for model, groups in zip(models, forms[::5], strict=True):
        assert_same(answers(model, data.X, groups), answers(models[0], data.X, forms[0]))
        assert getattr(model, "groups_", ["Female", "Male"]) == ["Female", "Male"]


@needs("bound", "no random split", "classes")
def test_ignored_rows_are_out_of_the_bound(subject, data):
    groups = [None] * 100 + list(data.sex[100:])
    model = subject.fit(data.X, data.y, groups, missing_groups="ignore")
    selected = selection_chances(model, data.X[100:], data.sex[100:])
    male = data.male[100:]
    assert reported(model, "difference") == pytest.approx(
        abs(selected[male].mean() - selected[~male].mean())
    )


@needs("labels")
def test_a_reordered_index_of_y_is_refused(subject, data):
    with pytest.raises(ValueError, match="another order"):
        subject.fit(data.frame, pd.Series(data.y)[::-1], data.sex)


@needs("groups")
def test_a_reordered_index_of_the_groups_is_refused(subject, data):
    with pytest.raises(ValueError, match="another order"):
        subject.fit(data.frame, data.y, pd.Series(data.sex)[::-1])


@needs("groups")
def test_two_columns_are_their_joined_column(subject, data):
    # Joined by a comma, the two groups would both be "a,b,c".
    two = pd.DataFrame({"p": np.where(data.male, "a,b", "a"), "q": np.where(data.male, "c", "b,c")})
    assert_same(subject.answers(data.X, data.y, two), subject.answers(data.X, data.y, data.sex))
    two = pd.DataFrame({"sex": data.sex, "job": np.where(data.job == "pilot", "air", "land")})
    joined = (two.sex + "/" + two.job).to_numpy()
    assert_same(subject.answers(data.X, data.y, two), subject.answers(data.X, data.y, joined))


@needs("groups")
def test_the_type_of_the_groups_does_not_matter(subject, data):
    expected = subject.answers(data.X, data.y, data.sex)
    for groups in [
        data.male,
        data.male.astype(np.int8),
        pd.Categorical(data.sex, ["Other", "Male", "Female"]),
        pd.cut(data.male * 50.0 + 20, [0, 40, 100]),
        pl.Series(list(data.sex), dtype=pl.Categorical),
    ]:
        assert_same(subject.answers(data.X, data.y, groups), expected)


@needs("groups")
def test_the_names_of_the_groups_do_not_matter(subject, data):
    renamed = np.where(data.male, "<script>", "=1+1")  # and now in the other order
    expected = subject.answers(data.X, data.y, data.sex)
    assert_same(subject.answers(data.X, data.y, renamed), expected, 1e-4)


@needs("criterion")
def test_a_group_without_positives_is_left_out_with_a_warning(subject, data):
    groups = np.where((data.y == 0) & (np.arange(400) < 150), "Other", data.sex)
    with pytest.warns(FairnessWarning, match="undefined for 'Other'"):
        model = subject.fit(data.X, data.y, groups, criterion="equal_opportunity")
    assert exemption(subject.name, "bound") or np.isfinite(reported(model, "difference"))


@needs("criterion")
def test_a_gap_that_is_always_nan_meets_no_bound(subject, data):
    with pytest.raises(BoundNotMetError, match="undefined for 'Female'"):
        subject.fit(data.X, data.y * data.male, data.sex, criterion="equal_opportunity")


@needs("bound", "classes")
def test_selecting_nobody_is_a_difference_of_zero_and_no_ratio(subject, data):
    model = subject.fit(np.ones((400, 1)), np.arange(400) % 10 == 0, data.sex)
    selected = decisions(model, np.ones((400, 1)), data.sex)
    assert not selected.any()
    assert (
        reported(model, "difference")
        == 0
        == parity_difference(data.y, selected, sensitive_features=data.sex)
    )
    assert np.isnan(reported(model, "ratio"))


def test_an_unseen_group_is_an_error_only_where_the_group_decides(subject, data):
    settings = {"per_group_distance": True} if subject.takes("per_group_distance") else {}
    model = subject.fit(data.X, data.y, data.sex, **settings)
    if getattr(model, "needs_group_to_decide", False):
        with pytest.raises(ValueError, match="'Other' were not seen"):
            decisions(model, data.X, ["Other"] * 400)
        with pytest.raises(ValueError, match="group"):
            decisions(model, data.X, None)
    else:
        assert_same(answers(model, data.X, ["Other"] * 400), answers(model, data.X, None))

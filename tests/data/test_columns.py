"""Columns, groups, labels and weights, in the forms that users hold them."""

import decimal
import enum

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrain.data.columns import check_same_rows, factorize, take_rows
from fairtrain.data.groups import read_groups
from fairtrain.data.labels import read_labels
from fairtrain.data.reader import InputRules, read_sample, without_attribute
from fairtrain.data.sample import Sample
from fairtrain.data.splits import stratified_positions

seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)
CONTAINERS = [
    lambda values: np.array(values, dtype=object),
    pd.Series,
    pd.Categorical,
    lambda values: pd.Series(values).convert_dtypes(),
    lambda values: pd.Series(values).convert_dtypes(dtype_backend="pyarrow"),
    pl.Series,
]


@seeded
@given(
    st.sampled_from([["a", "b", "é"], [0, 3, 255], [-1, 1, 70_000], [True, False]]).flatmap(
        lambda pool: st.lists(st.sampled_from([*pool, None]), min_size=1, max_size=12)
    )
)
def test_every_container_factorizes_and_takes_rows_alike(values):
    for container in CONTAINERS:
        codes, levels = factorize(take_rows(container(values), np.arange(len(values))[::-1]))
        assert [None if code < 0 else levels[code] for code in codes] == values[::-1]
        assert len(levels) == len(set(values) - {None})


@seeded
@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from([1, 2, None])), min_size=1))
def test_intersections_are_the_combinations_that_occur(rows):
    (groups,) = read_groups(rows, missing_groups="ignore", min_groups=0)
    assert groups.labels == sorted({row for row in rows if None not in row})
    assert [[*groups.labels, None][code] for code in groups.codes] == [
        None if None in row else row for row in rows
    ]


@pytest.mark.parametrize("other", ["female", " Female ", "Female.", "\uff26emale"])
def test_one_group_in_two_spellings_is_refused(other):
    with pytest.raises(ValueError, match="several ways"):
        read_groups(["Male", "Female", other])


@pytest.mark.parametrize("missing", ["", " ", "nan", "<NA>", "N/A", "#N/A", "NULL"])
def test_a_missing_group_that_became_text_is_still_missing(missing):
    with pytest.raises(ValueError, match="1 of 3"):
        read_groups(["a", "b", missing])


def test_names_that_only_look_odd_are_groups():
    names = ["1.1", "1.2", "NA", "None"]
    assert read_groups(names)[0].labels == names


@pytest.mark.parametrize("form", [float, str, decimal.Decimal])
def test_fractions_are_not_groups_in_any_type(form):
    with pytest.raises(ValueError, match="Bin"):
        read_groups([form(i / 4) for i in range(50)])


def test_group_labels_are_builtins_in_their_natural_order():
    (bands,) = read_groups(pd.cut([50, 7, 200], [5, 10, 100, 1000]))
    assert bands.labels == ["(5, 10]", "(10, 100]", "(100, 1000]"]
    (members,) = read_groups(list(enum.StrEnum("Sex", "female male")))
    assert [(type(label), label) for label in members.labels] == [(str, "female"), (str, "male")]


@pytest.mark.parametrize("y", [[0, 1], [-1, 1], [False, True], [0.0, 1.0]])
@pytest.mark.parametrize("container", CONTAINERS)
def test_the_usual_labels_need_no_pos_label(y, container):
    _, pos_label, (positive,) = read_labels({"y": container(y)}, None, needs_pos_label=True)
    assert pos_label == 1
    assert positive.tolist() == [False, True]


def test_only_a_reordered_index_is_refused():
    X = pd.DataFrame({"a": [1, 2, 3]}, index=[7, 5, 9])
    check_same_rows(X=X, y=pd.Series([0, 1, 1]), weight=X.a)
    with pytest.raises(ValueError, match="another order"):
        check_same_rows(X=X, y=X.a.sort_index())


@pytest.mark.parametrize("name", ["sex", "Sex", " sex"])
def test_the_attribute_is_no_feature_under_any_spelling_of_its_name(name):
    X = pd.DataFrame({"age": [30, 40], name: ["f", "m"]})
    data = without_attribute(
        read_sample(InputRules(), None, X=X, sensitive_features=X[name].rename("sex")), InputRules()
    )
    assert list(data.feature_columns()) == ["age"]


def test_column_names_in_place_of_groups_point_to_sensitive_columns():
    X = pd.DataFrame({"age": [30, 40], "sex": ["f", "m"]})
    with pytest.raises(ValueError, match=r"sensitive_columns=\['sex'\]"):
        read_sample(InputRules(), None, X=X, sensitive_features=["sex"])


def test_a_split_takes_its_share_of_every_group_and_label():
    rng = np.random.default_rng(0)
    groups, positive = rng.choice(3, 500, p=[0.05, 0.15, 0.8]), rng.random(500) < 0.3
    chosen = stratified_positions(Sample(positive, None, read_groups(groups)), 0) < 0.3
    cells = 2 * groups + positive
    assert abs(np.bincount(cells, chosen) - 0.3 * np.bincount(cells)).max() <= 0.5

"""From a table as it was loaded to numbers and category codes."""

import decimal
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fairtrain import FairnessWarning
from fairtrain.data.design import Design
from fairtrain.data.features import encode_features, learn_features
from fairtrain.data.schema import encoded_names, new_schema
from fairtrain.data.tables import as_table

CSV = "age,owner,job\n31,True,nurse\n45,False,clerk\n28,True,\n52,False,nurse\n"
ENCODED = [[31, 1, 0, 1, 0], [45, 0, 1, 0, 0], [28, 1, 0, 0, 1], [52, 0, 0, 1, 0]]


def read_csv(text=CSV, **options):
    return pd.read_csv(io.StringIO(text), **options)


def learn(X):
    X = as_table(X)
    return learn_features(X, new_schema(X, [], []))


def matrix(features):
    return Design.of(features, intercept=False).toarray().tolist()


@pytest.mark.parametrize(
    "X",
    [
        read_csv(),
        read_csv(dtype_backend="numpy_nullable"),
        read_csv(dtype_backend="pyarrow"),
        read_csv(dtype={"job": "category"}),
        read_csv(keep_default_na=False),
        read_csv(CSV.replace(",nurse", ", nurse ", 1).replace(",\n", ", \n")),
        read_csv(converters={"age": decimal.Decimal}),
        read_csv(converters={"age": decimal.Decimal}).astype(
            {"age": pd.ArrowDtype(pa.decimal128(5, 1))}
        ),
        read_csv().to_numpy().tolist(),
        read_csv(dtype_backend="numpy_nullable").to_numpy(),
        pl.read_csv(CSV.encode()),
        pl.read_csv(CSV.encode(), schema_overrides={"job": pl.Categorical}),
        pa.Table.from_pandas(read_csv()),
    ],
)
def test_every_way_of_loading_gives_the_same_matrix(X):
    assert matrix(learn(X)) == ENCODED
    assert matrix(encode_features(as_table(X), learn(read_csv()).schema)) == ENCODED


def test_the_encoded_columns_are_named():
    names = encoded_names(learn(read_csv()).schema).tolist()
    assert names == ["age", "owner", "job=clerk", "job=nurse", "job=<missing>"]


@pytest.mark.parametrize(
    ("job", "indicators"),
    [("nurse", [0, 1, 0]), (" Nurse", [0, 1, 0]), ("pilot", [0.25, 0.5, 0.25]), (None, [0, 0, 1])],
)
@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_one_new_row(job, indicators, library):
    row = library([{"age": 40, "owner": True, "job": job}])
    assert matrix(encode_features(row, learn(read_csv()).schema)) == [[40, 1, *indicators]]


def test_binned_columns_are_categories():
    X = pd.DataFrame({"band": pd.cut([5, 15, 7], [0, 10, 20])})
    features = learn(X)
    assert (
        matrix(features) == matrix(encode_features(X, features.schema)) == [[1, 0], [0, 1], [1, 0]]
    )


@pytest.mark.parametrize(
    "odd", ["?", "#DIV/0!", "1,200", "1 200", "3,5", "$40", "12%", "(7)", "7-", "\u22127", " "]
)
@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_the_value_that_kept_numbers_as_text_is_named(odd, library):
    with pytest.raises(ValueError, match=r"'age'.*numbers as text") as caught:
        learn(library({"age": [*map(str, range(20, 40)), odd] * 3}))
    assert repr(odd) in str(caught.value)


@pytest.mark.parametrize(
    "codes",
    [
        pd.Categorical([*map(str, range(20))] * 5),
        [f"{code:05}" for code in range(20)] * 5,
        ["0", "1", "2", "3+"] * 10,
    ],
)
def test_codes_stay_categories(codes):
    assert learn(pd.DataFrame({"code": codes})).level_counts == [len(set(codes))]


@pytest.mark.parametrize("form", [lambda x: x, lambda x: x.date, lambda x: x.astype(str)])
def test_dates_are_refused(form):
    with pytest.raises(ValueError, match=r"'applied'.*dates"):
        learn(pd.DataFrame({"applied": form(pd.date_range("2020", periods=20).repeat(3))}))


def test_two_spellings_of_a_category_warn():
    with pytest.warns(FairnessWarning, match="'Nurse' and 'nurse'"):
        learn(pd.DataFrame({"job": ["nurse", "Nurse", "clerk"]}))


def test_a_column_that_changed_its_type_is_named():
    schema = learn(read_csv()).schema
    with pytest.raises(ValueError, match=r"'job'.*same type"):
        encode_features(read_csv().assign(job=1), schema)
    with pytest.raises(ValueError, match="'age' held numbers"):
        encode_features(read_csv().assign(age="?"), schema)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (read_csv(CSV.replace("45", "inf")), "infinity.*'age'"),
        (pd.DataFrame({"age": [np.nan] * 4}), "is empty"),
        (read_csv().to_dict("records"), "DataFrame"),
        (pl.read_csv(CSV.encode()).lazy(), "collect"),
        (read_csv()[["age", "age"]], "several columns named 'age'"),
        (read_csv().assign(tags=[["a"]] * 4), "'tags'"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        learn(X)


def test_a_missing_number_is_the_weighted_mean_with_an_indicator():
    X = pd.DataFrame({"age": [30, None, 60, 30], "debt": [1, 2, 3, 4]})
    features = learn_features(X, new_schema(X, [], []), np.array([1.0, 5, 2, 1]))
    assert encoded_names(features.schema).tolist() == ["age", "debt", "age=<missing>"]
    np.testing.assert_allclose(matrix(features)[:2], [[30, 1, 0], [45, 2, 1]])


def test_rows_that_tie_by_chance_are_not_taken_for_copies():
    """A state's own figure is near-continuous, but its people differ in their outcomes."""
    state = np.arange(2000) % 40
    X = pd.DataFrame({"state": [f"s{x}" for x in state], "wealth": np.sqrt(state)})
    outcomes = [np.random.default_rng(0).random(2000) < 0.5]
    assert learn_features(X, new_schema(X, [], []), None, outcomes).level_counts == [40]


def test_amounts_that_are_personal_are_not_quoted():
    with pytest.raises(ValueError, match=r"forms such as '\$9,999'") as caught:
        learn(pd.DataFrame({"pay": [f"${1234 + 7 * row:,}" for row in range(50)]}))
    assert "1,234" not in str(caught.value)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_array_is_not_copied(dtype):
    X = np.ones((5, 3), dtype)
    assert np.shares_memory(learn(X).numeric, X)

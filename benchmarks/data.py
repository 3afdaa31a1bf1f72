"""The inputs of the benchmarks."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import train_test_split

from fairtrain import datasets

REAL = {
    "Adult": (datasets.load_adult, "sex"),
    "COMPAS": (lambda: datasets.load_compas(subset="two_races"), "race"),
    "German": (datasets.load_german, "age_group"),
    "Law School": (datasets.fetch_law_school, "race"),
    "Dutch": (datasets.fetch_dutch_census, "sex"),
    "Taiwan": (datasets.load_credit_default, "age_group"),
}


@dataclass(frozen=True)
class Data:
    X: Any
    y: np.ndarray
    groups: Any

    def split(self, seed: int) -> tuple[Self, Self]:
        """70% for training and 30% for testing, stratified by group and label."""
        parts = train_test_split(
            self.X,
            self.y,
            self.groups,
            test_size=0.3,
            random_state=seed,
            stratify=2 * self.groups + self.y,
        )
        return type(self)(*parts[0::2]), type(self)(*parts[1::2])

    def stored_as(self, storage: str) -> Self:
        """The same rows as "dense", "float32", "sparse", "pandas" or "polars"."""
        X = self.X
        if storage == "polars":
            import polars

            X = polars.from_pandas(X)
        elif storage != "pandas":
            X = one_hot(X)
            if storage == "sparse":
                X = sparse.csr_array(X)
            elif storage == "float32":
                X = X.astype(np.float32, copy=False)
        return replace(self, X=X)

    def head(self, n_rows: int) -> Self:
        return type(self)(self.X[:n_rows], self.y[:n_rows], self.groups[:n_rows])

    def in_two_groups(self) -> Self:
        return replace(self, groups=(self.groups > np.median(self.groups)).astype(int))

    def with_group_column(self) -> Self:
        """The same rows, with the group as column 0 of X."""
        if not isinstance(self.X, pd.DataFrame):
            return replace(self, X=np.column_stack([self.groups, self.X]))
        X = self.X.copy()
        X.insert(0, "group", self.groups)
        return replace(self, X=X)

    def with_named_groups(self) -> Self:
        """The same rows, with the groups as a column of strings."""
        names = pd.Series([f"group {k:03}" for k in range(self.groups.max() + 1)], name="group")
        return replace(self, groups=names.take(self.groups).reset_index(drop=True))


def string_columns(X: Any) -> list[str]:
    """The columns of a pandas or polars frame that are not numbers. An array has none."""
    if not hasattr(X, "columns"):
        return []
    head = X.head(1) if isinstance(X, pd.DataFrame) else X.head(1).to_pandas()
    return head.select_dtypes(exclude="number").columns.tolist()


def one_hot(X: Any) -> Any:
    """A pandas frame as an array, with an indicator for each string; anything else as it is."""
    is_frame = isinstance(X, pd.DataFrame)
    return np.ascontiguousarray(pd.get_dummies(X), dtype=float) if is_frame else X


def real(name: str) -> Data:
    """A real data set as a DataFrame. Numbers are standardised, which the peers need."""
    load, column = REAL[name]
    bunch = load()
    numbers = bunch.data.select_dtypes("number")
    frame = bunch.data.assign(**((numbers - numbers.mean()) / numbers.std()))
    return Data(frame, bunch.target.to_numpy(), pd.factorize(bunch.sensitive_features[column])[0])


def synthetic(
    n_rows: int,
    n_columns: int,
    *,
    n_groups: int = 2,
    correlation: float = 0.0,
    dtype: type = np.float64,
    seed: int = 0,
) -> Data:
    """Normal features, with neighbours correlated; the group shifts the first few."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns), dtype=dtype)
    groups = rng.integers(n_groups, size=n_rows)
    steps = np.abs(np.arange(n_columns)[:, None] - np.arange(n_columns)) if correlation else None
    if steps is not None:
        mixing: np.ndarray = np.linalg.cholesky(correlation**steps).T.astype(dtype)
        for start in range(0, n_rows, 100_000):
            X[start : start + 100_000] = X[start : start + 100_000] @ mixing
    X[:, :2] += np.linspace(-0.5, 0.5, n_groups, dtype=dtype)[groups, None]
    weights = rng.standard_normal(n_columns)
    scores = X @ weights.astype(dtype)
    scores = 1.5 * scores / scores.std() + 0.5 * (X[:, 0] + X[:, 1])
    return Data(X, (scores + rng.logistic(size=n_rows) > 0.5).astype(np.int64), groups)


def synthetic_sparse(n_rows: int, n_columns: int, per_row: int = 20, seed: int = 0) -> Data:
    """Counts of words whose frequencies fall off as in text."""
    rng = np.random.default_rng(seed)
    words = (n_columns ** rng.random(n_rows * per_row)).astype(np.int32) - 1
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), per_row)
    X = sparse.csr_array((np.ones(len(words)), (rows, words)), shape=(n_rows, n_columns))
    scores, leaning = (X @ rng.standard_normal((n_columns, 2))).T
    scores, leaning = ((x - x.mean()) / x.std() for x in (scores, leaning))
    groups = (leaning + 0.7 * scores + rng.logistic(size=n_rows) > 0).astype(np.int64)
    return Data(X, (2 * scores + rng.logistic(size=n_rows) > 0.5).astype(np.int64), groups)


def synthetic_frame(n_rows: int, seed: int = 0) -> Data:
    """Five numeric columns and six columns of strings."""
    data, rng = synthetic(n_rows, 11, seed=seed), np.random.default_rng(seed)
    frame = pd.DataFrame(data.X[:, :5]).add_prefix("number_")
    for column, n_levels in zip(data.X[:, 5:].T, (3, 5, 8, 12, 20, 50), strict=True):
        levels = rng.permutation([f"level {k}" for k in range(n_levels)])
        cuts = np.linspace(-2.5, 2.5, n_levels - 1)
        frame[f"text_{n_levels}"] = pd.Series(levels).take(np.searchsorted(cuts, column)).array
    return replace(data, X=frame)

"""From the user's ``cv`` to the splits that every candidate shares."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ...data.sample import Sample
from ...data.splits import coarse_strata, stratified_positions
from ...utils.parameters import Seed, check_integer

if TYPE_CHECKING:
    from sklearn.model_selection import BaseCrossValidator

Split = tuple[np.ndarray, np.ndarray]
Folds: TypeAlias = "int | BaseCrossValidator | Iterable[Split] | None"


def make_splits(cv: Any, rows: Sample, n_given: int, random_state: Seed) -> tuple[list[Split], str]:
    """The splits as positions among ``rows``, and a description that holds no row."""
    if isinstance(cv, Integral | float | str) or cv is None:
        n_folds: Any = 5 if cv is None else cv
        check_integer("cv", n_folds, 2)
        with suppress(ValueError):  # a table that only the user's own pipeline can read
            rows = rows.with_originals()
        positions = stratified_positions(coarse_strata(rows), random_state)
        fold = (positions * n_folds).astype(int)
        splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]
        description = f"{n_folds} folds, stratified by group and label"
    elif hasattr(cv, "split") and not hasattr(cv, "test_fold"):
        splits, description = list(cv.split(rows.X, rows.y)), " ".join(repr(cv).split())
    else:
        given = cv.split() if hasattr(cv, "split") else cv
        splits = _given_splits(given, rows.kept, n_given)
        description = f"{len(splits)} given splits"
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise ValueError(
            f"cv ({description}) leaves no training or no test rows in a split of these "
            f"{len(rows)} rows. Use fewer folds."
        )
    for train, test in splits:
        if n_both := np.count_nonzero(np.isin(test, train)):
            raise ValueError(
                f"cv ({description}) has a split that tests on {n_both} of its own training rows, "
                "so the figures would not be held out. For those, use return_train_score=True."
            )
    return splits, description


def _given_splits(given: Any, kept: np.ndarray | None, n_given: int) -> list[Split]:
    """Given positions count the user's rows, among them those dropped for a weight of 0."""
    position = np.arange(n_given)
    if kept is not None:
        position = np.full(n_given, -1)
        position[kept] = np.arange(len(kept))
    try:
        pairs = [(position[train], position[test]) for train, test in given]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            "cv must be a number, a splitter, or a list such as [(train, test)] of positions "
            f"among the {n_given} rows, not index labels: {error}."
        ) from error
    return [(train[train >= 0], test[test >= 0]) for train, test in pairs]


def distinct_share(splits: Sequence[Split], n_samples: int) -> float:
    """Distinct test rows over all test rows: 1 for folds, less when splits test a row again."""
    times_tested = np.bincount(np.concatenate([test for _, test in splits]), minlength=n_samples)
    return float(np.count_nonzero(times_tested) / times_tested.sum())

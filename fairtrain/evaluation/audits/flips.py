"""The second check: how a model's decisions change when only the attribute does."""

from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator

from ...data.attribute import comparable, find_attribute
from ...data.columns import Columns, Label, column_names, is_frame, take_rows
from ...data.labels import resolve_label
from ...data.reader import InputRules, read_sample
from ...data.tables import GroupData, Matrix, Table, as_table, columns_at
from ...foreign.calls import decide, last_step, positive_probability
from ...foreign.reading import needs_group
from ...foreign.structure import named_groups, setting
from ...stored import public
from ..pages.plots import draw_bars
from ..pages.report import Report, Section, settings_section
from ..records import group_name, provenance, storable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each group costs one prediction of all rows, and the table has a row for each pair.
_MOST_GROUPS = 100


class Flips(Report):
    """The result of ``flip_test``.

    Examples
    --------
    A model that accepts group 1 and nobody else:

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X = [[0, 5], [0, 6], [1, 5], [1, 6]]
    >>> flips = flip_test(DecisionTreeClassifier().fit(X, [0, 0, 1, 1]), X, sensitive_columns=0)
    >>> flips.table[["to_positive", "to_negative"]].to_numpy().tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """

    _title = "Changing only the attribute"

    def __init__(self, columns: dict[str, Any], settings: dict[str, Any]) -> None:
        self._columns, self.settings = columns, settings

    @property
    def table(self) -> pd.DataFrame:
        """By a person's own ``group`` and the group they are ``treated_as``.

        ``changed`` is the share whose decision changes: ``to_positive`` plus ``to_negative``.
        ``probability_change`` is the mean change in the probability of ``pos_label``.
        """
        return pd.DataFrame(self._columns).set_index(["group", "treated_as"])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the share of decisions that change for each pair of groups; return the axes."""
        changed = self.table["changed"].sort_values(ascending=False, kind="stable")
        changed.index = [f"{own} as {other}" for own, other in changed.index]
        return draw_bars(ax, changed, "Share of decisions that change")

    def _sections(self) -> list[Section]:
        summary = (
            f"Changing only {self.settings['attribute']} changes up to "
            f"{self.table['changed'].max():.1%} of a group's decisions; positive means "
            f"{self.settings['pos_label']!r}. This is the attribute's direct effect, and says "
            "nothing of its effect through proxies."
        )
        return [
            Section("Decisions that change", [summary, self.plot, self.table]),
            settings_section(self.settings),
        ]


@public("fairtrain")
def flip_test(
    model: BaseEstimator,
    X: Table,
    *,
    sensitive_features: GroupData | None = None,
    sensitive_columns: Columns = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Label = None,
    missing_groups: str = "raise",
) -> Flips:
    """Put every person into each other group, keep all else, and count the changed decisions.

    Parameters
    ----------
    model : fitted classifier or Pipeline
        It takes the attribute as columns of ``X``, or as ``sensitive_features`` at ``predict``.
        For a randomised model, the shares are the least that any coupling of its draws allows.
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns), optional
        Each row's group. Columns of ``X`` that have its name or restate it change with it.
    sensitive_columns : str, int or list, optional
        Or the columns of ``X`` that hold the attribute; by default those that the model names.
        Several columns change together, to each combination that occurs, so the dummies of one
        attribute stay valid.
    sample_weight, pos_label, missing_groups
        The shared input rules; see the guide.

    Returns
    -------
    Flips

    See Also
    --------
    find_proxies : What acts for the attribute when it is left out.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X = [[0, 5], [0, 6], [1, 5], [1, 6]]
    >>> model = DecisionTreeClassifier().fit(X, [0, 0, 1, 1])
    >>> flip_test(model, X, sensitive_columns=0).table["changed"].tolist()
    [1.0, 1.0]
    """
    X = as_table(X)
    named = setting(model, "sensitive_columns")
    if sensitive_features is None and sensitive_columns is None:
        named_groups(model, X)  # refuses names that belong to a later Pipeline step's input
        sensitive_columns = named
    rules = InputRules(sensitive_columns, missing_groups=missing_groups)
    sample = read_sample(rules, sample_weight, X=X, sensitive_features=sensitive_features)
    X, groups, weight, (partition,) = sample.X, sample.groups, sample.weight, sample.partitions
    own = find_attribute(X, [partition], groups, sensitive_columns).positions
    if not own and named is not None:
        raise ValueError(
            f"This model reads the group from X, by its sensitive_columns={named!r}, so changing "
            "sensitive_features could change nothing. Leave it out to change those columns."
        )
    if not own and not needs_group(model):
        raise ValueError(
            "The attribute is neither a column of X nor an argument of this model's predict, so "
            "changing it could change nothing. If X holds it, name it in sensitive_columns; "
            "otherwise use find_proxies."
        )
    if partition.n_groups > _MOST_GROUPS:
        raise ValueError(f"flip_test takes at most {_MOST_GROUPS} groups; merge or bin them.")
    classes = np.asarray(getattr(model, "classes_", [0, 1])).tolist()
    if len(classes) != 2:
        raise ValueError(f"Only binary classification is supported; found {len(classes)} classes.")
    pos_label = setting(model, "pos_label") if pos_label is None else pos_label
    pos_label = resolve_label("pos_label", pos_label, classes)

    def mean_by_group(values: np.ndarray) -> np.ndarray:
        return partition.totals(sample.weighted(values)) / partition.totals(weight)

    # A copy of the attribute may have gaps, so a group's values come from its fullest row.
    n_gaps = np.isnan(comparable(columns_at(X, own))).sum(axis=1) if own else 0
    before, means = _respond(model, X, groups, classes, pos_label), []
    for group in range(partition.n_groups):
        fullest = np.where(partition.codes == group, n_gaps, len(own) + 1).argmin()
        donors = np.full(X.shape[0], fullest)
        moved = take_rows(groups, donors)
        if isinstance(groups, pd.DataFrame | pd.Series):  # a model may align them with X
            moved = moved.set_axis(groups.index)
        others, change = np.flatnonzero(partition.codes != group), np.zeros_like(before)
        flipped = take_rows(with_columns_of(X, own, donors), others), take_rows(moved, others)
        change[:, others] = _respond(model, *flipped, classes, pos_label) - before[:, others]
        decision, probability = change
        changes = [abs(decision), decision.clip(min=0), (-decision).clip(min=0), probability]
        means.append([mean_by_group(change) for change in changes])
    source, target = np.nonzero(~np.eye(partition.n_groups, dtype=bool))
    names = [group_name(storable(label)) for label in partition.labels]
    measures = ("changed", "to_positive", "to_negative", "probability_change")
    columns = {
        "group": [names[position] for position in source],
        "treated_as": [names[position] for position in target],
        "count": partition.totals(weight)[source],
        **dict(zip(measures, np.array(means)[target, :, source].T, strict=True)),
    }
    settings = {"attribute": partition.name, "rows": X.shape[0], "pos_label": storable(pos_label)}
    return Flips(columns, settings | provenance([model]))


def _respond(
    model: BaseEstimator, X: Table, groups: GroupData | None, classes: list[Any], pos_label: Label
) -> np.ndarray:
    """Each row's decision, and its probability (NaN if the model has none), as two rows."""
    step, X = last_step(model, X, groups)
    asked = step, X, groups, classes, pos_label
    return np.stack([decide(*asked), positive_probability(*asked)])


def with_columns_of(X: Matrix, positions: list[int], donors: np.ndarray) -> Matrix:
    """A copy of X whose columns at ``positions`` come from the rows ``donors``, in their types."""
    if not positions:
        return X
    if isinstance(X, pd.DataFrame):
        X = X.copy(deep=False)
        for position in positions:
            X.isetitem(position, X.iloc[:, position].take(donors).set_axis(X.index))
        return X
    if is_frame(X):
        frame, names = nw.from_native(X, eager_only=True), column_names(X)
        return frame.with_columns(frame[names[p]][donors] for p in positions).to_native()
    if sparse.issparse(X):
        X, flipped = X.tocsr(), np.isin(np.arange(X.shape[1]), positions)
        keep, swap = (sparse.diags_array(mask.astype(X.dtype)) for mask in (~flipped, flipped))
        return X @ keep + (X @ swap)[donors]
    X = X.copy()
    X[:, positions] = X[:, positions][donors]
    return X

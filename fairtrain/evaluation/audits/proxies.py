"""The first check on "we left the attribute out": the features that stand in for it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from ...data.attribute import find_attribute
from ...data.columns import Columns
from ...data.features import Features
from ...data.reader import InputRules, read_sample
from ...data.schema import column_name, numeric_positions
from ...data.splits import stratified_positions
from ...data.tables import GroupData, Table, as_table
from ...metrics.calibration import score_bins
from ...metrics.recoverability import PROBED_ROWS, probe_groups, with_copies_found
from ...parity.criteria import quotient
from ...stored import public
from ...utils.notices import listing
from ...utils.parameters import Seed, check_integer
from ..pages.plots import draw_bars
from ..pages.report import Report, Section, settings_section
from ..records import provenance, storable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BINS = 32  # enough to show a relation of any usual shape
_ROWS_IN_A_BIN = 50  # so that a bin's shares are more than noise
_ROWS_SHOWN = 100  # in the page; the table has all


class Proxies(Report):
    """The result of ``find_proxies``.

    Examples
    --------
    >>> from fairtrain.datasets import load_adult
    >>> adult = load_adult()
    >>> X, sex = adult.data[["age", "relationship"]], adult.sensitive_features["sex"]
    >>> proxies = find_proxies(X[:1000], sensitive_features=sex[:1000])
    >>> proxies.table.index[proxies.table["auc"] > 0.8].tolist()
    ['relationship']
    """

    _title = "Proxies for the group"

    def __init__(
        self, auc: dict[Any, float], restated: list[Any], together: dict[str, Any], settings: dict
    ) -> None:
        self._auc, self._restated, self._together, self.settings = auc, restated, together, settings

    def _migrate(self, version: int) -> None:
        if version < 2:
            self._restated = []

    @property
    def table(self) -> pd.DataFrame:
        """By feature, strongest first: the held-out ``auc`` of telling the group from it alone.

        A column that only restates the groups is marked in ``restates_group``, and comes first.
        """
        index = pd.Index(list(self._auc), name="feature", tupleize_cols=False)
        marks = [name in self._restated for name in self._auc]
        table = pd.DataFrame({"auc": list(self._auc.values()), "restates_group": marks}, index)
        return table.sort_values(["restates_group", "auc"], ascending=False, kind="stable")

    @property
    def together(self) -> pd.DataFrame:
        """How well all features together recover the group, as from ``group_recoverability``."""
        return pd.DataFrame(self._together).rename_axis("probe")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the strongest proxies, and return the axes."""
        label = "Held-out AUC for the group (0.5 is chance); dashed: all features together"
        auc = self.table["auc"].rename({name: f"{name} (the group)" for name in self._restated})
        ax = draw_bars(ax, auc, label, start=0.5)
        ink = ax.xaxis.label.get_color()
        ax.axvline(self.together["auc"].max(), color=ink, linestyle="--", linewidth=1)
        ax.set_xlim(right=1.01)
        return ax

    def _sections(self) -> list[Section]:
        summary = (
            f"Together the features predict {self.settings['attribute']} with a held-out AUC of "
            f"{self.together['auc'].max():.3f}, where 0.5 is chance and 1 is certainty. A high "
            "figure shows that a model can act on the group without being given it; a low one "
            "shows only that these probes did not find it."
        )
        restating = (
            f"The columns {listing(self._restated)} only restate the group. fairtrain's learners "
            "leave them out; any other model would use them."
        )
        notes = [restating] * bool(self._restated) + [summary]
        is_cut = len(self._auc) > _ROWS_SHOWN
        cut = [f"The strongest {_ROWS_SHOWN} of {len(self._auc):,}."] if is_cut else []
        return [
            Section("All features together", [*notes, self.together]),
            Section("Each feature alone", [self.plot, *cut, self.table.head(_ROWS_SHOWN)]),
            settings_section(self.settings),
        ]


@public("fairtrain")
def find_proxies(
    X: Table,
    *,
    sensitive_features: GroupData | None = None,
    sensitive_columns: Columns = None,
    sample_weight: ArrayLike | None = None,
    cv: int = 3,
    missing_groups: str = "raise",
    random_state: Seed = 0,
) -> Proxies:
    """Which features give the group away, each alone and all together.

    A feature alone is judged by the groups' shares in each of its categories or quantile bins,
    so that a relation need not be monotone. Being missing counts as a category.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        The features. The attribute's own column is left out; one that restates it is marked.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns), optional
        Each row's group. Several columns mean their intersections.
    sensitive_columns : str, int or list, optional
        Or the columns of ``X`` that hold the groups.
    cv : int, default=3
        The number of stratified folds.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the probes.
    sample_weight, missing_groups
        The shared input rules; see the guide.

    Returns
    -------
    Proxies
        ``table`` has each feature's held-out AUC, for each group against the rest and averaged;
        ``together`` has that of a linear and a tree model on all features.

    See Also
    --------
    flip_test : The attribute's direct effect on a model.

    Examples
    --------
    >>> from fairtrain.datasets import make_disparate_impact
    >>> data = make_disparate_impact(600, random_state=0)
    >>> find_proxies(data.data, sensitive_features=data.sensitive_features).table.index[0]
    'x2'
    """
    check_integer("cv", cv, 2)
    rules = InputRules(sensitive_columns, missing_groups=missing_groups)
    sample = read_sample(rules, sample_weight, X=as_table(X), sensitive_features=sensitive_features)
    attribute = find_attribute(sample.X, sample.partitions, sample.groups, sensitive_columns)
    if len(attribute.named) == sample.schema["width"]:
        raise ValueError("X has no columns besides the sensitive ones.")
    sample = replace(sample, schema={**sample.schema, "left_out": attribute.named})
    sample = with_copies_found(sample, cv)
    together = probe_groups(sample, cv, PROBED_ROWS, random_state)
    (partition,), weight = sample.partitions, sample.weight
    folds = (stratified_positions(sample, random_state) * cv).astype(np.intp)
    shape = (cv, partition.n_groups + 1)
    cells, size = np.ravel_multi_index((folds, partition.codes), shape), shape[0] * shape[1]
    totals, auc = np.bincount(cells, weight, size), {}
    for name, rows, levels in _levels(sample.features(keep_nan=True)):
        length = (int(levels.max(initial=0)) + 1) * size
        mass = None if weight is None else weight[rows]
        counts = np.bincount(levels * size + cells[rows], mass, length).reshape(-1, size)
        # The rows that a sparse column does not store are one more level.
        counts = np.vstack([counts, np.maximum(totals - counts.sum(axis=0), 0)])
        auc[storable(name)] = _held_out_auc(counts.reshape(-1, *shape)[..., :-1])
    settings = {"attribute": partition.name, "rows": len(sample), "cv": cv}
    settings |= {"random_state": storable(random_state), **provenance()}
    restated = [storable(column_name(sample.schema, position)) for position in attribute.restated]
    return Proxies(auc, restated, together.to_dict(), settings)


def _levels(features: Features) -> Iterator[tuple[Any, Any, np.ndarray]]:
    """For each feature: its name, the rows that it stores, and their levels counted from 0."""
    schema, numeric = features.schema, features.numeric
    n_bins = int(np.clip(len(features) // _ROWS_IN_A_BIN, 4, _MOST_BINS))
    numeric = numeric.tocsc() if sparse.issparse(numeric) else numeric
    for index, position in enumerate(numeric_positions(schema)):
        rows: Any = slice(None)
        if sparse.issparse(numeric):
            stored = slice(*numeric.indptr[index : index + 2])
            rows, values = numeric.indices[stored], numeric.data[stored]
        else:
            values = numeric[:, index]
        levels, known = np.zeros(len(values), dtype=np.intp), ~np.isnan(values)
        if known.any():
            levels[known] = 1 + score_bins(values[known], None, n_bins, "quantile")
            # A value that most rows share at the top would otherwise swallow the rest of its bin.
            levels += values == values[known].max()
        yield column_name(schema, position), rows, levels
    for position, codes in zip(schema["categories"], features.codes, strict=True):
        yield column_name(schema, position), slice(None), codes.astype(np.intp) + 1


def _held_out_auc(counts: np.ndarray) -> float:
    """From counts by (level, fold, group): rank the levels on the other folds, score on this."""
    seen = counts.sum(axis=1, keepdims=True) - counts
    prior = seen.sum(axis=0) / seen.sum(axis=(0, 2))[:, None]
    # One row's worth of the prior keeps a level of a few rows from ranking first by chance.
    unit = counts[counts > 1e-9 * counts.max()].min()
    shares = (seen + unit * prior) / (seen.sum(axis=2, keepdims=True) + unit)
    order = np.argsort(shares, axis=0)
    members = np.take_along_axis(counts, order, axis=0)
    others = np.take_along_axis(counts.sum(axis=2, keepdims=True) - counts, order, axis=0)
    wins = (members * (others.cumsum(axis=0) - others / 2)).sum(axis=(0, 1))
    return float(np.nanmean(quotient(wins, (members.sum(axis=0) * others.sum(axis=0)).sum(axis=0))))

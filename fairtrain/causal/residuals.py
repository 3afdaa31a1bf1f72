"""The estimator: residuals and counterfactuals in a causal model with additive noise."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from ..base.learner import NEEDS_GROUPS, Learner, all_or_nothing, fit_transform_given_groups
from ..data.attribute import find_attribute
from ..data.columns import (
    Column,
    Columns,
    as_builtin,
    as_column,
    column_names,
    factorize,
    is_frame,
    spelling,
)
from ..data.features import Features, completed, encode_with_nan, refuse_missing
from ..data.reader import InputRules
from ..data.sample import Sample
from ..data.schema import encoded_names, indicated
from ..data.tables import GroupData, Matrix, Table, as_table, columns_at
from ..utils.notices import listing
from ..utils.parameters import check_flags
from .equations import Cell, Groups, Variables, as_matrix, fit_equations
from .graph import graph_names, read_graph


@dataclass(repr=False, eq=False)
class CounterfactualResiduals(TransformerMixin, Learner):
    """Replace each descendant of the group by the part that its parents do not explain.

    In the additive-noise model of Kusner, Loftus, Russell and Silva (2017), each descendant is
    ``f(parents) + noise``, and the noise would be the same had the person been of another group.
    If the graph is right, any model trained on the output is counterfactually fair. No data can
    confirm the graph. ``transform`` needs each row's group.

    Parameters
    ----------
    parents : dict, default=None
        For each numeric column that the group affects, directly or not, the list of its parents:
        sensitive columns and other columns of ``X``. Columns that are not keys are taken to be
        unaffected, and are kept. Columns of an array go by position, and unnamed
        ``sensitive_features`` are "group" (or "group_0", "group_1", ...). By default every
        column has the sensitive columns as its only parents.
    estimator : regressor, default=None
        Cloned to fit each ``f``, with categories and groups one-hot encoded. By default, linear
        least squares.
    sensitive_columns : str, int or list, default=None
        The columns of ``X`` that hold the groups, in place of ``sensitive_features``. They are
        never in the output.
    intersectional : bool, default=True
        Whether several sensitive parents have an effect for each combination, or effects that
        add up, as in the paper.
    missing_groups : {"raise", "ignore"}, default="raise"
        With "ignore", rows without a group get an offset of their own.

    Attributes
    ----------
    descendants_ : list
        The columns that are replaced, each after its parents.
    groups_ : list
        The groups seen in training.

    See Also
    --------
    LearnedFairRepresentation : Hides the group without a causal graph.

    References
    ----------
    Kusner, Loftus, Russell and Silva, "Counterfactual fairness", 2017.

    Examples
    --------
    >>> X, group = [[1.0], [3.0], [11.0], [13.0]], ["a", "a", "b", "b"]
    >>> CounterfactualResiduals().fit_transform(X, sensitive_features=group).ravel()
    array([-1.,  1., -1.,  1.])
    """

    __metadata_request__fit: ClassVar = NEEDS_GROUPS
    __metadata_request__transform: ClassVar = NEEDS_GROUPS

    parents: Mapping[Any, Any] | None = None
    _: KW_ONLY
    estimator: BaseEstimator | None = None
    sensitive_columns: Columns = None
    intersectional: bool = True
    missing_groups: str = "raise"

    @property
    def needs_group_to_decide(self) -> bool:
        """Always true: a residual is taken from the group's expected value."""
        return True

    @property
    def _rules(self) -> InputRules:
        # A counterfactual needs each row's whole group, however its parts enter the equations.
        return InputRules(self.sensitive_columns, missing_groups=self.missing_groups)

    fit_transform = fit_transform_given_groups

    @all_or_nothing
    def fit(
        self,
        X: Table,
        y: Column | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: GroupData | None = None,
    ) -> Self:
        """Regress each descendant on its parents. ``X`` is dense, and ``y`` is ignored."""
        check_flags(intersectional=self.intersectional)
        if _dense_table(X).shape[0] == 1:
            raise ValueError("Found 1 sample; rows of at least two groups are needed.")
        sample = self._read(X, sample_weight, sensitive_features=sensitive_features)
        (groups,), features = sample.partitions, sample.features()
        self._remember(sample, features.schema)
        names = graph_names(self._schema)
        self._group_names = [names[p] for p in self._schema["sensitive"]] or list(groups.columns)
        self.groups_ = groups.labels
        self._restated = _attribute_values(sample, self._group_names)
        rows = self._variables(features, groups.codes, _known(features))
        equations = read_graph(self.parents, self._schema, self._group_names)
        self._equations = fit_equations(
            equations, rows, sample.weight, self.estimator, intersectional=self.intersectional
        )
        self.descendants_ = [names[equation["column"]] for equation in self._equations]
        return self

    def _migrate(self, version: int) -> None:
        super()._migrate(version)
        if version < 2:
            self._restated = {}

    def _variables(self, features: Features, codes: np.ndarray, known: np.ndarray) -> Variables:
        return Variables(features, Groups.of(self._group_names, self.groups_, codes), known)

    def _new_rows(self, X: Table, sensitive_features: GroupData) -> Variables:
        given = encode_with_nan(self._feature_columns(_dense_table(X)), self._schema)
        refuse_missing(features := completed(given))
        features = replace(features, numeric=np.asarray(features.numeric, dtype=float))
        codes = self._group_codes(X, sensitive_features, self.groups_)
        return self._variables(features, codes, given.numeric == given.numeric)

    def transform(self, X: Table, *, sensitive_features: GroupData | None = None) -> Any:
        """The features with each descendant replaced by its residual.

        ``sensitive_features`` is each row's group, unless ``sensitive_columns`` names it in ``X``.

        Returns
        -------
        ndarray of shape (n_samples, n_features_out)
            The numeric columns in their order, then an indicator for each level of the others.
            With over 1,000 indicators it is a sparse array.
        """
        actual = self._new_rows(X, sensitive_features)
        residuals = actual.copy(actual.groups)
        for equation in self._equations:
            residual = residuals.descendant(equation)
            residual -= actual.expected(equation)
            residual *= actual.is_known(equation)  # less the group's mean, a stand-in would tell it
        return as_matrix(residuals.features)

    def counterfactual(
        self, X: Table, group: Any, *, sensitive_features: GroupData | None = None
    ) -> Any:
        """Each row as it would have been in another group, with its own noise.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_features)
        group : label, tuple or dict
            The group for every row. With several sensitive columns, a tuple with a value for
            each, or a dict that sets some of them, such as ``{"sex": "Female"}``.
        sensitive_features : array-like, optional
            Each row's actual group, unless ``sensitive_columns`` names it in ``X``.

        Returns
        -------
        array or DataFrame
            A copy of ``X``, for any model that takes ``X``. The descendants are changed, and so
            are the sensitive columns if ``X`` has them. Rows already in the group are unchanged.
        """
        actual = self._new_rows(X, sensitive_features)
        setting = _read_setting(group, actual.groups)
        changed, columns = actual.copy(actual.groups.moved(setting)), {}
        for equation in self._equations:
            values, known = changed.descendant(equation), actual.is_known(equation)
            values += known * (changed.expected(equation) - actual.expected(equation))
            columns[equation["column"]] = np.where(known, values, np.nan)
        for position, by_cell in self._restated.items():
            values = np.array([by_cell.get(cell) for cell in changed.groups.cells], dtype=object)
            columns[position] = np.array(values[changed.groups.codes].tolist())
        # As in fit, the column "sex" of X is the sensitive feature that was passed as "Sex".
        by_name = {spelling(self._group_names[index]): x for index, x in setting.items()}
        names = graph_names(self._schema)
        for position in self._schema["left_out"]:
            if (name := spelling(names[position])) in by_name:
                columns[position] = by_name[name]
        return _with_columns(as_table(X), columns, self._schema["names"])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns of ``transform``; a residual keeps its column's name."""
        self._check_fitted()
        if input_features is None:
            return encoded_names(self._schema)
        checked = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return encoded_names({**self._schema, "names": list(checked)})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags


def _known(features: Features) -> np.ndarray:
    n_columns = len(features.schema["typical"])
    known = np.ones((len(features), n_columns), dtype=bool, order="F")
    known[:, indicated(features.schema)] = features.numeric[:, n_columns:] == 0
    return known


def _attribute_values(sample: Sample, names: list[Any]) -> dict[int, dict[Cell, Any]]:
    """For each column that restates the groups, its value in each: a counterfactual changes it."""
    (groups,), found = sample.partitions, {}
    cells = Groups.of(names, groups.labels, groups.codes).cells[:-1]
    named = sample.schema["sensitive"] or None
    for position in find_attribute(sample.X, [groups], sample.groups, named).restated:
        codes, values = factorize(as_column(columns_at(sample.X, [position]), "X"))
        last = np.full(len(cells) + 1, -1)
        last[groups.codes[codes >= 0]] = codes[codes >= 0]
        values = [*map(as_builtin, values), None]
        found[position] = {cell: values[code] for cell, code in zip(cells, last, strict=False)}
    return found


def _dense_table(X: Table) -> Matrix:
    if sparse.issparse(X):
        raise ValueError("Residuals are dense, so sparse X is not supported. Pass X.toarray().")
    return as_table(X)


def _read_setting(group: Any, groups: Groups) -> dict[int, Any]:
    """The values that ``counterfactual`` is to set, by position among the sensitive columns."""
    names = groups.names
    if not isinstance(group, Mapping):
        values = group if isinstance(group, tuple | list) else [group]
        group = dict(zip(names, values, strict=True)) if len(values) == len(names) else {}
    if not group or not set(group) <= set(names):
        raise ValueError(
            f"group must have a value for each of {listing(names)}, or be a dict that sets "
            "some of them."
        )
    setting = {names.index(name): value for name, value in group.items()}
    for index, value in setting.items():
        known = list(dict.fromkeys(cell[index] for cell in groups.cells[:-1]))
        if as_builtin(value) not in known:
            raise ValueError(
                f"{names[index]!r} was never {value!r} in training; it was {listing(known)}."
            )
    return setting


def _with_columns(X: Matrix, columns: dict[int, Any], names: list[Any] | None) -> Matrix:
    """A copy of X with new values, arrays or constants, at these training positions."""
    if not is_frame(X):
        result = X.astype(object if X.dtype == object else float)
        for position, values in columns.items():
            result[:, position] = values
        return result
    present = column_names(X)
    named = {(names or present)[position]: values for position, values in columns.items()}
    named = {name: named[name] for name in present if name in named}
    if isinstance(X, pd.DataFrame):
        result = X.copy()
        for name, values in named.items():
            dtype = float if np.ndim(values) and values.dtype.kind == "f" else X[name].dtype
            if isinstance(dtype, pd.CategoricalDtype):
                new = pd.Index(np.ravel(values)).dropna().difference(dtype.categories)
                dtype = pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered)
            result[name] = pd.Series(values, index=X.index, dtype=dtype)
        return result
    frame = nw.from_native(X, eager_only=True)
    return frame.with_columns(
        nw.new_series(name, values, backend=frame.implementation)
        if np.ndim(values)
        else nw.lit(values).cast(frame.schema[name]).alias(name)
        for name, values in named.items()
    ).to_native()

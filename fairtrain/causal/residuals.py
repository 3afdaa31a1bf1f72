"""Residuals and counterfactuals in a causal model with additive noise."""

import copy
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import clone
from sklearn.base import TransformerMixin
from sklearn.utils.validation import has_fit_parameter

from ..core.columns import as_builtin, column_names, is_frame
from ..core.design import Design, linear_scores
from ..core.estimator import Learner, all_or_nothing
from ..core.features import (
    Features,
    as_table,
    encoded_names,
    learn_features,
    numeric_positions,
)
from ..core.notices import listing
from ..core.parameters import check_flags
from ..core.stored import public
from ..core.training import read_training_set
from .graph import Equation, read_graph

# With more indicators than this, the output is sparse.
_MOST_DENSE_LEVELS = 1000


@public("fairtrain")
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
    """

    __metadata_request__fit: ClassVar = {"sensitive_features": True}
    __metadata_request__transform: ClassVar = {"sensitive_features": True}

    def __init__(
        self,
        parents: Mapping[Any, Any] | None = None,
        *,
        estimator: Any = None,
        sensitive_columns: Any = None,
        intersectional: bool = True,
        missing_groups: str = "raise",
    ) -> None:
        self.parents = parents
        self.estimator = estimator
        self.sensitive_columns = sensitive_columns
        self.intersectional = intersectional
        self.missing_groups = missing_groups

    @property
    def needs_group_to_decide(self) -> bool:
        """Always true: a residual is taken from the group's expected value."""
        return True

    @all_or_nothing
    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> Self:
        """Regress each descendant on its parents.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts as the row twice.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            Each row's group, unless ``sensitive_columns`` names it in ``X``.

        Returns
        -------
        self
        """
        check_flags(intersectional=self.intersectional)
        if _dense_table(X).shape[0] == 1:
            raise ValueError("Found 1 sample; rows of at least two groups are needed.")
        # A counterfactual needs each row's whole group, however its parts enter the equations.
        rules = copy.copy(self)
        rules.intersectional = True
        data = read_training_set(
            rules,
            X,
            None,
            sample_weight,
            sensitive_features,
            needs_pos_label=False,
            needs_y=False,
        )
        (groups,) = data.targets.partitions
        features = learn_features(data.X, data.schema)
        self._remember(data, features.schema)
        names = self._schema["names"] or range(self._schema["width"])
        self._group_names = [names[p] for p in self._schema["sensitive"]] or list(groups.columns)
        self.groups_ = groups.labels
        self._equations = read_graph(self.parents, self._schema, self._group_names)
        self.descendants_ = [names[equation["column"]] for equation in self._equations]

        cells = self._cells()
        seen = [cells[code] for code in np.flatnonzero(np.bincount(groups.codes))]
        for equation in self._equations:
            sensitive = equation["groups"]
            factors = [sensitive] if self.intersectional and sensitive else [[i] for i in sensitive]
            equation["factors"] = [
                (factor, list(dict.fromkeys(_part(cell, factor) for cell in seen)))
                for factor in factors
            ]
            parents = self._parents(equation, features, groups.codes, cells)
            target = features.numeric[:, self._index(equation["column"])]
            equation["model"] = self._regress(parents, target, data.targets.weight)
        return self

    def _regress(self, parents: Features, target: np.ndarray, weight: np.ndarray | None) -> Any:
        if self.estimator is None:
            return _least_squares(parents, target, weight)
        if weight is not None and not has_fit_parameter(self.estimator, "sample_weight"):
            raise ValueError(f"{type(self.estimator).__name__}.fit has no sample_weight.")
        weights = {} if weight is None else {"sample_weight": weight}
        return clone(self.estimator).fit(_matrix(parents), target, **weights)

    def _cells(self) -> list[tuple[Any, ...]]:
        """Each group as one value for each sensitive column, and last the missing group."""
        width = len(self._group_names)
        return [label if width > 1 else (label,) for label in self.groups_] + [(None,) * width]

    def _index(self, position: int) -> int:
        """From a position in X to one among the numeric features."""
        return numeric_positions(self._schema).index(position)

    def _parents(
        self, equation: Equation, features: Features, codes: np.ndarray, cells: list[Any]
    ) -> Features:
        """An equation's inputs, for rows whose groups are ``cells[codes]``."""
        categories = self._schema["categories"]
        numeric = [self._index(p) for p in equation["features"] if p not in categories]
        levels = [categories[p] for p in categories if p in equation["features"]]
        columns = [
            column
            for position, column in zip(categories, features.codes, strict=True)
            if position in equation["features"]
        ]
        for factor, seen in equation["factors"]:
            known = {level: index for index, level in enumerate(seen)}
            column = np.array([known.get(_part(cell, factor), -1) for cell in cells]).take(codes)
            if column.min() < 0:
                names = (self._group_names[index] for index in factor)
                unseen = dict(zip(names, _part(cells[codes[column.argmin()]], factor), strict=True))
                raise ValueError(f"No training row had {unseen}, so its effect is not known.")
            levels.append(seen)
            columns.append(column)
        schema = {"categories": dict(enumerate(levels))}
        return Features(schema, features.numeric[:, numeric], columns)

    def _expected(
        self, equation: Equation, features: Features, codes: np.ndarray, cells: list[Any]
    ) -> np.ndarray:
        parents, model = self._parents(equation, features, codes, cells), equation["model"]
        if isinstance(model, tuple):
            return linear_scores(parents, *model)
        return model.predict(_matrix(parents))

    def _read(self, X: Any, sensitive_features: Any) -> tuple[Features, Features, np.ndarray]:
        """The features of new rows, a copy of them to change, and their groups."""
        read = self._encode(_dense_table(X))
        actual = Features(read.schema, np.asarray(read.numeric, dtype=float), read.codes)
        changed = Features(read.schema, np.array(read.numeric, dtype=float), read.codes)
        return actual, changed, self._group_codes(X, sensitive_features, self.groups_)

    def transform(self, X: Any, *, sensitive_features: Any = None) -> Any:
        """The features with each descendant replaced by its residual.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_features)
        sensitive_features : array-like, optional
            Each row's group, unless ``sensitive_columns`` names it in ``X``.

        Returns
        -------
        ndarray of shape (n_samples, n_features_out)
            The numeric columns in their order, then an indicator for each level of the others.
            With over 1,000 indicators it is a sparse array.
        """
        actual, residuals, codes = self._read(X, sensitive_features)
        for equation in self._equations:
            expected = self._expected(equation, actual, codes, self._cells())
            residuals.numeric[:, self._index(equation["column"])] -= expected
        return _matrix(residuals)

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> Any:
        """``fit`` and then ``transform``, with the groups passed to both."""
        self.fit(X, y, sample_weight, sensitive_features=sensitive_features)
        return self.transform(X, sensitive_features=sensitive_features)

    def counterfactual(self, X: Any, group: Any, *, sensitive_features: Any = None) -> Any:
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
        actual, changed, codes = self._read(X, sensitive_features)
        setting, cells = self._setting(group), self._cells()
        stored = {index: as_builtin(value) for index, value in setting.items()}
        moved = [tuple(stored.get(i, value) for i, value in enumerate(cell)) for cell in cells]
        columns = {}
        for equation in self._equations:
            before = self._expected(equation, actual, codes, cells)
            values = changed.numeric[:, self._index(equation["column"])]
            values += self._expected(equation, changed, codes, moved) - before
            columns[equation["column"]] = values
        names = self._schema["names"] or range(self._schema["width"])
        in_x = {names[position]: position for position in self._schema["left_out"]}
        for index, value in setting.items():
            if self._group_names[index] in in_x:
                columns[in_x[self._group_names[index]]] = value
        return _with_columns(as_table(X), columns, self._schema["names"])

    def _setting(self, group: Any) -> dict[int, Any]:
        """The values to set, by position among the sensitive columns."""
        names = self._group_names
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
            known = list(dict.fromkeys(cell[index] for cell in self._cells()[:-1]))
            if as_builtin(value) not in known:
                raise ValueError(
                    f"{names[index]!r} was never {value!r} in training; it was {listing(known)}."
                )
        return setting

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns of ``transform``; a residual keeps its column's name."""
        self._check_fitted()
        schema = self._schema
        if input_features is not None:
            given = list(input_features)
            if given != list(getattr(self, "feature_names_in_", given)):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(given) != schema["width"]:
                raise ValueError(f"input_features should have length equal to {schema['width']}.")
            schema = {**schema, "names": given}
        return encoded_names(schema)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags


def _dense_table(X: Any) -> Any:
    if sparse.issparse(X):
        raise ValueError("Residuals are dense, so sparse X is not supported. Pass X.toarray().")
    return as_table(X)


def _part(cell: tuple[Any, ...], factor: list[int]) -> tuple[Any, ...]:
    return tuple(cell[index] for index in factor)


def _matrix(features: Features) -> Any:
    if not features.codes:
        return features.numeric
    design = Design.of(features, intercept=False)
    is_wide = sum(features.level_counts) > _MOST_DENSE_LEVELS
    return design.uncentred() if is_wide else design.toarray()


def _least_squares(
    parents: Features, target: np.ndarray, weight: np.ndarray | None
) -> tuple[np.ndarray, float]:
    """Weights and intercept from the normal equations, which never form the indicators."""
    design = Design.of(parents, intercept=True)
    mass = np.ones(len(target)) if weight is None else weight
    mean = float(mass @ target / mass.sum())
    moments = mass * (target.astype(float) - mean)
    gram, sums = design.total(lambda b: (b.gram(mass[b.rows]), b.sums(moments[b.rows])))
    # On a unit diagonal, the cut-off drops what is collinear and not what is merely small.
    scale = np.sqrt(np.diag(gram))
    scale[scale == 0] = 1
    solution = np.linalg.lstsq(gram / np.outer(scale, scale), sums / scale, rcond=1e-11)[0]
    weights, intercept = design.to_coefficients(solution / scale)
    return weights, intercept + mean


def _with_columns(X: Any, columns: dict[int, Any], names: list[Any] | None) -> Any:
    """A copy of X with new values, arrays or constants, at these training positions."""
    if not is_frame(X):
        result = X.astype(object if X.dtype == object else float)
        for position, values in columns.items():
            result[:, position] = values
        return result
    present = column_names(X)
    named = {(names or present)[position]: values for position, values in columns.items()}
    named = {name: values for name, values in named.items() if name in present}
    if isinstance(X, pd.DataFrame):
        result = X.copy()
        for name, values in named.items():
            dtype = X[name].dtype if np.ndim(values) == 0 else float
            if isinstance(dtype, pd.CategoricalDtype) and values not in dtype.categories:
                dtype = pd.CategoricalDtype([*dtype.categories, values], dtype.ordered)
            result[name] = pd.Series(values, index=X.index, dtype=dtype)
        return result
    frame = nw.from_native(X, eager_only=True)
    return frame.with_columns(
        nw.new_series(name, values, backend=frame.implementation)
        if np.ndim(values)
        else nw.lit(values).cast(frame.schema[name]).alias(name)
        for name, values in named.items()
    ).to_native()

"""Fitting and evaluating the equations of ``graph.py``. A fitted one has two more entries:

``factors``
    For each set of sensitive parents that has one effect: their positions among the sensitive
    columns, and the combinations of their values that training saw.
``model``
    The weights and the intercept of a linear fit, or the user's fitted regressor.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import clone
from sklearn.base import BaseEstimator

from ..data.columns import as_builtin
from ..data.design import Design, linear_scores
from ..data.features import Features
from ..data.schema import indicated, numeric_positions
from ..foreign.calls import fit_model
from .graph import Equation

# With more indicators, a dense matrix would take over 8 kB for each row.
_MOST_DENSE_LEVELS = 1000
# The normal equations take the square of the width in memory, and its cube in time.
_MOST_DIRECT_COLUMNS = 1000

Cell = tuple[Any, ...]


@dataclass(frozen=True)
class Groups:
    """Row ``i`` has the values ``cells[codes[i]]`` in the sensitive columns ``names``."""

    names: list[Any]
    cells: list[Cell]
    codes: np.ndarray

    @classmethod
    def of(cls, names: list[Any], labels: list[Any], codes: np.ndarray) -> Self:
        """From a partition's labels and codes. The last cell is for rows without a group."""
        cells = [label if len(names) > 1 else (label,) for label in labels]
        return cls(names, [*cells, (None,) * len(names)], codes)

    def moved(self, setting: dict[int, Any]) -> Self:
        """The same rows, with the sensitive columns at these positions set to these values."""
        stored = {index: as_builtin(value) for index, value in setting.items()}
        cells = [tuple(stored.get(i, value) for i, value in enumerate(cell)) for cell in self.cells]
        return replace(self, cells=cells)

    def combinations(self, factor: list[int]) -> list[Cell]:
        """The values that the rows have in some of the sensitive columns."""
        parts = self._parts(factor)
        return list(dict.fromkeys(parts[code] for code in np.flatnonzero(np.bincount(self.codes))))

    def among(self, factor: list[int], seen: list[Cell]) -> np.ndarray:
        """Each row's position among the ``combinations`` of the training rows."""
        parts, known = self._parts(factor), {part: index for index, part in enumerate(seen)}
        positions = np.array([known.get(part, -1) for part in parts]).take(self.codes)
        if positions.min() < 0:
            names = (self.names[index] for index in factor)
            unseen = dict(zip(names, parts[self.codes[positions.argmin()]], strict=True))
            raise ValueError(f"No training row had {unseen}, so its effect is not known.")
        return positions

    def _parts(self, factor: list[int]) -> list[Cell]:
        return [tuple(cell[index] for index in factor) for cell in self.cells]


class Variables:
    """The rows' features, by their positions in X, their groups, and which numbers they have."""

    def __init__(self, features: Features, groups: Groups, known: np.ndarray) -> None:
        self.features, self.groups, self.known = features, groups, known
        self._numeric = {p: index for index, p in enumerate(numeric_positions(features.schema))}
        flags = enumerate(indicated(features.schema), len(self._numeric))
        self._flags = {column: flag for flag, column in flags}
        self._codes = dict(zip(features.schema["categories"], features.codes, strict=True))

    def copy(self, groups: Groups) -> Self:
        """The same people in these groups, with numbers that may be changed."""
        features = replace(self.features, numeric=np.array(self.features.numeric))
        return type(self)(features, groups, self.known)

    def descendant(self, equation: Equation) -> np.ndarray:
        """A view of the column that an equation explains."""
        return self.features.numeric[:, self._numeric[equation["column"]]]

    def is_known(self, equation: Equation) -> np.ndarray:
        """Whether each row has the number that an equation explains."""
        return self.known[:, self._numeric[equation["column"]]]

    def parents(self, equation: Equation) -> Features:
        numeric = [self._numeric[p] for p in equation["features"] if p in self._numeric]
        numeric += [self._flags[column] for column in numeric if column in self._flags]
        encoded = [p for p in equation["features"] if p in self._codes]
        levels = [self.features.schema["categories"][p] for p in encoded]
        shares = [self.features.schema["shares"][p] for p in encoded]
        codes = [self._codes[p] for p in encoded]
        for factor, seen in equation["factors"]:
            levels.append(seen)
            shares.append(np.zeros(len(seen)))
            codes.append(self.groups.among(factor, seen))
        schema = {"categories": dict(enumerate(levels)), "shares": dict(enumerate(shares))}
        return Features(schema, self.features.numeric[:, numeric], codes)

    def expected(self, equation: Equation) -> np.ndarray:
        """The descendant without its noise."""
        parents, model = self.parents(equation), equation["model"]
        if isinstance(model, tuple):
            return linear_scores(parents, *model)
        return model.predict(as_matrix(parents))


def fit_equations(
    equations: list[Equation],
    rows: Variables,
    weight: np.ndarray | None,
    estimator: BaseEstimator,
    *,
    intersectional: bool,
) -> list[Equation]:
    """Regress each descendant on its parents: with ``estimator``, or linearly if that is None."""
    siblings: dict[Any, list[Equation]] = {}  # the same parents and rows share one matrix
    for each in equations:
        own_rows = None if rows.is_known(each).all() else each["column"]
        key = tuple(each["features"]), tuple(each["groups"]), own_rows
        siblings.setdefault(key, []).append(each)
    fitted = {}
    for family in siblings.values():
        sensitive = family[0]["groups"]
        parts = [sensitive] if intersectional and sensitive else [[index] for index in sensitive]
        factors = {"factors": [(part, rows.groups.combinations(part)) for part in parts]}
        parents, targets = rows.parents(family[0] | factors), list(map(rows.descendant, family))
        mass = weight
        if not (known := rows.is_known(family[0])).all():
            parents, targets = parents.take(known), [targets[0][known]]
            mass = None if weight is None else weight[known]
        if estimator is None:
            models: list[Any] = _least_squares(parents, targets, mass)
        else:
            matrix = as_matrix(parents)
            models = [fit_model(clone(estimator), matrix, y, mass, None) for y in targets]
        for each, model in zip(family, models, strict=True):
            fitted[each["column"]] = each | factors | {"model": model}
    return [fitted[each["column"]] for each in equations]


def as_matrix(features: Features) -> np.ndarray | sparse.csr_array:
    """The numeric columns, then an indicator for each level of the others."""
    if not features.codes:
        return features.numeric
    design = Design.of(features, intercept=False)
    is_wide = sum(features.level_counts) > _MOST_DENSE_LEVELS
    return design.uncentred() if is_wide else design.toarray()


def _least_squares(
    parents: Features, columns: list[np.ndarray], weight: np.ndarray | None
) -> list[tuple[np.ndarray, float]]:
    """Each column's weights and intercept, without ever forming dense indicators."""
    design, targets = Design.of(parents, intercept=True), np.array(columns, dtype=float)
    mass = np.ones(design.n_rows) if weight is None else weight
    means = targets @ mass / mass.sum()
    targets -= means[:, None]
    if design.width <= _MOST_DIRECT_COLUMNS:
        thetas = list(_solve_directly(design, targets, mass))
    else:
        thetas = [_solve_iteratively(design, target, mass) for target in targets]
    solved = zip(map(design.to_coefficients, thetas), means.tolist(), strict=True)
    return [(weights, intercept + mean) for (weights, intercept), mean in solved]


def _solve_directly(design: Design, targets: np.ndarray, mass: np.ndarray) -> np.ndarray:
    (gram,) = design.total(lambda block, weights: [block.gram(weights)], design.split(mass))
    sums = design.sums(mass * targets)
    # On a unit diagonal, the cut-off drops what is collinear and not what is merely small.
    scale = _column_sizes(np.diag(gram))
    return np.linalg.lstsq(gram / np.outer(scale, scale), (sums / scale).T, 1e-11)[0].T / scale


def _solve_iteratively(design: Design, target: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The same solution, the shortest in the same scale, from passes over the rows."""
    from scipy.sparse.linalg import LinearOperator, lsmr

    root = np.sqrt(mass)
    scale = _column_sizes(*design.total(lambda block, x: [block.squares(x)], design.split(mass)))
    matrix = LinearOperator(
        (design.n_rows, design.width),
        matvec=lambda theta: root * design.scores(theta / scale),
        rmatvec=lambda values: design.sums(root * values) / scale,
        dtype=float,
    )
    # Rounding can take it past the number of steps that exact arithmetic would need.
    return lsmr(matrix, root * target, atol=1e-12, btol=1e-12, maxiter=10 * design.width)[0] / scale


def _column_sizes(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(np.where(squares > 0, squares, 1.0))

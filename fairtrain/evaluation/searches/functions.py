"""The two searches for a less discriminatory model: along one parameter, and among methods."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from ...data.columns import Column, Label
from ...data.tables import GroupData, Table
from ...foreign.structure import steps_of
from ...parity.criteria import Criterion
from ...stored import public
from ...utils.parameters import Seed
from ..records import Record
from .candidates import CONSTANT
from .comparison import Comparison
from .frontier import Frontier
from .study import Study
from .trials import Method


def _frontier(study: Study, method: Method, record: Record) -> Frontier:
    # A clone, so that later changes to the user's estimator do not reach select.
    own = replace(method, estimator=clone(method.estimator, safe=False))
    return Frontier(record, (own, study.rows))


@public("fairtrain")
def fairness_frontier(
    estimator: BaseEstimator,
    X: Table,
    y: Column,
    *,
    sensitive_features: GroupData | None = None,
    param_name: str | None = None,
    param_range: Any = None,
    n_points: int = 20,
    cv: Any = 5,
    criterion: Criterion | None = None,
    scoring: Any = None,
    sample_weight: ArrayLike | None = None,
    weights_are_counts: bool = False,
    pos_label: Label = None,
    intersectional: bool | None = None,
    missing_groups: str | None = None,
    confidence: float = 0.95,
    return_train_score: bool = False,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Frontier:
    """Sweep one parameter, and measure quality and parity on held-out rows.

    Parameters
    ----------
    estimator : estimator or Pipeline
        Any classifier. The groups go to every ``fit``, ``transform`` and ``predict`` whose
        signature names ``sensitive_features``, inside scikit-learn's wrappers too. With metadata
        routing on, a request that declines or renames the groups or the weights is honoured.
    X, y : array-like
        The features, in any form that the estimator takes, and labels of two classes.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns), optional
        Each row's group. By default, the columns that the estimator's ``sensitive_columns`` names.
    param_name : str, optional
        The parameter to sweep, as for ``set_params``. fairtrain's estimators sweep their bound.
    param_range : list, optional
        Its values. fairtrain's estimators go from no constraint to a tight one.
    n_points : int, default=20
        The number of values in a default sweep.
    cv : int, splitter or list of (train, test) positions, default=5
        A number gives folds stratified by group and label. No split may test a training row.
    criterion : str or list of str, optional
        What the gap measures: by default the estimator's own, or else demographic parity.
    scoring : str or scorer, optional
        Any scikit-learn scorer; accuracy by default.
    sample_weight : array-like of shape (n_samples,), optional
        Enters the fits and all figures.
    weights_are_counts : bool, default=False
        Whether a weight of 3 is three people, for the intervals. By default the weights are
        sampling weights. The fits are the same either way.
    pos_label, intersectional, missing_groups : optional
        As in ``parity_difference``; by default the estimator's own. Like ``criterion``, they say
        how to measure, and do not change the estimator. If the labels imply no ``pos_label`` and
        none is given, the figures that depend on it, such as the ratio, are NaN.
    confidence : float, default=0.95
        The level of the intervals.
    return_train_score : bool, default=False
        Also report the accuracy and the mean gaps on the training rows.
    random_state : int, default=0
        Seeds the folds. Estimators keep their own seeds.
    n_jobs : int, optional
        The number of joblib workers.
    progress : bool, default=True
        Show a progress bar once the run has taken a few seconds.

    Returns
    -------
    Frontier
        With ``table``, ``pareto``, ``select``, ``plot``, ``to_html`` and ``to_csv``.
    """
    study = Study(
        [estimator],
        X,
        y,
        sensitive_features,
        sample_weight,
        rules={
            "criterion": criterion,
            "pos_label": pos_label,
            "intersectional": intersectional,
            "missing_groups": missing_groups,
        },
        cv=cv,
        scoring=scoring,
        confidence=confidence,
        weights_are_counts=weights_are_counts,
        random_state=random_state,
    )
    name = type(steps_of(estimator)[-1]).__name__
    method = study.method(name, estimator, param_name, param_range, n_points)
    if method.param_name is None and method.error is None:
        raise ValueError(
            f"{method.name} has no trade-off parameter of its own. Pass param_name and "
            "param_range, or use compare to measure it as a single point."
        )
    (record,) = study.run([method], on_train=return_train_score, n_jobs=n_jobs, progress=progress)
    return _frontier(study, method, record)


@public("fairtrain")
def compare(
    estimators: Mapping[str, Any],
    X: Table,
    y: Column,
    *,
    sensitive_features: GroupData | None = None,
    n_points: int = 20,
    cv: Any = 5,
    criterion: Criterion | None = None,
    scoring: Any = None,
    sample_weight: ArrayLike | None = None,
    weights_are_counts: bool = False,
    pos_label: Label = None,
    intersectional: bool | None = None,
    missing_groups: str | None = None,
    confidence: float = 0.95,
    return_train_score: bool = False,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Comparison:
    """Measure several methods' frontiers on identical splits.

    A candidate that fails is recorded in the table and does not lose the rest. The fits run
    through joblib, so ``joblib.parallel_config(backend="dask")`` sends them to a cluster.

    Parameters
    ----------
    estimators : dict
        From a name to an estimator, or to ``(estimator, param_name, values)``. An estimator
        alone is swept by its default if it has one, and is else a single point;
        ``(estimator, None, None)`` is always a single point.
    X, y, sensitive_features, n_points, cv, criterion, scoring, sample_weight, weights_are_counts
        As in ``fairness_frontier``. A default is read from the estimators if they agree on it.
    pos_label, intersectional, missing_groups
        Likewise.
    confidence, return_train_score, random_state, n_jobs, progress
        As in ``fairness_frontier``.

    Returns
    -------
    Comparison
        With ``table``, ``paired_differences``, ``plot``, ``to_html`` and ``to_csv``.
    """
    if not isinstance(estimators, Mapping) or not estimators:
        raise ValueError('estimators must be a dict such as {"name": estimator}, not empty.')
    if CONSTANT in estimators:
        raise ValueError(f"The name {CONSTANT!r} is taken by the row that compare adds.")
    entries = {
        str(name): tuple(entry) if isinstance(entry, tuple | list) else (entry,)
        for name, entry in estimators.items()
    }
    for name, entry in entries.items():
        if len(entry) not in (1, 3):
            raise ValueError(f"{name!r} must be an estimator or (estimator, param_name, values).")
    study = Study(
        [entry[0] for entry in entries.values()],
        X,
        y,
        sensitive_features,
        sample_weight,
        rules={
            "criterion": criterion,
            "pos_label": pos_label,
            "intersectional": intersectional,
            "missing_groups": missing_groups,
        },
        cv=cv,
        scoring=scoring,
        confidence=confidence,
        weights_are_counts=weights_are_counts,
        random_state=random_state,
    )
    methods = []
    for name, (estimator, *sweep) in entries.items():
        param_name, values = sweep or (None, None)
        if sweep and param_name is None and values is None:
            methods.append(Method(name, estimator))
        else:
            methods.append(study.method(name, estimator, param_name, values, n_points))
    methods.append(study.constant())
    records = study.run(methods, on_train=return_train_score, n_jobs=n_jobs, progress=progress)
    pairs = zip(methods, records, strict=True)
    return Comparison({m.name: _frontier(study, m, record) for m, record in pairs})

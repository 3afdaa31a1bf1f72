"""The two searches for a less discriminatory model: along one parameter, and among methods."""

from collections.abc import Mapping
from typing import Any

from ..core.criteria import Criterion
from ..core.stored import public
from ..metrics.models import steps_of
from .comparison import Comparison
from .frontier import Frontier
from .sweeping import CONSTANT, Record, Study
from .trials import Method


def _frontier(study: Study, method: Method, record: Record) -> Frontier:
    rows = study.rows
    data = {"X": rows.X, "y": rows.y, "weight": rows.targets.weight, "groups": rows.groups}
    # A clone, so that later changes to the user's estimator do not reach select.
    own = Method(method.name, Method("", method.estimator).candidate(None), values=method.values)
    return Frontier(record, (own, data))


@public("fairtrain")
def fairness_frontier(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sensitive_features: Any = None,
    param_name: str | None = None,
    param_range: Any = None,
    n_points: int = 20,
    cv: Any = 5,
    criterion: Criterion | None = None,
    scoring: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    intersectional: bool | None = None,
    missing_groups: str | None = None,
    confidence: float = 0.95,
    return_train_score: bool = False,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Frontier:
    """Sweep one parameter, and measure quality and parity on held-out rows.

    Parameters
    ----------
    estimator : estimator or Pipeline
        Any classifier. The groups go to every ``fit``, ``transform`` and ``predict`` whose
        signature names ``sensitive_features``.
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
        A number gives folds stratified by group and label.
    criterion : str or list of str, optional
        What the gap measures: by default the estimator's own, or else demographic parity.
    scoring : str or scorer, optional
        Any scikit-learn scorer; accuracy by default.
    sample_weight : array-like of shape (n_samples,), optional
        Enters the fits and all figures.
    pos_label, intersectional, missing_groups : optional
        As in ``parity_difference``; by default the estimator's own.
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
    study = Study([estimator], X, y, dict(locals()))
    name = type(steps_of(estimator)[-1]).__name__
    method = study.method(name, estimator, param_name, param_range)
    if method.param_name is None:
        raise ValueError(
            f"{method.name} has no trade-off parameter of its own. Pass param_name and "
            "param_range, or use compare to measure it as a single point."
        )
    return _frontier(study, method, study.run([method])[0])


@public("fairtrain")
def compare(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    sensitive_features: Any = None,
    n_points: int = 20,
    cv: Any = 5,
    criterion: Criterion | None = None,
    scoring: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    intersectional: bool | None = None,
    missing_groups: str | None = None,
    confidence: float = 0.95,
    return_train_score: bool = False,
    random_state: Any = 0,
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
    X, y, sensitive_features, n_points, cv, criterion, scoring, sample_weight, pos_label
        As in ``fairness_frontier``. A default is read from the estimators if they agree on it.
    intersectional, missing_groups, confidence, return_train_score, random_state, n_jobs, progress
        As in ``fairness_frontier``.

    Returns
    -------
    Comparison
        With ``table``, ``paired_differences``, ``plot``, ``to_html`` and ``to_csv``.
    """
    options = dict(locals())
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
    study = Study([entry[0] for entry in entries.values()], X, y, options)
    methods = [*(_method(study, name, *entry) for name, entry in entries.items()), study.constant()]
    pairs = zip(methods, study.run(methods), strict=True)
    return Comparison({m.name: _frontier(study, m, record) for m, record in pairs})


def _method(study: Study, name: str, estimator: Any, *sweep: Any) -> Method:
    if sweep and all(part is None for part in sweep):
        return Method(name, estimator)
    if sweep:
        return study.method(name, estimator, *sweep)
    try:
        return study.method(name, estimator, None, None)
    except Exception as error:  # a default sweep fits a model, which may fail like any other
        return Method(name, estimator, error=error)

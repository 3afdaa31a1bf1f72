"""The two searches for a less discriminatory model: along one parameter, and among methods."""

from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ...data.columns import Column, Label
from ...data.groups import GroupSize
from ...data.tables import GroupData, Table
from ...foreign.structure import steps_of
from ...parity.criteria import Criterion
from ...parity.policy import Constraints
from ...stored import public
from ...utils.parameters import Seed
from .comparison import Comparison
from .constant import CONSTANT, RANDOM
from .cross_validation import Folds
from .frontier import Frontier
from .scoring import Scoring
from .study import Study
from .trials import Method


@public("fairtrain")
def fairness_frontier(
    estimator: BaseEstimator,
    X: Table,
    y: Column,
    *,
    sensitive_features: GroupData | None = None,
    param_name: str | None = None,
    param_range: Iterable[Any] | None = None,
    n_points: int = 20,
    cv: Folds = 5,
    criterion: Criterion | None = None,
    constraints: Constraints = None,
    scoring: Scoring = None,
    sample_weight: ArrayLike | None = None,
    weights_are_counts: bool = False,
    pos_label: Label = None,
    favorable_label: Label = None,
    intersectional: bool | None = None,
    missing_groups: str | None = None,
    min_group_size: GroupSize = None,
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
        Any classifier or regressor. The groups go to every ``fit``, ``transform`` and ``predict``
        whose signature names ``sensitive_features``, inside scikit-learn's wrappers too. With
        routing on, a request that declines or renames the groups or the weights is honoured.
    X, y : array-like
        The features, in any form that the estimator takes, and labels of two classes or a
        regressor's target.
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
    constraints : list of Parity, optional
        In place of ``criterion``: the requirements to measure; by default the estimator's own.
    scoring : str, scorer, or a list or dict of them, optional
        Any scikit-learn scorers, of which the first ranks the candidates; a dict names them. By
        default accuracy; or one minus the cost of the errors, if the estimator's ``threshold`` or
        ``class_weight``, as passed, prices them unequally; or ``"precision_of_selected"`` if it
        has a ``selection_rate``; or ``"r2"`` for a regressor.
    sample_weight : array-like of shape (n_samples,), optional
        Enters the fits and all figures.
    weights_are_counts : bool, default=False
        Whether a weight of 3 is three people, for the intervals. By default the weights are
        sampling weights. The fits are the same either way.
    pos_label, favorable_label, intersectional, missing_groups, min_group_size : optional
        The shared input rules (see the guide); by default the estimator's own. Like ``criterion``,
        they say how to measure, and do not change the estimator. If the labels imply no
        ``pos_label`` and none is given, the figures that depend on it, such as the ratio, are NaN.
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

    See Also
    --------
    compare : Several methods on identical splits.

    Examples
    --------
    >>> from fairtrain import FairLogisticRegression, datasets
    >>> german = datasets.load_german()
    >>> model = FairLogisticRegression(sensitive_columns="sex")
    >>> X = german.data.assign(sex=german.sensitive_features["sex"])
    >>> fairness_frontier(model, X, german.target, n_points=3).param_name
    'max_difference'
    """
    study = Study(
        [estimator],
        [param_name],
        X,
        y,
        sensitive_features=sensitive_features,
        n_points=n_points,
        cv=cv,
        criterion=criterion,
        constraints=constraints,
        scoring=scoring,
        sample_weight=sample_weight,
        weights_are_counts=weights_are_counts,
        pos_label=pos_label,
        favorable_label=favorable_label,
        intersectional=intersectional,
        missing_groups=missing_groups,
        min_group_size=min_group_size,
        confidence=confidence,
        return_train_score=return_train_score,
        random_state=random_state,
        n_jobs=n_jobs,
        progress=progress,
    )
    name = type(steps_of(estimator)[-1]).__name__
    method = study.method(name, estimator, param_name, param_range)
    if method.param_name is None and method.error is None:
        raise ValueError(
            f"{method.name} has no trade-off parameter of its own. Pass param_name and "
            "param_range, or use compare to measure it as a single point."
        )
    return study.run([method])[name]


@public("fairtrain")
def compare(estimators: Mapping[str, Any], X: Table, y: Column, **options: Any) -> Comparison:
    """Measure several methods' frontiers on identical splits.

    A candidate that fails is recorded in the table and does not lose the rest. The fits run
    through joblib, so ``joblib.parallel_config(backend="dask")`` sends them to a cluster.

    Parameters
    ----------
    estimators : dict
        From a name to an estimator, or to ``(estimator, param_name, values)``. An estimator
        alone is swept by its default if it has one, and is else a single point;
        ``(estimator, None, None)`` is always a single point.
    X, y : array-like
        The features, in a form that all the estimators take, and the labels or the target.
    **options
        The keywords of ``fairness_frontier``, such as ``sensitive_features``, ``cv`` and
        ``scoring``, except ``param_name`` and ``param_range``. A default is read from the
        estimators if they agree on it.

    Returns
    -------
    Comparison
        With ``table``, ``by_split``, ``at_gap``, ``paired_differences``, ``plot``, ``to_html`` and
        ``to_csv``.

    See Also
    --------
    fairness_frontier : One method, and the options in full.
    fairtrain.evaluation.rank_methods : One summary over several data sets.

    Examples
    --------
    >>> from fairtrain import FairLogisticRegression, datasets
    >>> data = datasets.make_disparate_impact(random_state=0)
    >>> methods, groups = {"linear": FairLogisticRegression()}, data.sensitive_features
    >>> list(compare(methods, data.data, data.target, sensitive_features=groups).frontiers)
    ['linear', 'constant prediction']
    """
    if not isinstance(estimators, Mapping) or not estimators:
        raise ValueError('estimators must be a dict such as {"name": estimator}, not empty.')
    if taken := {CONSTANT, RANDOM}.intersection(estimators):
        raise ValueError(f"The name {taken.pop()!r} is taken by the row that compare adds.")
    entries = {
        str(name): tuple(entry) if isinstance(entry, tuple | list) else (entry,)
        for name, entry in estimators.items()
    }
    for name, entry in entries.items():
        if len(entry) not in (1, 3):
            raise ValueError(f"{name!r} must be an estimator or (estimator, param_name, values).")
    swept = [entry[1] for entry in entries.values() if len(entry) > 1]
    study = Study([entry[0] for entry in entries.values()], swept, X, y, **options)
    methods = []
    for name, (estimator, *sweep) in entries.items():
        is_one_point = sweep and all(part is None for part in sweep)
        methods.append(
            Method(name, estimator) if is_one_point else study.method(name, estimator, *sweep)
        )
    return Comparison(study.run(methods))

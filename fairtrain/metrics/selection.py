"""Parity in scikit-learn's model selection: a scorer, and a rule for ``refit``."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRequest

from ..data.attribute import sensitive_positions
from ..data.columns import Column, Columns, Label
from ..data.groups import GroupSize
from ..data.tables import GroupData, Table, as_table, columns_at
from ..exceptions import BoundNotMetError
from ..foreign.calls import decide
from ..foreign.measuring import measuring_rules, read_measured
from ..foreign.requests import GROUPS
from ..foreign.structure import named_groups
from ..parity.bound import Bound
from ..parity.criteria import Criterion, rates_of
from ..parity.policy import Policy
from ..stored import Stored, public
from ..utils.notices import listing
from ..utils.parameters import check_choice
from .parity import warn_left_out

_NO_GROUPS = (
    "The parity scorer did not receive the groups. Name a column of X in sensitive_columns, in "
    "make_parity_scorer or in the estimator; or call "
    "sklearn.set_config(enable_metadata_routing=True) and pass sensitive_features to the search."
)


class ParityScorer(Stored):
    """The scorer that ``make_parity_scorer`` returns.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = [[0], [1], [2], [3]], [0, 1, 1, 1]
    >>> model = DecisionTreeClassifier().fit(X, y)
    >>> make_parity_scorer()(model, X, y, sensitive_features=["a", "a", "b", "b"])
    -0.5
    """

    def __init__(self, criterion: Criterion, gap: str, options: dict[str, Any]) -> None:
        self.criterion, self.gap, self.options = criterion, gap, options

    def __call__(
        self,
        estimator: BaseEstimator,
        X: Table,
        y: Column,
        *,
        sensitive_features: GroupData | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float | ValueError:
        try:
            groups = self._groups(estimator, X, sensitive_features)
        except ValueError as error:
            return _stop_search(error)
        rates = rates_of(self.criterion)
        rules = measuring_rules([estimator], {"criterion": self.criterion, **self.options}, y)
        min_ratio, favorable = 0.0 if self.gap == "ratio" else None, rules["favorable_label"]
        policy = Policy.from_parameters(
            None, self.criterion, None, min_ratio, favorable_label=favorable
        )
        inputs = {"X": X, "y": y, "sensitive_features": groups}
        classes = getattr(estimator, "classes_", None)
        sample = read_measured(
            rules, sample_weight, policy.needs_pos_label, classes=classes, **inputs
        )
        warn_left_out(sample)
        tables = sample.tables(
            decide(estimator, sample.X, sample.groups, sample.classes.tolist(), sample.pos_label)
        )
        for table in tables:
            # Selecting nobody in a group must not pass for equal precision.
            if any(rate.conditions_on_decisions and not rate.trials(table).all() for rate in rates):
                return np.nan
        difference, ratio = policy.on(sample).bounds[0].gaps(tables)
        return float(ratio if self.gap == "ratio" else -difference)

    def _groups(self, estimator: BaseEstimator, X: Table, groups: GroupData | None) -> GroupData:
        if groups is None and (named := self.options["sensitive_columns"]) is not None:
            groups = columns_at(as_table(X), sensitive_positions(as_table(X), named))
        if groups is None and (groups := named_groups(estimator, X)) is None:
            raise ValueError(_NO_GROUPS)
        return groups

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        for name in (GROUPS, "sample_weight"):
            request.score.add_request(param=name, alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """With routing off, a search with several scorers calls this, and has no public way."""
        return True

    def __repr__(self) -> str:
        return f"make_parity_scorer({self.criterion!r}, gap={self.gap!r})"


def _stop_search(error: ValueError) -> ValueError:
    """Raise in a way that ends a search, for groups that no fold can have.

    A search turns whatever a scorer raises into NaN, and then picks its first candidate. What it
    does refuse is a score that is no number, quoting it. So there, the error is the score.
    Only the call stack tells a scorer that it is in a search.
    """
    frame: Any = sys._getframe()
    while frame := frame.f_back:
        if frame.f_globals.get("__name__", "").startswith("sklearn.model_selection"):
            if frame.f_code.co_name == "score":  # of a fitted search, which lets errors through
                break
            return error
    raise error


@public("fairtrain.metrics")
def make_parity_scorer(
    criterion: Criterion = "demographic_parity",
    *,
    gap: str = "difference",
    sensitive_columns: Columns = None,
    pos_label: Label = None,
    intersectional: bool | None = None,
    missing_groups: str | None = None,
    favorable_label: Label = None,
    min_group_size: GroupSize = None,
) -> ParityScorer:
    """A scorer of parity for ``GridSearchCV`` and ``cross_validate``; greater is fairer.

    It takes the groups from metadata routing, or else from ``sensitive_columns``, or else from
    the columns that the estimator names. With none of these it stops the search with an error.
    A fold that cannot be scored, such as one with a single group, gets ``error_score``.

    Parameters
    ----------
    criterion : str or list of str
        Which rates to compare.
    gap : {"difference", "ratio"}
        Score by minus the difference, or by the ratio.
    sensitive_columns : str, int or list, optional
        The columns of ``X`` that hold the groups.
    pos_label, intersectional, missing_groups, favorable_label, min_group_size : optional
        The shared input rules (see the guide); by default the estimator's own. A number of rows in
        ``min_group_size`` counts those that are scored, so for folds give a share.

    Returns
    -------
    callable
        ``scorer(estimator, X, y, sensitive_features=None, sample_weight=None)``. A randomised
        model is scored by its expected decisions. The score is NaN if the gap is undefined, or if
        the decisions leave a group without a precision to compare.

    See Also
    --------
    BestWithinBound : The rule that reads these scores.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = [[0], [1], [2], [3]], [1, 1, 1, 0]
    >>> make_parity_scorer()(DecisionTreeClassifier().fit(X, y), X, y, sensitive_features=[*"aabb"])
    -0.5
    """
    rates_of(criterion)
    check_choice("gap", gap, ("difference", "ratio"))
    options = {
        "sensitive_columns": sensitive_columns,
        "pos_label": pos_label,
        "intersectional": intersectional,
        "missing_groups": missing_groups,
        "favorable_label": favorable_label,
        "min_group_size": min_group_size,
    }
    return ParityScorer(criterion, gap, options)


@dataclass(repr=False, eq=False, kw_only=True)
class BestWithinBound(Stored):
    """A ``refit`` rule for searches: the best-scoring candidate whose gap is within a bound.

    It reads the mean of the folds' gaps, which noise pushes away from parity, so on small folds
    it errs on the strict side. ``fairness_frontier`` pools the folds instead.

    Parameters
    ----------
    max_difference, min_ratio : float, optional
        The bound. With neither, a difference of 0.02.
    score : str, default="accuracy"
        The key in the search's ``scoring`` to maximise.
    difference, ratio : str, default="parity"
        The keys of the ``make_parity_scorer`` scorers with that ``gap``.

    Raises
    ------
    BoundNotMetError
        From the search's ``fit``, if no candidate is within the bound.

    See Also
    --------
    make_parity_scorer : The scorer of the gap.

    Examples
    --------
    >>> results = {"mean_test_accuracy": [0.9, 0.8], "mean_test_parity": [-0.2, -0.04]}
    >>> BestWithinBound(max_difference=0.05)(results)
    1
    """

    max_difference: float | None = None
    min_ratio: float | None = None
    score: str = "accuracy"
    difference: str = "parity"
    ratio: str = "parity"

    def __post_init__(self) -> None:
        if len(self._bound().stated) > 1 and self.difference == self.ratio:
            raise ValueError(
                "Two bounds need two scorers; pass their keys as difference and ratio."
            )

    def _bound(self) -> Bound:
        # The scorer has applied the criterion already, so any will do here.
        return Bound.from_parameters("demographic_parity", self.max_difference, self.min_ratio)

    def __call__(self, cv_results: Mapping[str, Any]) -> int:
        bound, scores = self._bound(), _mean_scores(cv_results, self.score)
        difference = ratio = np.full(len(scores), np.nan)
        if bound.max_difference is not None:
            difference = -_mean_scores(cv_results, self.difference)
        if bound.min_ratio is not None:
            ratio = _mean_scores(cv_results, self.ratio)
        for gap, values in (("difference", difference), ("ratio", ratio)):
            if (values < 0).any():
                key = vars(self)[gap]
                raise ValueError(f"The scorer {key!r} must be make_parity_scorer(gap={gap!r}).")
        excess = np.where(np.isnan(scores), np.inf, bound.excess(difference, ratio))
        if (excess <= 0).any():
            return int(np.where(excess <= 0, scores, -np.inf).argmax())
        nearest = int(excess.argmin())
        reason = "The gap or the score of every candidate is NaN; see the search's warnings."
        if np.isfinite(excess[nearest]):
            reached = bound.describe(difference[nearest], ratio[nearest])
            reason = f"The closest is {cv_results['params'][nearest]}, with {reached}."
        raise BoundNotMetError(f"No candidate qualifies for {self!r}. {reason}")

    def __repr__(self) -> str:
        stated = ", ".join(f"{name}={limit}" for name, limit in self._bound().stated.items())
        return f"BestWithinBound({stated})"


def _mean_scores(cv_results: Mapping[str, Any], key: str) -> np.ndarray:
    if f"mean_test_{key}" not in cv_results:
        keys = [k.removeprefix("mean_test_") for k in cv_results if k.startswith("mean_test_")]
        raise ValueError(
            f"The search has no scorer named {key!r}, only {listing(keys)}. Pass a dict such as "
            'scoring={"accuracy": "accuracy", "parity": make_parity_scorer()}.'
        )
    return np.asarray(cv_results[f"mean_test_{key}"], dtype=float)

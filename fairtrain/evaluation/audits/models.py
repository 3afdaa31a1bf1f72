"""A fitted classifier's decisions and scores on some rows, and the requirements that it states."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ...data.columns import column_names, is_frame
from ...data.sample import Sample
from ...data.tables import GroupData, Table, by_names
from ...foreign.calls import call, chances_method, decide, last_step, positive_probability
from ...foreign.structure import deciding_part, setting
from ...parity.policy import Policy
from ...parity.requirement import Parity
from ...utils.notices import listing
from .reading import Audited


@dataclass(frozen=True)
class Model:
    """``role`` names it in messages, and ``sample`` gives the labels."""

    role: str
    estimator: BaseEstimator
    sample: Sample

    def __post_init__(self) -> None:
        if not hasattr(self.estimator, "predict"):
            kind = type(self.estimator).__name__
            raise TypeError(f"{self.role} must be a fitted classifier; got {kind}.")
        if set(self._classes) != set(self.sample.classes.tolist()):
            raise ValueError(
                f"{self.role} was fitted to the labels {listing(self._classes)}, but y has "
                f"{listing(self.sample.classes.tolist())}."
            )

    @property
    def _classes(self) -> list[Any]:
        return list(np.asarray(getattr(self.estimator, "classes_", self.sample.classes)).tolist())

    def _asked(self, X: Table, groups: GroupData) -> tuple[Any, ...]:
        """The two models need not have been fitted to the same columns, so each gets its own."""
        names = list(getattr(self.estimator, "feature_names_in_", ()))
        if names and is_frame(X) and set(names) <= set(column_names(X)):
            X = by_names(X, names)
        return *last_step(self.estimator, X, groups), groups, self._classes, self.sample.pos_label

    def decisions(self, X: Table, groups: GroupData) -> np.ndarray:
        return decide(*self._asked(X, groups))

    def scores(self, X: Table, groups: GroupData) -> tuple[np.ndarray | None, bool]:
        """Scores that rise with ``pos_label``, if any, and whether they are probabilities."""
        step, X, *_ = asked = self._asked(X, groups)
        if chances_method(step):  # the chance of a random decision says nothing of the outcome
            return None, False
        if hasattr(step, "predict_proba"):
            return positive_probability(*asked).astype(float), True
        if hasattr(step, "decision_function"):
            sign = 1 if self.sample.pos_label == self._classes[1] else -1
            return sign * np.ravel(call(step, "decision_function", X, groups)).astype(float), False
        return None, False

    def audited(self, blank: Audited, selection_rate: float | None) -> tuple[Audited, bool]:
        """The rows as this model decides them, and whether its scores are probabilities."""
        X, groups = self.sample.X, self.sample.groups
        scores, are_probabilities = self.scores(X, groups)
        if scores is not None and not np.isfinite(scores).all():
            raise ValueError(f"{self.role} gives missing or infinite scores on these rows.")
        if selection_rate is None:
            return blank.deciding(self.decisions(X, groups), scores), are_probabilities
        if scores is None:
            raise ValueError(
                f"selection_rate needs scores to rank the rows by, and {self.role} has none. "
                "Leave it out to compare the models' own decisions."
            )
        favoured = _best_share(blank.sign * scores, blank.rows.weight, selection_rate)
        decisions = favoured if blank.sign > 0 else 1 - favoured
        return blank.deciding(decisions, scores), are_probabilities


def _best_share(scores: np.ndarray, weight: np.ndarray, share: float) -> np.ndarray:
    """Each row's chance of being in the best ``share``, if a tie at the cut-off is drawn by lot.

    Whole ties would leave a model of few scores far below the other's rate.
    """
    ranks = np.unique(-scores, return_inverse=True)[1]
    tied = np.bincount(ranks, weight)
    chances = ((share * weight.sum() - (tied.cumsum() - tied)) / tied).round(9).clip(0, 1)
    is_one_person = (np.bincount(ranks) == 1) & (tied <= 1)
    return np.where(is_one_person, np.floor(chances), chances)[ranks]


def stated_requirements(estimator: BaseEstimator) -> tuple[Parity, ...]:
    """Those that a bounded learner was fitted under; none for any other model."""
    part = deciding_part(getattr(estimator, "best_estimator_", estimator))
    if not all(hasattr(part, name) for name in ("constraints", "max_difference", "min_ratio")):
        return ()
    short = setting(part, "criterion"), part.max_difference, part.min_ratio
    return Policy.from_parameters(part.constraints, *short).requirements

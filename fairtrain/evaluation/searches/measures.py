"""What is taken of one fitted model on one split: its counts and its scores."""

from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.base import BaseEstimator

from ...data.columns import read_numbers, read_scores
from ...data.sample import Sample
from ...data.tables import Table
from ...foreign.calls import call, chances_method, decide, last_step, positive_probability
from ...parity.cutoffs import Cutoffs
from ...utils.notices import warn
from .constant import ConstantClassifier, ConstantRegressor
from .scoring import Scorer, apply_scorer


@dataclass
class Trial:
    """One candidate on one split. ``further`` has a table for each further cut-off."""

    error: Exception | None = None
    seconds: float = np.nan
    scores: dict[str, float] = field(default_factory=dict)
    mean_probability: float = np.nan
    tables: dict[str, np.ndarray] = field(default_factory=dict)
    further: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Measures:
    """Without its ``ranking`` score, a candidate has failed."""

    scorers: dict[str, Scorer]
    ranking: str
    on_train: bool
    cutoffs: Cutoffs

    def of(
        self, model: BaseEstimator, inputs: dict[str, Table], subsets: dict[str, Sample]
    ) -> Trial:
        """``inputs`` holds each part's features as the model takes them."""
        trial = Trial()
        for key, rows in subsets.items():
            step, X = last_step(model, inputs[key], rows.groups)
            if rows.target is None:
                decided = _decisions(step, X, rows)
                scores = _scores(step, X, rows) if self.cutoffs.shares else None
            else:  # the groups' rates are then their shares above the median
                predicted = read_numbers(call(step, "predict", X, rows.groups), "The prediction")
                scores = np.unique(predicted, return_inverse=True)[1].astype(float)  # of no scale
                decided = scores > Cutoffs(rate=0.5).decision(scores, rows.weight)
            trial.tables[key] = _counts(rows, decided)
            if self.cutoffs.shares:
                trial.further[key] = self._further(step, scores, rows)
            if key == "test":
                trial.mean_probability = _mean_probability(step, X, rows)
                if rows.weight is not None:
                    trial.tables["squares"] = _counts(replace(rows, weight=rows.weight**2), decided)
        for name, scorer in self.scorers.items():
            try:
                trial.scores[name] = apply_scorer(scorer, model, inputs["test"], subsets["test"])
            except Exception as error:
                if name == self.ranking:
                    raise
                trial.scores[name] = np.nan
                # The error's own text may quote the rows, and this warning goes on the page.
                cause = type(error).__name__
                if isinstance(error, AttributeError) and not hasattr(step, "predict_proba"):
                    cause += "; it has no predict_proba"
                warn(f"The scorer {name!r} is NaN for {type(step).__name__}: {cause}.")
        return trial

    def _further(self, step: BaseEstimator, scores: np.ndarray | None, rows: Sample) -> np.ndarray:
        """Laid out as ``_counts`` is, with NaN for all rows, which no requirement reads."""
        shares, n_parts = self.cutoffs.further_shares, len(rows.partitions)
        if isinstance(
            step, ConstantClassifier | ConstantRegressor
        ):  # all rows tie, and so are chosen at random
            never, always = (_counts(rows, np.full(len(rows), x)) for x in (False, True))
            return never + shares[:, None, None] * (always - never)
        counts = np.full((len(shares), sum(x.n_groups for x in rows.partitions) + 1, 4), np.nan)
        if scores is None:
            warn(f"{type(step).__name__} ranks no rows, so its gaps at further cut-offs are NaN.")
        else:
            tables = self.cutoffs.tables(rows, scores)[n_parts:]
            counts[:, :-1] = np.vstack(tables).reshape(len(shares), -1, 4)
        return counts


def _counts(rows: Sample, decisions: np.ndarray) -> np.ndarray:
    """Every partition's confusion table, one below the other, and last that of all rows."""
    return np.vstack([*rows.tables(decisions), rows.overall_table(decisions)])


def _decisions(step: BaseEstimator, X: Table, rows: Sample) -> np.ndarray:
    if isinstance(step, ConstantClassifier):  # a random choice counts by its expectation
        return np.full(len(rows), step.chance if rows.sign > 0 else 1 - step.chance)
    return decide(step, X, rows.groups, rows.classes.tolist(), rows.pos_label)


def _scores(step: BaseEstimator, X: Table, rows: Sample) -> np.ndarray | None:
    """A number that rises with the evidence for ``pos_label``, if the model has one."""
    if chances_method(step):
        return None
    if hasattr(step, "decision_function"):
        return rows.sign * read_scores(call(step, "decision_function", X, rows.groups))
    chances = positive_probability(step, X, rows.groups, rows.classes.tolist(), rows.pos_label)
    return None if np.isnan(chances).any() else chances


def _mean_probability(step: BaseEstimator, X: Table, rows: Sample) -> float:
    if chances_method(step):  # its probabilities are those of its decisions, not of the outcome
        return np.nan
    try:
        chances = positive_probability(step, X, rows.groups, rows.classes.tolist(), rows.pos_label)
        return float(np.average(chances, weights=rows.weight))
    except Exception:  # a wrapper may offer predict_proba in vain, and its decisions still count
        return np.nan

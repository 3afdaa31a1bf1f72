"""A model's figures over all rows, each with its influence function."""

import numpy as np
from scipy.special import expit, logit

from ...parity.criteria import RATES, Rate, selection_rate_of
from .influence import Influence, Rows
from .reading import Audited

_LEAST_CHANCE = 1e-6  # a forest's probability of 0 has no log-odds


def performance(audited: Audited, are_probabilities: bool) -> dict[str, Influence]:
    """Those that the model's output allows."""
    rows, positive, scores = audited.rows, audited.sample.positive, audited.sample.scores
    selection = selection_rate_of(audited.sign > 0)
    bad = (0, 1, 0, 0) if audited.sign > 0 else (0, 0, 1, 0)
    rates = selection, Rate("bad_rate", bad, selection.numerator), RATES["accuracy"]
    found = {x.name: rows.rates(rows.everyone, x, positive, audited.decisions) for x in rates}
    if scores is not None:
        found |= _ranking(rows, positive, audited.ranks)
    if scores is not None and are_probabilities:
        errors = scores - positive
        found["brier_score"] = rows.means(rows.everyone, errors**2)
        found["calibration_bias"] = rows.means(rows.everyone, errors)
        found["calibration_slope"] = _calibration_slope(rows, positive, scores)
    return found


def _ranking(rows: Rows, positive: np.ndarray, ranks: np.ndarray) -> dict[str, Influence]:
    base_rate = rows.average(positive)
    share = np.where(positive, base_rate, 1 - base_rate)
    negatives, positives = (
        np.bincount(ranks, rows.weight * x) / (rows.weight @ x) for x in (~positive, positive)
    )
    # DeLong's placements: the share of the other class that each row is ranked rightly against.
    under_negatives, under_positives = negatives.cumsum(), positives.cumsum()
    placements = np.where(
        positive,
        (under_negatives - negatives / 2)[ranks],
        (1 - under_positives + positives / 2)[ranks],
    )
    auc = rows.average(placements * positive) / base_rate
    # At its maximum the distance does not move with the cut-off, which may thus count as fixed.
    distances = under_negatives - under_positives
    at = abs(distances).argmax()
    is_under = ranks <= at
    moves = np.where(positive, under_positives[at] - is_under, is_under - under_negatives[at])
    return {
        "auc": rows.figure(auc, (placements - auc) / share),
        "gini": rows.figure(2 * auc - 1, 2 * (placements - auc) / share),
        "ks": rows.figure(abs(distances[at]), np.sign(distances[at]) * moves / share),
    }


def _calibration_slope(rows: Rows, positive: np.ndarray, chances: np.ndarray) -> Influence:
    """Of a logistic regression of the outcome on the log-odds, with its sandwich variance."""
    from sklearn.linear_model import LogisticRegression

    log_odds = logit(chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))
    negatives, positives = log_odds[~positive], log_odds[positive]
    if negatives.max() <= positives.min() or positives.max() <= negatives.min():
        return rows.figure(np.nan, np.zeros(len(chances)))  # the likelihood has no maximum
    fit = LogisticRegression(C=np.inf, tol=1e-8).fit(log_odds[:, None], positive, rows.weight)
    fitted = expit(fit.decision_function(log_odds[:, None]))
    curvature = fitted * (1 - fitted)
    centred = log_odds - rows.average(curvature * log_odds) / rows.average(curvature)
    influence = centred * (positive - fitted) / rows.average(curvature * centred**2)
    return rows.figure(fit.coef_.item(), influence)

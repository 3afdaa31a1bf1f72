"""L-BFGS for the prototype model: a seeded start, growing samples, a rising fairness weight."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ..optimize.lbfgs import lbfgs
from ..parity.bound import DEFAULT_DIFFERENCE
from .loss import PrototypeLoss, Prototypes, Terms, memberships, slope_penalty, softmax
from .rows import DistinctRows, Points

# Most of the way to a minimum is as good on a sample as on all rows, and far cheaper.
_SAMPLE_SIZES = (4096, 32_768, 262_144)
_CHEAP_ROWS = 20_000  # below this many rows, the tolerance shrinks with the cost of a pass
_WINDOW = 10  # iterations over which progress is judged, since single steps are erratic

# A large fairness weight makes a narrow valley, in which L-BFGS hardly moves from a cold start.
# So the weight starts at this multiple of the prediction weight, and rises step by step.
_FIRST_WEIGHT = 0.5
_WEIGHT_STEP = 1.6
_MOST_AUTOMATIC_WEIGHT = 20.0
_PATIENCE = 3
_ALLOWED_GAP = 0.005  # beyond one standard error of each group's rate
_PRECISE_ENOUGH = 50_000  # rows of a group; a finer rate is not worth further passes over them
_CUTOFFS = np.linspace(0.45, 0.55, 21)

# L-BFGS works on log(alpha) and logit(labels), over these factors, which even out the curvature.
_ALPHA_STEP = 2.0
_LABEL_STEP = 3.0
_LARGEST_LOG_ALPHA = 15.0
_LABEL_MARGIN = 1e-6  # keeps the log loss finite


@dataclass(frozen=True)
class Settings:
    """With ``automatic``, which needs labels, the solver chooses ``weights.fairness``."""

    n_prototypes: int
    weights: Terms
    automatic: bool
    C: float
    per_group: bool
    max_iter: int
    tol: float

    @property
    def unit(self) -> float:
        """The size of the weights, so that multiplying them all by one number changes nothing."""
        return self.weights.prediction or 10 * self.weights.reconstruction


@dataclass(frozen=True)
class PrototypeFit:
    """A model in standardised units. ``rates`` are the groups' shares of positive decisions."""

    model: Prototypes
    fairness_weight: float
    value: float
    losses: Terms
    rates: list[np.ndarray]
    accuracy: float
    n_iter: int
    converged: bool


def fit_prototypes(
    rows: DistinctRows,
    settings: Settings,
    random: np.random.RandomState,
    n_init: int = 1,
    on_step: Callable[[], Any] = lambda: None,
) -> PrototypeFit:
    """The lowest of ``n_init`` minima, all at the fairness weight that the first one reached."""
    samples = [rows.sample(size) for size in _SAMPLE_SIZES if 2 * size <= len(rows)]
    stages = [PrototypeLoss(part, per_group=settings.per_group) for part in [*samples, rows]]
    fits, later = [], settings
    some = rows.sample(_SAMPLE_SIZES[0] // 2)
    for _ in range(n_init):
        start = _start(some, settings, random)
        fits.append(_Descent(later, on_step).run(stages, start))
        weights = settings.weights._replace(fairness=fits[0].fairness_weight)
        later = replace(settings, weights=weights, automatic=False)
    best = min(fits, key=lambda fit: fit.value)
    if settings.automatic:
        return _move_cutoff(stages[-1], best, later.weights)
    return best


def _start(rows: DistinctRows, settings: Settings, random: np.random.RandomState) -> Prototypes:
    """The means of random soft clusters, ordered along the direction between the classes.

    Every row has a part in every mean, so no prototype starts as a copy of a person.
    """
    points, count = Points.of(rows.table, rows.index, np.float64), settings.n_prototypes
    contrast = rows.weight * (rows.positive - rows.weight @ rows.positive)
    between = points.sums(contrast[None]) * bool(settings.weights.prediction)
    scores = points.products(np.vstack([between, random.standard_normal((count, between.size))]))
    scores /= np.maximum(scores.std(axis=1, keepdims=True), 1e-12)
    logits = np.linspace(-2, 2, count)[:, None] * scores[0] + scores[1:]
    shares = (softmax(logits, np.zeros((count, 1))) + 0.01 / count) * rows.weight
    locations = points.sums(shares) / shares.sum(axis=1, keepdims=True)
    alpha = np.ones((rows.n_groups[0] if settings.per_group else 1, between.size))
    # With many features the distances are large, and the memberships would start saturated.
    alpha /= max(1.0, 2 * points.products(locations).std(axis=0).mean())
    shares = memberships(points, locations, alpha[0]) * rows.weight
    return Prototypes(
        locations, alpha, np.clip(shares @ rows.positive / shares.sum(axis=1), 0.05, 0.95)
    )


class _Descent:
    """The way from one start to a minimum over all rows."""

    def __init__(self, settings: Settings, on_step: Callable[[], Any]) -> None:
        self.settings, self.on_step, self.n_iter = settings, on_step, 0

    def run(self, stages: list[PrototypeLoss], model: Prototypes) -> PrototypeFit:
        settings = self.settings
        weight, last = _FIRST_WEIGHT * settings.unit, settings.weights.fairness
        if not settings.automatic:
            while weight < last:
                model = self._minimise(stages[0], model, weight).model
                weight *= 2 * _WEIGHT_STEP
            weight = last
        for objective in stages:
            fit = self._minimise(objective, model, weight)
            if settings.automatic:
                fit = self._raise_weight(objective, fit, rough=objective in stages[:-1][:1])
            model, weight = fit.model, fit.fairness_weight
        return replace(fit, n_iter=self.n_iter)

    def _raise_weight(
        self, objective: PrototypeLoss, fit: PrototypeFit, rough: bool
    ) -> PrototypeFit:
        """Raise the weight until the decisions are at parity, or stop coming closer to it."""
        # The weight never falls again, so a rough sample gets three standard errors' allowance.
        sizes = [size / (9 if rough else 1) for size in objective.rows.group_sizes()]
        best, failures = fit, 0
        while (
            _clear_gap(best.rates, sizes) > _ALLOWED_GAP
            # A wide gap can stay level for several steps before it starts to close.
            and (failures < _PATIENCE or _clear_gap(best.rates, sizes) > DEFAULT_DIFFERENCE)
            and fit.fairness_weight < _MOST_AUTOMATIC_WEIGHT * self.settings.unit
        ):
            fit = self._minimise(objective, fit.model, fit.fairness_weight * _WEIGHT_STEP)
            closer = _clear_gap(fit.rates, sizes) < _clear_gap(best.rates, sizes)
            best, failures = (fit, 0) if closer else (best, failures + 1)
        return best

    def _minimise(self, objective: PrototypeLoss, start: Prototypes, weight: float) -> PrototypeFit:
        settings, rows = self.settings, objective.rows
        weights = settings.weights._replace(fairness=weight)
        ridge = weights.prediction / (settings.C * rows.cell_sizes.sum())
        tolerance = settings.tol * min(1.0, len(rows) / _CHEAP_ROWS)
        history: list[float] = []
        lowest: dict[str, Any] = {"value": np.inf}

        def value_and_gradient(vector: np.ndarray) -> tuple[float, np.ndarray]:
            model = unpack(vector, start)
            value, gradient, losses = objective(model, weights)
            penalty, pull = slope_penalty(model)
            value += ridge * penalty
            if value < lowest["value"]:
                lowest.update(model=model, value=value, losses=losses)
            gradient = Prototypes(*(g + ridge * p for g, p in zip(gradient, pull, strict=True)))
            return value / settings.unit, pack_gradient(gradient, model) / settings.unit

        for n_iter, (_, value) in enumerate(lbfgs(value_and_gradient, pack(start))):
            self.on_step()
            history.append(value)
            has_stalled = n_iter > _WINDOW and history[-1 - _WINDOW] - value < tolerance
            if has_stalled or n_iter == settings.max_iter:
                break
        self.n_iter += n_iter
        rates, accuracy = objective.decisions(lowest["model"])
        return PrototypeFit(
            **lowest,
            fairness_weight=weight,
            rates=rates,
            accuracy=accuracy,
            n_iter=n_iter,
            converged=n_iter < settings.max_iter,
        )


def misses_parity(fit: PrototypeFit, rows: DistinctRows) -> bool:
    """Whether the decisions keep a gap that is neither small nor sampling noise."""
    return _clear_gap(fit.rates, rows.group_sizes()) > DEFAULT_DIFFERENCE


def _move_cutoff(objective: PrototypeLoss, fit: PrototypeFit, weights: Terms) -> PrototypeFit:
    """Close a gap in the decisions that equal mean memberships leave open.

    Where the groups' predictions have equal means, their distributions cross, so some cutoff
    treats them alike. Scaling the labels moves the most accurate such cutoff to one half, and
    leaves the representation as it is.
    """
    sizes = objective.rows.group_sizes()
    if _clear_gap(fit.rates, sizes) <= _ALLOWED_GAP:
        return fit
    outcomes = {cutoff: objective.decisions(fit.model, cutoff) for cutoff in _CUTOFFS}
    allowed = [c for c in _CUTOFFS if _clear_gap(outcomes[c][0], sizes) <= _ALLOWED_GAP]
    if not allowed:
        return fit
    cutoff = max(allowed, key=lambda c: outcomes[c][1])
    fixed = float(cutoff < 0.5)  # the end of [0, 1] that stays, so that the labels stay inside
    labels = fixed + (fit.model.labels - fixed) * (0.5 - fixed) / (cutoff - fixed)
    model, (rates, accuracy) = fit.model._replace(labels=labels), outcomes[cutoff]
    losses = objective(model, weights)[2]
    return replace(fit, model=model, losses=losses, rates=rates, accuracy=accuracy)


def _clear_gap(rates: list[np.ndarray], sizes: list[np.ndarray]) -> float:
    """The gap left once each rate has moved a standard error towards the others.

    Without that allowance, the noise of one small group would drive the model to a constant.
    """
    gaps = []
    for rate, size in zip(rates, sizes, strict=True):
        pooled = np.clip(np.average(rate, weights=size), 0, 1)
        error = np.sqrt(pooled * (1 - pooled) / np.minimum(size, _PRECISE_ENOUGH))
        gaps.append((rate - error).max() - (rate + error).min())
    return float(max(gaps))


def pack(model: Prototypes) -> np.ndarray:
    """The parameters as one vector with no bounds."""
    labels = np.clip((model.labels - _LABEL_MARGIN) / (1 - 2 * _LABEL_MARGIN), 1e-12, 1 - 1e-12)
    log_alpha = np.log(model.alpha).ravel()
    return np.r_[model.locations.ravel(), log_alpha / _ALPHA_STEP, logit(labels) / _LABEL_STEP]


def unpack(vector: np.ndarray, like: Prototypes) -> Prototypes:
    locations, alpha, labels = np.split(vector, [like.locations.size, -len(like.labels)])
    log_alpha = np.clip(_ALPHA_STEP * alpha, -2 * _LARGEST_LOG_ALPHA, _LARGEST_LOG_ALPHA)
    return Prototypes(
        locations.reshape(like.locations.shape).copy(),
        np.exp(log_alpha).reshape(like.alpha.shape),
        _LABEL_MARGIN + (1 - 2 * _LABEL_MARGIN) * expit(_LABEL_STEP * labels),
    )


def pack_gradient(gradient: Prototypes, model: Prototypes) -> np.ndarray:
    room = (model.labels - _LABEL_MARGIN) * (1 - _LABEL_MARGIN - model.labels)
    by_alpha = _ALPHA_STEP * gradient.alpha * model.alpha
    by_label = _LABEL_STEP * gradient.labels * room / (1 - 2 * _LABEL_MARGIN)
    return np.concatenate([gradient.locations.ravel(), by_alpha.ravel(), by_label])

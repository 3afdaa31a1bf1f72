"""One value and gradient of the representation's objective, here and in the peers.

AIF360 and fairlearn take finite differences, which is one evaluation for each parameter and one
more. A single evaluation is timed and multiplied by that number.
"""

from typing import Any

import numpy as np
import pandas as pd

from fairtrain.data.features import learn_features
from fairtrain.data.groups import read_groups
from fairtrain.data.sample import Sample
from fairtrain.data.schema import new_schema
from fairtrain.data.standardised import Standardised
from fairtrain.representation.loss import SMOOTHING, PrototypeLoss, Prototypes, Terms
from fairtrain.representation.rows import DistinctRows

from ..data import Data
from ..timing import Entry

K, WEIGHTS, _BATCH = 10, Terms(0.01, 1.0, 0.5), 10


def gradient_entries(data: Data, peer: str) -> list[Entry]:
    table = Standardised.learn(learn_features(data.X, new_schema(data.X, [], [])))
    rows, _ = DistinctRows.merge(table, Sample(data.y == 1, None, read_groups(data.groups)))
    objective, rng, width = (
        PrototypeLoss(rows, per_group=False),
        np.random.default_rng(0),
        data.X.shape[1],
    )
    model = Prototypes(rng.normal(0, 0.3, (K, width)), np.full((1, width), 0.3), rng.random(K))

    def ours() -> float:
        return [objective(model, WEIGHTS)[0] for _ in range(_BATCH)][0]  # noqa: RUF015

    standardised = Data(table.matrix(), data.y, data.groups)
    theirs = {"PyTorch": _torch, "AIF360": _aif360, "fairlearn": _fairlearn}[peer]
    return [Entry("ours", ours, _value, 1 / _BATCH), theirs(standardised, model)]


def _value(value: Any) -> str:
    return f"value {float(value):.4f}"


def _torch(data: Data, model: Prototypes) -> Entry:
    """The same objective in float32, with the distances expanded into matrix products."""
    import torch

    X, y, z = (torch.tensor(a, dtype=torch.float32) for a in (data.X, data.y, data.groups))
    v, alpha, w = (torch.tensor(a, dtype=torch.float32, requires_grad=True) for a in model)
    contrast, squares = z / z.sum() - (1 - z) / (1 - z).sum(), (X**2).sum(1).mean()

    def run() -> float:
        M = torch.softmax(2 * (v * alpha) @ X.T - (alpha * v**2).sum(1, keepdim=True), dim=0)
        reconstruction = squares + (M * (v @ v.T @ M - 2 * v @ X.T)).sum(0).mean()
        prediction = torch.nn.functional.binary_cross_entropy(w @ M, y)
        fairness = (torch.sqrt((M @ contrast) ** 2 + SMOOTHING**2) - SMOOTHING).sum()
        value = WEIGHTS[0] * reconstruction + WEIGHTS[1] * prediction + WEIGHTS[2] * fairness
        torch.autograd.grad(value, (v, alpha, w))
        return value.item()

    return Entry("PyTorch autograd", run, _value)


def _aif360(data: Data, model: Prototypes) -> Entry:
    from aif360.algorithms.preprocessing.lfr_helpers.helpers import LFR_optim_objective

    parameters = np.concatenate([model.labels, model.locations.ravel()])
    parts = [values[data.groups == group] for values in (data.X, data.y) for group in (0, 1)]
    LFR_optim_objective.steps = 0
    return Entry(
        "AIF360",
        lambda: LFR_optim_objective(parameters, *parts, k=K, verbose=0),
        lambda _: "another objective",
        len(parameters) + 1,
    )


def _fairlearn(data: Data, model: Prototypes) -> Entry:
    from fairlearn.preprocessing import PrototypeRepresentationLearner

    groups, learner = pd.Series(data.groups), PrototypeRepresentationLearner(n_prototypes=K)
    learner._groups, learner._prototype_dim = groups.unique(), data.X.shape[1]
    learner._prototype_predictions_size, learner._prototype_vectors_size = K, model.locations.size
    parameters = np.concatenate([model.locations.ravel(), model.labels, model.alpha[0]])
    learner._optimizer_size, learner._has_target = len(parameters), True
    return Entry(
        "fairlearn",
        lambda: learner._objective(parameters, data.X, data.y, groups),
        lambda _: "another objective",
        len(parameters) + 1,
    )

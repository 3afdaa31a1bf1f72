"""A smooth estimate of each row's chance of being in a small group.

A group with a share s of the rows enters its rate with the weight 1 / s. Least-squares trees on
such a target give the group's few rows leaves of their own. So the chance is estimated first, on
the scale of log-odds, where a penalty means the same for any share: by ridge logistic regression,
and then by a few small trees for whatever is not linear.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..data.design import Design
from ..data.features import Features
from ..data.missing import filled, known_means
from ..data.sample import Sample
from ..data.standardised import Standardised
from ..optimize.convex import solve_convex
from ..optimize.objective import Objective
from ..optimize.problem import Problem
from .trees import Grower, Tick

_C = 0.05  # a prior of about 0.2 in log-odds for each standard deviation; 0.02 to 0.1 do alike
_LABEL_SCALE = 4.0  # the label is one column that is known to matter, so it is shrunk less
_LARGEST_DEVIATION = 4.0  # an outlier would otherwise be a sure member
_ROUNDS, _PATIENCE = 30, 3  # where the tie is linear, the trees stop at once
# A leaf's Hessian is about its expected number of members, so none rests on one or two.
_TREES: dict[str, Any] = {
    "objective": "binary",
    "num_leaves": 6,
    "learning_rate": 0.3,
    "min_sum_hessian_in_leaf": 3.0,
    "lambda_l2": 10.0,
    "monotone_constraints": None,
}


@dataclass(frozen=True)
class Membership:
    """The training rows, with their features on one scale."""

    sample: Sample
    dense: np.ndarray
    sparse: Any

    @classmethod
    def of(cls, features: Features, sample: Sample) -> Self:
        numeric = features.numeric
        if missing := features.schema["missing"]:
            numeric = filled(numeric, known_means(numeric, None), missing)
        scaled = Standardised.learn(replace(features, numeric=numeric), sample.weight)
        dense, rest = scaled.design.dense, scaled.design.sparse
        n_dense = dense.shape[1]
        dense = (dense - scaled.centre[:n_dense]) / scaled.scale[:n_dense]
        if rest is not None:
            rest = sparse.csr_array(rest @ sparse.diags_array(1 / scaled.scale[n_dense:]))
        return cls(sample, dense.clip(-_LARGEST_DEVIATION, _LARGEST_DEVIATION, out=dense), rest)

    def chances(
        self, grower: Grower, is_member: np.ndarray, by_label: bool, tick: Tick
    ) -> np.ndarray:
        """P(member | x, label) for both labels, or P(member | x) twice. No held row is fitted."""
        sample, dense, (fitted, _) = self.sample, self.dense, grower.parts
        weight = None if sample.weight is None else sample.weight / sample.weight.mean()
        if by_label:
            dense = np.column_stack([_LABEL_SCALE * sample.positive, dense])
        design = Design(dense, self.sparse, True, Sample(is_member, weight, []))
        problem = Problem(Objective(design.take(fitted), _C))
        theta = solve_convex(problem, tol=1e-4, max_iter=20).theta
        trees = grower.grow(
            is_member, weight, _ROUNDS, _PATIENCE, tick, start=design.scores(theta), **_TREES
        )
        effect_of_label = _LABEL_SCALE * theta[0] if by_label else 0.0
        return expit(trees.output[:, None] + effect_of_label * ((0, 1) - sample.positive[:, None]))

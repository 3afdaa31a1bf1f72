"""The training rows as the trees take them, and the parameters that suit their number."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..data.features import Features
from .inputs import categorical_columns, tree_matrix
from .model_text import TreeColumns
from .trees import BinnedRows, leaves_for, on_threads


def default_parameters(n_rows: int, n_columns: int, seed: int) -> dict[str, Any]:
    return {
        "num_leaves": leaves_for(n_rows),
        "min_data_in_leaf": int(np.clip(n_rows // 20, 1, 10)),
        # LightGBM ignores levels with fewer rows than these, which in a small table is most.
        "cat_smooth": float(np.clip(n_rows / 500, 2, 50)),
        "min_data_per_group": int(np.clip(n_rows // 50, 5, 100)),
        "bagging_fraction": 1.0,
        "feature_fraction": float(np.clip(4 / n_columns, 0.6, 1)),
        "lambda_l2": 2.0,
        "seed": seed,
    }


@dataclass(frozen=True)
class TreeRows:
    features: Features
    columns: TreeColumns
    binned: BinnedRows

    @classmethod
    def of(
        cls, features: Features, columns: TreeColumns, parameters: dict[str, Any], n_threads: int
    ) -> Self:
        matrix, categorical = tree_matrix(features), categorical_columns(features.schema)
        binned = on_threads(n_threads, lambda: BinnedRows(matrix, categorical, parameters))
        return cls(features, columns, binned)

    @property
    def is_monotone(self) -> bool:
        return any(self.binned.parameters.get("monotone_constraints", ()))

"""The user's notion of similar people, as a Mahalanobis distance on the encoded columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..utils.notices import listing
from .features import Features
from .schema import column_name, encoded_names, indicated, numeric_positions
from .standardised import Standardised


def read_metric(metric: Any, features: Features, weight: np.ndarray | None = None) -> np.ndarray:
    """The matrix M of ``distance^2 = (x - x') @ M @ (x - x')``, or its diagonal."""
    schema, n_numeric = features.schema, features.numeric.shape[1]
    width = n_numeric + sum(features.level_counts)
    if isinstance(metric, str):
        if metric == "standardized":
            return Standardised.learn(features, weight).scale ** -2.0
        if metric == "euclidean":
            return np.ones(width)
        raise ValueError(
            'metric must be "standardized", "euclidean", a dict of weights by column, or a '
            f"matrix; got {metric!r}."
        )
    if callable(metric):
        raise ValueError("metric cannot be a function; give weights by column, or a matrix.")
    if isinstance(metric, Mapping | pd.Series):
        positions = numeric_positions(schema)
        positions += [positions[column] for column in indicated(schema)]
        positions += schema["categories"]
        names = [column_name(schema, position) for position in positions]
        unused = {column_name(schema, position) for position in schema["left_out"]}
        if unmatched := set(names) ^ (set(metric.keys()) - unused):
            raise ValueError(
                f"metric needs one weight for each of {listing(names, 40)}; these do not match: "
                f"{listing(unmatched)}."
            )
        widths = [1] * n_numeric + features.level_counts
        metric = np.repeat([metric[name] for name in names], widths)
    elif isinstance(metric, pd.DataFrame):
        metric = metric.loc[encoded_names(schema), encoded_names(schema)]
    matrix = np.asarray(metric, dtype=float)
    if matrix.shape not in ((width,), (width, width)):
        raise ValueError(
            f"metric has shape {matrix.shape}, but there are {width} encoded columns: "
            f"{listing(encoded_names(schema))}."
        )
    if not np.isfinite(matrix).all() or not _is_semidefinite(matrix):
        raise ValueError("metric must be finite, symmetric and positive semidefinite.")
    return matrix


def _is_semidefinite(matrix: np.ndarray) -> bool:
    if matrix.ndim == 1:
        return bool((matrix >= 0).all())
    values = np.linalg.eigvalsh(matrix)
    return np.allclose(matrix, matrix.T) and bool(values[0] >= -1e-10 * abs(values[-1]))

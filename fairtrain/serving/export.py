"""A fitted model as one ONNX graph, from raw columns to the decision."""

import json
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_regressor

from .graph import Graph, Value
from .inputs import read_inputs
from .scores import score_of


def to_onnx(model: BaseEstimator) -> Any:
    """Convert a fitted model to ONNX, with its reading of raw columns and its cut-off.

    The graph computes in double precision, and has standard operators only (opset 20, and 5 of
    ``ai.onnx.ml``). Missing and unseen values are scored as in ``predict``, and infinity is an
    error. Needs the ``onnx`` extra; run the result with onnxruntime 1.23 or later.

    Parameters
    ----------
    model : fitted estimator
        One of fairtrain's linear models, scorecards or boosted trees.

    Returns
    -------
    onnx.ModelProto
        It has an input of shape (n_samples,) for each feature, under the column's name: float64
        with NaN for a missing number, or text with "" for a missing category. A model that was
        fitted to an array of numbers has the one input ``X``, as wide as that array. The outputs
        are ``decision``, as from ``predict``, and ``probabilities``, as from ``predict_proba``;
        a regressor has ``prediction``. An output whose name a column has taken gets a trailing
        underscore.

    See Also
    --------
    reasons : The columns that count against a row.

    Examples
    --------
    >>> from fairtrain import FairLogisticRegression
    >>> from fairtrain.datasets import load_german
    >>> german = load_german()
    >>> X, y, age = german.data, german.target, german.sensitive_features["age_group"]
    >>> exported = to_onnx(FairLogisticRegression().fit(X, y, sensitive_features=age))
    >>> [output.name for output in exported.graph.output]
    ['decision', 'probabilities']
    """
    score, graph = score_of(model, "to_onnx"), Graph()
    features = read_inputs(graph, model._schema)
    scores = score.write(graph, features)
    if features.numeric is not None:
        is_infinite = graph.add("Equal", graph.add("Abs", features.numeric), np.inf)
        scores = graph.refusing(scores, is_infinite, "The input contains infinity")
    if is_regressor(model):
        if getattr(model, "_has_log_link", False):
            scores = graph.add("Exp", scores)
        return graph.model(type(model).__name__, {"prediction": (scores, float)}, {})
    return _classifier(graph, model, scores)


def _classifier(graph: Graph, model: Any, log_odds: Value) -> Any:
    classes = np.array(model.classes_.tolist())
    if classes.dtype.kind not in "bif":
        classes = classes.astype(str).astype(object)
    is_second = graph.cast(graph.add("Greater", log_odds, float(model._cutoff)), np.int64)
    both = graph.stack([graph.add("Neg", log_odds), log_odds])
    outputs = {
        "decision": (graph.add("Gather", classes, is_second), classes.dtype),
        "probabilities": (graph.add("Sigmoid", both), float, 2),
    }
    return graph.model(type(model).__name__, outputs, {"classes": json.dumps(classes.tolist())})

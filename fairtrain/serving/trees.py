"""A LightGBM model, column by column."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..boosting.inputs import tree_matrix
from ..boosting.trees import on_threads, parsed
from ..data.features import Features
from ..data.schema import Schema, feature_positions, numeric_positions
from .graph import Graph, Value
from .inputs import GraphFeatures

_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6  # TreeEnsemble's modes


@dataclass(frozen=True)
class TreeScore:
    """``text`` is the saved model."""

    schema: Schema
    text: str
    n_threads: int
    knows_average = True
    scale = 1.0, 0.0

    def read(self, features: Features) -> Features:
        return features

    def contributions(self, features: Features) -> tuple[np.ndarray, float]:
        """SHAP values, from the training rows' counts in the leaves."""
        matrix, booster = tree_matrix(features), parsed(self.text)
        matrix = matrix.toarray() if sparse.issparse(matrix) else matrix
        values = on_threads(self.n_threads, lambda: booster.predict(matrix, pred_contrib=True))
        return values[:, :-1], float(values[0, -1])

    def write(self, graph: Graph, features: GraphFeatures) -> Value:
        """In double precision: a float32 threshold sends the rows beside it the wrong way."""
        parts = [] if features.numeric is None else [features.numeric]
        if features.codes:
            parts.append(graph.cast(graph.stack(features.codes), float))
        order = [*numeric_positions(self.schema), *self.schema["categories"]]
        place = {position: column for column, position in enumerate(order)}
        columns = [place[position] for position in feature_positions(self.schema)]
        trees = [tree["tree_structure"] for tree in parsed(self.text).dump_model()["tree_info"]]
        matrix = graph.add("Concat", *parts, axis=1)
        scores = graph.add("TreeEnsemble", matrix, n_targets=1, **_attributes(trees, columns))
        return graph.add("Squeeze", scores, [1])


def _attributes(trees: list[dict[str, Any]], columns: list[int]) -> dict[str, Any]:
    """TreeEnsemble's lists of nodes and leaves. ``columns`` maps LightGBM's features to its own."""
    lists: dict[str, Any] = defaultdict(list)
    nodes: list[dict[str, Any]] = []
    for tree in trees:
        lists["tree_roots"].append(visited := len(nodes))
        nodes.append(tree if "split_feature" in tree else _stump(tree))
        while visited < len(nodes):
            node, visited = nodes[visited], visited + 1
            for side, child in [("true", node["left_child"]), ("false", node["right_child"])]:
                is_leaf = "leaf_value" in child
                kept = lists["leaf_weights"] if is_leaf else nodes
                lists[f"nodes_{side}leafs"].append(int(is_leaf))
                lists[f"nodes_{side}nodeids"].append(len(kept))
                kept.append(child["leaf_value"] if is_leaf else child)
    for node in nodes:
        if is_set := node["decision_type"] == "==":
            lists["membership_values"] += [*map(int, node["threshold"].split("||")), np.nan]
        split = 0.0 if is_set else node["threshold"]
        # Where a split knows no missing values, LightGBM reads NaN as 0.
        nan_goes_left = node["default_left"] if node["missing_type"] == "NaN" else split >= 0
        lists["nodes_featureids"].append(columns[node["split_feature"]])
        lists["nodes_modes"].append(_BRANCH_MEMBER if is_set else _BRANCH_LEQ)
        lists["nodes_splits"].append(split)
        lists["nodes_missing_value_tracks_true"].append(int(nan_goes_left and not is_set))
    lists["leaf_targetids"] = [0] * len(lists["leaf_weights"])
    for name in {"leaf_weights", "nodes_splits", "membership_values"} & set(lists):
        lists[name] = np.array(lists[name], float)
    return {**lists, "nodes_modes": np.array(lists["nodes_modes"], np.uint8)}


def _stump(leaf: dict[str, Any]) -> dict[str, Any]:
    """A root must be a split, so a lone leaf goes on both sides of one."""
    split = {"split_feature": 0, "decision_type": "<=", "threshold": 0.0, "missing_type": "None"}
    return {**split, "left_child": leaf, "right_child": leaf}

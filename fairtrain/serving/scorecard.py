"""A scorecard, column by column."""

from dataclasses import dataclass

import numpy as np

from ..data.binning import Bins
from ..data.features import Features, completed
from ..data.schema import Schema, feature_positions, numeric_positions
from ..linear.points import Term
from .graph import Graph, Value
from .inputs import GraphFeatures


@dataclass(frozen=True)
class ScorecardScore:
    """The average row's log-odds, and a term for each column that has an effect."""

    schema: Schema
    base: float
    terms: list[Term]
    scale: tuple[float, float]
    knows_average = True

    def read(self, features: Features) -> Features:
        return completed(features)

    def contributions(self, features: Features) -> tuple[np.ndarray, float]:
        by_position = np.zeros((len(features), self.schema["width"]))
        for term in self.terms:
            by_position[:, term.bins.position] = term.log_odds[term.bins.slots(features)]
        return by_position[:, feature_positions(self.schema)], self.base

    def write(self, graph: Graph, features: GraphFeatures) -> Value:
        codes = dict(zip(self.schema["categories"], features.codes, strict=True))
        columns = {p: column for column, p in enumerate(numeric_positions(self.schema))}
        parts = []
        for term in self.terms:
            if (position := term.bins.position) in codes:
                slots = codes[position]  # -1, an unknown value, picks the last slot
            else:
                numbers = graph.add("Gather", features.numeric, columns[position], axis=1)
                slots = _number_slots(graph, numbers, term.bins)
            parts.append(graph.add("Gather", term.log_odds, slots))
        return graph.total(self.base, parts)


def _number_slots(graph: Graph, numbers: Value, bins: Bins) -> Value:
    """``Bins.slots`` as ONNX operators."""
    assert bins.edges is not None
    is_past = graph.add("GreaterOrEqual", graph.add("Unsqueeze", numbers, [1]), bins.edges)
    slots = graph.add("ReduceSum", graph.cast(is_past, np.int64), [1], keepdims=0)
    for slot, code in enumerate(bins.special.tolist(), len(bins.edges) + 1):
        for value in sorted({code, float(np.float32(code))}):
            slots = graph.add("Where", graph.add("Equal", numbers, value), slot, slots)
    return graph.add("Where", graph.add("IsNaN", numbers), -1, slots)

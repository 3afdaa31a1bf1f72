"""The inputs of an exported model: the user's raw columns, read into ``Features``."""

from dataclasses import dataclass

import numpy as np

from ..data.schema import Schema, column_name, feature_positions, numeric_positions
from .graph import Graph, Value
from .text import level_codes


@dataclass(frozen=True)
class GraphFeatures:
    """As ``Features``, with NaN for missing numbers. ``numeric`` is None if no column is."""

    numeric: Value | None
    codes: list[Value]


def read_inputs(graph: Graph, schema: Schema) -> GraphFeatures:
    """Declare a vector for each feature, or one matrix if the model was fitted to one."""
    if schema["names"] is None and not schema["categories"]:
        matrix = graph.input("X", float, schema["width"])
        if schema["left_out"]:
            matrix = graph.add("Gather", matrix, np.array(feature_positions(schema)), axis=1)
        return GraphFeatures(matrix, [])
    categories = schema["categories"]
    columns = {
        # ONNX allows any name but the empty one.
        p: graph.input(str(column_name(schema, p)) or f"x{p}", object if p in categories else float)
        for p in feature_positions(schema)
    }
    numbers = [columns[position] for position in numeric_positions(schema)]
    codes = [level_codes(graph, columns[p], levels) for p, levels in categories.items()]
    return GraphFeatures(graph.stack(numbers) if numbers else None, codes)

"""From the user's ``parents`` to equations over column positions.

An equation is a dict of builtins, so that it can be stored:

``column``
    The position in X of the descendant.
``features``
    The positions in X of its parents that are features.
``groups``
    The positions, among the sensitive columns, of its other parents.
"""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pandas.api.types import is_list_like

from ..data.schema import Schema, column_name, feature_positions
from ..utils.notices import listing

Equation = dict[str, Any]


def graph_names(schema: Schema) -> list[Any]:
    """What ``parents`` calls the columns of X: their names, or else their positions."""
    return schema["names"] or list(range(schema["width"]))


def read_graph(parents: Any, schema: Schema, group_names: list[Any]) -> list[Equation]:
    """One equation for each descendant, each after those of its parents."""
    names = graph_names(schema)
    features = {names[position]: position for position in feature_positions(schema)}
    groups = {name: index for index, name in enumerate(group_names)}
    ambiguous = [] if parents is None else [name for name in groups if name in features]
    if parents is None:
        parents = dict.fromkeys(features, group_names)
    if not isinstance(parents, Mapping) or not parents:
        raise ValueError(
            "parents must be a dict from each descendant of the group to its parents, such as "
            f"{{'income': ['sex', 'education']}}; got {parents!r}."
        )
    equations: dict[int, Equation] = {}
    for child, listed in parents.items():
        listed = list(dict.fromkeys(listed)) if is_list_like(listed) else [listed]
        if child in groups and child not in features:
            raise ValueError(
                f"parents has the sensitive column {child!r} as a key. The keys are the "
                "descendants, and the values their parents."
            )
        unknown = [name for name in (child, *listed) if name not in features and name not in groups]
        if unknown:
            raise ValueError(
                f"parents names {listing(unknown)}, but the features are {listing(features, 40)} "
                f"and the sensitive columns are {listing(groups)}."
            )
        if both := [name for name in ambiguous if name in listed]:
            raise ValueError(
                f"parents names {listing(both)}, which is both a column of X and a sensitive "
                "feature. Give sensitive_features another name, as a Series or a DataFrame."
            )
        if features[child] in schema["categories"]:
            raise ValueError(
                f"The column {child!r} is not numeric, so it has no residual. If the group "
                "affects it, leave it out of X; if not, give parents without it as a key."
            )
        equations[features[child]] = {
            "column": features[child],
            "features": sorted(features[name] for name in listed if name not in groups),
            "groups": sorted(groups[name] for name in listed if name in groups),
        }
    if not any(equation["groups"] for equation in equations.values()):
        raise ValueError(
            f"No column in parents has a sensitive column ({listing(groups)}) as a parent, so "
            "nothing would be removed."
        )
    graph = {column: equation["features"] for column, equation in equations.items()}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = " -> ".join(repr(column_name(schema, position)) for position in error.args[1])
        raise ValueError(f"parents has a cycle: {cycle}.") from None
    return [equations[column] for column in order if column in equations]

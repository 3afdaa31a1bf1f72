"""From the user's two labels to "is this row the positive class?"."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..utils.notices import listing, warn
from .columns import FEW_VALUES, Label, as_builtin, as_column, factorize, sort_values
from .groups import check_spellings


def read_labels(
    columns: dict[str, Any], pos_label: Label, *, needs_pos_label: bool
) -> tuple[list[Any], Any, list[np.ndarray]]:
    """Read named columns that share two classes.

    Returns the sorted classes, the positive one, and for each column whether each row has it.
    Without ``needs_pos_label`` the result is the same for either class, so the second will do.
    Decisions (``y_pred``) may all be alike, and then the other class may stay unknown.
    """
    factorized = [_read_column(name, column) for name, column in columns.items()]
    classes = sort_values(list(dict.fromkeys(x for _, values in factorized for x in values)))
    names = " and ".join(columns)
    if len(classes) > 2:
        if is_few := len(classes) <= FEW_VALUES:
            check_spellings(names, classes)
        raise ValueError(
            f"Only binary classification is supported. Found {len(classes)} classes in {names}"
            + (f": {listing(classes)}." if is_few else ".")
        )
    if len(classes) < 2:
        if "y_pred" not in columns:
            raise ValueError(f"Found only one class in {names}, {classes[0]!r}; two are needed.")
        classes = with_label("pos_label", pos_label, classes)
    pos_label = resolve_label("pos_label", pos_label, classes, required=needs_pos_label)
    positives = [
        codes == values.index(pos_label) if pos_label in values else np.zeros(len(codes), bool)
        for codes, values in factorized
    ]
    return classes, pos_label, positives


def implies_pos_label(classes: Sequence[Any]) -> bool:
    """Whether the sorted classes are 0/1, -1/1 or booleans, of which the second is positive."""
    return list(classes) in ([0, 1], [-1, 1])


def with_label(name: str, label: Label, classes: list[Any]) -> list[Any]:
    """The classes, and where the rows show only one, the other that ``label`` names or implies."""
    if len(classes) > 1 or label in classes:
        return classes
    (seen,) = classes
    if label is None:
        other = type(seen)(seen != 1) if seen in (-1, 0, 1) else None
        return classes if other is None else sort_values([seen, other])
    classes = sort_values([seen, as_builtin(label)])
    if not implies_pos_label(classes):  # a misspelt label would look just the same
        warn(f"Every label is {seen!r}, so {name}={label!r} is taken as a class that no row has.")
    return classes


def resolve_label(name: str, label: Label, classes: Sequence[Any], *, required: bool = True) -> Any:
    """The class that the parameter ``name`` stands for."""
    classes = list(classes)
    if label is None:
        if required and not implies_pos_label(classes):
            raise ValueError(
                f"The labels are {listing(classes)}, and the result depends on which is the "
                f"positive one. Pass {name}, the event whose rates are counted."
            )
        return classes[-1]
    if label not in classes:
        raise ValueError(f"{name}={label!r} is not one of the labels, {listing(classes)}.")
    return classes[classes.index(label)]


def _read_column(name: str, data: Any) -> tuple[np.ndarray, list[Any]]:
    if data is None:
        raise ValueError(f"This requires {name} to be passed, but the target {name} is None.")
    codes, values = factorize(as_column(data, name))
    if not len(codes):
        raise ValueError(f"{name} has 0 samples.")
    if codes.min() < 0:
        raise ValueError(f"{name} is missing (NaN or None) in {np.count_nonzero(codes < 0)} rows.")
    if any(isinstance(value, float) and not value.is_integer() for value in values):
        raise ValueError(
            f"Unknown label type: {name} holds continuous values, such as probabilities or "
            "scores. Pass class labels, for example from predict or from score > threshold."
            + " audit takes scores, prices and other amounts as y_score."
            * (name == "y_pred")
        )
    return codes, values


def labels_of(positive: np.ndarray, classes: np.ndarray, pos_label: Label) -> np.ndarray:
    """From "is it ``pos_label``?" to the user's labels."""
    return classes.take((positive == (classes[1] == pos_label)).view(np.int8))

"""LightGBM's text format: adding ensembles up into one model that reads the user's columns."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from .trees import Ensemble

# The bits of a split's decision_type.
_CATEGORICAL, _DEFAULT_LEFT, _NAN_IS_MISSING = 1, 2, 8
_FORBIDDEN_IN_NAMES = re.compile(r'[\s",:\[\]{}=\x00-\x1f]')

Tree = dict[str, str]


@dataclass(frozen=True)
class TreeColumns:
    """What a model must know of its columns to read a DataFrame by itself.

    Where the trees saw no NaN, one goes the way of the column's ``typical`` number or code.
    ``categories`` has the values behind each categorical column's codes.
    """

    names: list[str]
    typical: list[float]
    categories: dict[int, list[object]]


def weighted_sum(
    terms: Sequence[tuple[Ensemble, float]], offset: float, columns: TreeColumns
) -> str:
    """The text of one model whose raw score is ``offset`` plus the weighted raw scores.

    It has the first ensemble's objective. Gains are put on that ensemble's scale too: they grow
    with the square of the weight, and LightGBM records them before the learning rate shrinks them.
    """
    first = terms[0][0]
    trees: list[str] = []
    for ensemble, weight in terms:
        gain = weight**2 * ensemble.learning_rate / first.learning_rate
        body = ensemble.text.partition("\nend of trees\n")[0]
        for text in body.split("\n\nTree=")[1:]:
            if weight or not trees:
                tree = dict(line.split("=") for line in text.strip().split("\n")[1:])
                _scale(tree, weight, 0.0 if trees else offset, gain)
                _route_nan(tree, columns)
                fields = "".join(f"{name}={values}\n" for name, values in tree.items())
                trees.append(f"Tree={len(trees)}\n{fields}\n\n")
    header, _, ranges = first.text.partition("\ntree_sizes=")[0].partition("\nfeature_names=")
    # A column's least and greatest number are single people's, and no prediction reads them.
    ranges = re.sub(r"\[\S+\]", "none", ranges.partition("\n")[2])
    settings = first.text.rpartition("\nparameters:\n")[2].partition("\npandas_categorical:")[0]
    return (
        f"{header}\nfeature_names={' '.join(_safe(columns.names))}\n{ranges}\n"
        f"tree_sizes={' '.join(str(len(tree)) for tree in trees)}\n\n{''.join(trees)}end of trees\n"
        f"\nparameters:\n{settings}\n"
        f"pandas_categorical:{json.dumps(list(columns.categories.values()), default=str)}\n"
    )


def _safe(names: list[str]) -> list[str]:
    """Distinct names without the characters that LightGBM refuses, or cannot read back."""
    safe, taken = [], set(names)
    for position, name in enumerate(names):
        new = _FORBIDDEN_IN_NAMES.sub("_", name) or "_"
        while new != name and new in taken:
            new += f"_{position}"
        taken.add(new)
        safe.append(new)
    return safe


def _scale(tree: Tree, weight: float, offset: float, gain: float) -> None:
    # Only the leaves decide, and LightGBM itself writes the other fields to six digits.
    for field, times, plus, form in (
        ("leaf_value", weight, offset, " %.17g"),
        ("internal_value", weight, offset, " %g"),
        ("split_gain", gain, 0.0, " %g"),
    ):
        values = tuple(times * float(value) + plus for value in tree[field].split())
        tree[field] = (form * len(values) % values)[1:]


def _route_nan(tree: Tree, columns: TreeColumns) -> None:
    """LightGBM would read NaN as 0 in a number, and always send it right in a category."""
    names = ("split_feature", "threshold", "decision_type", "left_child", "right_child")
    features, thresholds, kinds, left, right = (tree[name].split() for name in names)
    edges, words = (tree.get(name, "").split() for name in ("cat_boundaries", "cat_threshold"))
    sets = [words[int(start) : int(stop)] for start, stop in pairwise(edges)]
    for node, (column, kind) in enumerate(zip(map(int, features), map(int, kinds), strict=True)):
        typical = columns.typical[column]
        if kind & _CATEGORICAL:
            index, (word, bit) = int(thresholds[node]), divmod(int(typical), 32)
            if word < len(sets[index]) and int(sets[index][word]) >> bit & 1:
                sets[index] = _complement(sets[index], len(columns.categories[column]))
                left[node], right[node] = right[node], left[node]
        elif not kind & _NAN_IS_MISSING:
            goes_left = typical <= float(thresholds[node])
            kinds[node] = str(_NAN_IS_MISSING | _DEFAULT_LEFT * goes_left)
    tree.update(
        decision_type=" ".join(kinds), left_child=" ".join(left), right_child=" ".join(right)
    )
    if sets:
        tree["cat_boundaries"] = " ".join(map(str, accumulate(map(len, sets), initial=0)))
        tree["cat_threshold"] = " ".join(word for words in sets for word in words)


def _complement(words: list[str], n_codes: int) -> list[str]:
    """The other codes, in a set that is stored as 32 bits to a word."""
    others = (1 << n_codes) - 1 - sum(int(word) << 32 * k for k, word in enumerate(words))
    return [str(others >> start & 0xFFFFFFFF) for start in range(0, n_codes, 32)]

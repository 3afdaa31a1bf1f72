"""One summary of comparisons on several data sets."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...stored import public
from ...utils.notices import one_at_a_time
from .comparison import Comparison
from .constant import CONSTANT, RANDOM


@public("fairtrain.evaluation")
@one_at_a_time
def rank_methods(
    comparisons: Mapping[str, Comparison],
    *,
    max_difference: float | None = None,
    min_ratio: float | None = None,
) -> pd.DataFrame:
    """Each method's score and rank at one held-out gap, on several data sets.

    Parameters
    ----------
    comparisons : dict
        From a data set's name to its result of ``compare``.
    max_difference, min_ratio : float
        One of these: the gap at which ``Comparison.at_gap`` matches the methods. Without
        either, it is that of each comparison's ``constraints``.

    Returns
    -------
    DataFrame
        One row for each method, the best first. Each data set has a column of scores and one of
        ranks, where 1 is the best and ties share their mean. Then come ``mean_rank``, and in
        ``missing`` the reason for each absent score. Methods without a score share the last
        places, and the constant prediction has no rank.

    See Also
    --------
    fairtrain.Comparison.at_gap : One data set, with intervals.

    Examples
    --------
    >>> from fairtrain import FairLogisticRegression, compare, datasets
    >>> data = datasets.make_disparate_impact(random_state=0)
    >>> methods, groups = {"linear": FairLogisticRegression()}, data.sensitive_features
    >>> result = compare(methods, data.data, data.target, sensitive_features=groups, n_points=4)
    >>> rank_methods({"synthetic": result}, max_difference=0.1)["mean_rank"].tolist()
    [1.0, nan]
    """
    given = comparisons.values() if isinstance(comparisons, Mapping) else ()
    if not given or not all(isinstance(each, Comparison) for each in given):
        raise ValueError('comparisons must be a dict such as {"Adult": compare(...)}, not empty.')
    if np.ndim(max_difference) or np.ndim(min_ratio):  # type: ignore[arg-type]
        raise ValueError("Ranks are taken at one gap, not at a list of them.")
    methods = pd.Index([name for each in given for name in each.frontiers], name="method").unique()
    ranked = methods.difference([CONSTANT, RANDOM], sort=False)
    missing: dict[str, list[str]] = {method: [] for method in methods}
    columns: dict[tuple[str, str], pd.Series] = {}
    ranks = []
    for data, comparison in comparisons.items():
        table = comparison.at_gap(max_difference=max_difference, min_ratio=min_ratio)
        table, name = table.set_index("method").reindex(methods), comparison.scorers[0]
        # Rounded, so that one model reached by two routes ties with itself.
        ranks.append(table[name][ranked].round(10).rank(ascending=False, na_option="bottom"))
        columns |= {(data, name): table[name], (data, "rank"): ranks[-1]}
        for method, note in table["note"][table[name].isna()].fillna("not run").items():
            missing[method].append(f"{data}: {note}.")
    columns["mean_rank", ""] = sum(ranks) / len(ranks)
    columns["missing", ""] = pd.Series({name: " ".join(notes) for name, notes in missing.items()})
    return pd.DataFrame(columns, methods).sort_values(("mean_rank", ""), kind="stable")

"""How well a model can tell each row's group from its features."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from ..data.features import Features
from ..data.reader import InputRules, read_sample
from ..data.sample import Sample
from ..data.splits import stratified_positions
from ..data.standardised import Standardised
from ..data.tables import GroupData, Matrix, Table, as_table
from ..stored import public
from ..utils.notices import listing, warn
from ..utils.parameters import Seed, check_integer

PROBED_ROWS = 20_000  # they measure an AUC to about 0.005
# Boosting grows a tree for each group in each round, and needs dense rows.
_MOST_BOOSTED_GROUPS = 10
_MOST_NATIVE_LEVELS = 254  # scikit-learn's limit, less one for a missing level
_FEWEST_SAMPLED_ROWS = 200  # of each group, if that makes no more than PROBED_ROWS in all


@public("fairtrain.metrics")
def group_recoverability(
    X: Table,
    *,
    sensitive_features: GroupData,
    sample_weight: ArrayLike | None = None,
    cv: int = 3,
    max_rows: int | None = PROBED_ROWS,
    missing_groups: str = "raise",
    random_state: Seed = 0,
) -> pd.DataFrame:
    """How well a linear and a tree model recover the group from ``X``, on held-out rows.

    A high score proves that ``X`` gives the group away. A score near chance shows only that
    these two probes did not find it.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        A representation, or any features. Every column is used; strings are encoded inside.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's group. Several columns mean their intersections.
    cv : int, default=3
        The number of stratified folds. Copies of a row share a fold, and count once in a group's
        size. A group that is smaller than this is left out, with a warning.
    max_rows : int or None, default=20000
        Probe a sample of about this many rows, and enough of each group. None uses all.
    random_state : int, RandomState or None, default=0
        Seeds the sample, the folds and the trees.
    sample_weight, missing_groups
        The shared input rules; see the guide. Weights enter the fits and the scores.

    Returns
    -------
    DataFrame
        The rows are ``"linear"`` (logistic regression), ``"trees"`` (gradient boosting; a random
        forest for wide sparse input or over ten groups) and ``"chance"`` (a constant guess). The
        columns are ``auc`` (each group against the rest, averaged), ``balanced_accuracy`` and
        ``accuracy``, from the pooled out-of-fold probabilities.

    See Also
    --------
    fairtrain.find_proxies : Each feature alone, too.

    Examples
    --------
    >>> table = group_recoverability([[0], [1]] * 60, sensitive_features=["a", "b"] * 60)
    >>> table["auc"].to_dict()
    {'linear': 1.0, 'trees': 1.0, 'chance': 0.5}
    """
    check_integer("cv", cv, 2)
    if max_rows is not None:
        check_integer("max_rows", max_rows, 1)
    rules = InputRules(missing_groups=missing_groups)
    sample = read_sample(rules, sample_weight, X=as_table(X), sensitive_features=sensitive_features)
    return probe_groups(with_copies_found(sample, cv), cv, max_rows, random_state)


def with_copies_found(sample: Sample, cv: int) -> Sample:
    """Where most groups are one row repeated, X restates the group, which a probe must show."""
    found = sample.with_originals()
    return found if np.median(_distinct_sizes(found)) >= cv else sample


def _distinct_sizes(sample: Sample) -> np.ndarray:
    """Each group's rows. Copies share a fold, so they count once."""
    (partition,) = sample.partitions
    if sample.originals is None:
        return partition.totals()
    return partition.take(np.unique(sample.originals, return_index=True)[1]).totals()


def probe_groups(sample: Sample, cv: int, max_rows: int | None, random_state: Seed) -> pd.DataFrame:
    """The table of ``group_recoverability``, for a sample ``with_copies_found``."""
    (partition,), features, weight = sample.partitions, sample.features(), sample.weight
    rows, folds, stands_for = _rows_to_probe(sample, cv, max_rows, random_state)
    groups = np.unique(partition.codes[rows], return_inverse=True)[1]
    weight = stands_for if weight is None else stands_for * weight[rows]
    weight /= weight.mean()
    prior = np.bincount(groups, weight) / len(rows)

    # scikit-learn bins weighted rows far more slowly, which a sample's rounding is not worth.
    is_weighted, scores = np.ptp(weight) > 0.01, {}
    for name, (probe, matrix) in _probes(features.take(rows), len(prior), random_state).items():
        probabilities = np.empty((len(rows), len(prior)))
        for fold in range(cv):
            train = folds != fold
            probe.fit(matrix[train], groups[train], weight[train] if is_weighted else None)
            probabilities[~train] = probe.predict_proba(matrix[~train])
        scores[name] = _scores(groups, probabilities, weight, prior)
    scores["chance"] = [0.5, 1 / len(prior), prior.max()]
    columns = ["auc", "balanced_accuracy", "accuracy"]
    return pd.DataFrame.from_dict(scores, orient="index", columns=columns).rename_axis("probe")


def _rows_to_probe(
    sample: Sample, cv: int, max_rows: int | None, random_state: Seed
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows to probe, the fold of each, and how many rows each stands for."""
    (partition,) = sample.partitions
    sizes, codes = _distinct_sizes(sample), partition.codes
    usable = sizes >= cv
    if not usable.all():
        small = listing(partition.labels[group] for group in np.flatnonzero(~usable))
        problem = f"The groups {small} have fewer rows than the {cv} folds"
        if usable.sum() < 2:
            raise ValueError(f"{problem}, which leaves no two groups to tell apart.")
        warn(f"{problem}, and are left out.")
    wanted = np.ceil(sizes * (max_rows or np.inf) / partition.totals().sum())
    fewest = max(min(_FEWEST_SAMPLED_ROWS, PROBED_ROWS // len(sizes)), cv)
    wanted = np.minimum(np.maximum(wanted, fewest), sizes)
    share = np.append(usable * wanted / sizes, 0.0)[codes]
    positions = stratified_positions(sample, random_state)
    rows = np.flatnonzero(positions < share)
    return rows, (positions[rows] / share[rows] * cv).astype(int), 1 / share[rows]


def _probe_matrix(features: Features) -> Matrix:
    if not features.numeric.shape[1] + sum(features.level_counts):
        return np.zeros((len(features), 1))
    matrix = Standardised.learn(features).matrix()
    if sparse.issparse(matrix):  # scikit-learn's trees refuse 64-bit indices
        matrix.indices, matrix.indptr = sparse.safely_cast_index_arrays(matrix)
    return matrix


def _probes(features: Features, n_groups: int, random_state: Seed) -> dict[str, tuple[Any, Any]]:
    """Each probe, with the matrix that it reads."""
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    matrix, n_numeric = _probe_matrix(features), features.numeric.shape[1]
    linear = LogisticRegression(max_iter=1000), matrix
    has_few_levels = 0 < max(features.level_counts, default=0) <= _MOST_NATIVE_LEVELS
    if n_groups > _MOST_BOOSTED_GROUPS or (sparse.issparse(matrix) and not has_few_levels):
        forest = RandomForestClassifier(50, min_samples_leaf=5, random_state=random_state)
        return {"linear": linear, "trees": (forest, matrix)}
    trees = HistGradientBoostingClassifier(
        early_stopping=False, l2_regularization=1.0, random_state=random_state
    )
    if has_few_levels:  # a column of codes costs the trees no more than one of its indicators
        matrix = np.column_stack([features.numeric, *features.codes])
        trees.set_params(categorical_features=np.arange(matrix.shape[1]) >= n_numeric)
    return {"linear": linear, "trees": (trees, matrix)}


def _scores(
    groups: np.ndarray, probabilities: np.ndarray, weight: np.ndarray, prior: np.ndarray
) -> list[float]:
    from sklearn.metrics import balanced_accuracy_score, roc_auc_score

    areas = [
        roc_auc_score(groups == group, column, sample_weight=weight)
        for group, column in enumerate(probabilities.T)
    ]
    # Dividing by the prior gives the guess that is best when every group counts alike.
    balanced = (probabilities / prior).argmax(axis=1)
    return [
        float(np.mean(areas)),
        balanced_accuracy_score(groups, balanced, sample_weight=weight),
        float(np.average(probabilities.argmax(axis=1) == groups, weights=weight)),
    ]

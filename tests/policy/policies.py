"""People with several attributes, and a check of any policy that uses none of the package."""

import numpy as np
import pandas as pd

ROWS_OF = {
    "demographic_parity": [None],
    "equal_opportunity": [1],
    "predictive_equality": [0],
    "equalized_odds": [1, 0],
}


def applicants(seed, n_rows=1500, tied=False):
    """The first three columns of X are blind to every attribute."""
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet([0.8, 0.6], n_rows)
    people = pd.DataFrame(
        {
            "sex": rng.choice(["f", "m"], n_rows),
            "race": rng.choice(["a", "b", "c", "rare"], n_rows, p=[0.5, 0.3, 0.19, 0.01]),
            "job": rng.choice(["office", "shop"], n_rows),
            "p0": chances[:, 0],
            "p1": chances[:, 1],
        }
    )
    hidden = rng.random(n_rows) < chances[:, 1]
    members = np.column_stack([people.sex == "f", people.race == "b", people.race == "c", hidden])
    X = rng.normal(size=(n_rows, 7))
    X[:, 3:] += members @ (rng.normal(0, 0.2, (4, 4)) + np.diag(rng.choice([-0.7, 0.7], 4)))
    y = (X @ [1.5, -1, 0.7, 0.5, 0.4, -0.4, 0.4] + rng.logistic(size=n_rows) > 0.5).astype(int)
    return X.round() if tied else X, y, people


def favoured(scores, weight, share):
    """The highest scores, up to that share of the weight, with no tie divided."""
    above = pd.Series(weight).groupby(-scores.round(9)).sum().cumsum() / weight.sum()
    return above[-scores.round(9)].to_numpy() <= share + 1e-12


def rates(requirement, people, events, rows, weight, min_group_size):
    """Each set of rates that is compared: by stratum, and for probabilities by estimate."""
    strata = people[requirement.within] if requirement.within else np.zeros(len(people))
    for _, part in people.groupby(strata):
        at, by = part.index, requirement.by
        if requirement.probabilities:
            members = part[list(requirement.probabilities)]
        else:
            labels = part[list(by)].apply(tuple, axis=1) if isinstance(by, tuple) else part[by]
            members = pd.get_dummies(labels, dtype=float)
            members = members.loc[:, members.sum() >= (min_group_size or 0)]
        weighted = members.T * weight[at]
        counts = [weighted @ x[at].astype(float) for x in (events & rows, rows)]
        yield (counts[0] / counts[1]).dropna()
        if requirement.probabilities:
            solved = [np.linalg.solve(weighted @ members, x) for x in counts]
            yield pd.Series(solved[0] / solved[1], members.columns).clip(0, 1)


def gaps(requirement, people, y, is_favoured, weight, favorable_label=1, min_group_size=None):
    """The largest difference and the smallest ratio at one cut-off."""
    spans = []
    for label in ROWS_OF[requirement.criterion]:
        rows = np.ones(len(y), bool) if label is None else y == label
        counts_favour = label is None or favorable_label == 1
        events = is_favoured if counts_favour else ~is_favoured
        for found in rates(requirement, people, events, rows, weight, min_group_size):
            if requirement.reference is None:
                spans.append((found.min(), found.max()))
            else:
                others, own = found.drop(requirement.reference), found[requirement.reference]
                spans.append((others.min(), own) if counts_favour else (own, others.max()))
    low, high = np.transpose(spans)
    return (high - low).max(), (low / np.where(high > 0, high, np.nan)).min()


def worst_gaps(requirement, people, y, scores, decisions, weight, *settings):
    """Over the decisions and the further cut-offs. A higher score is more favourable."""
    cuts = [decisions, *(favoured(scores, weight, share) for share in requirement.shares)]
    found = np.array([gaps(requirement, people, y, x, weight, *settings) for x in cuts])
    return found[:, 0].max(), found[:, 1].min()

"""Every method's trials, as joblib tasks."""

import re
from collections.abc import Sequence
from dataclasses import replace

from joblib import Parallel, delayed
from sklearn import get_config

from ...data.sample import Sample
from ...utils.notices import Notice, progress_bar
from .cross_validation import Split
from .measures import Measures, Trial
from .trials import Method, run_task


def run_methods(
    methods: Sequence[Method],
    rows: Sample,
    splits: Sequence[Split],
    measures: Measures,
    n_jobs: int | None,
    progress: bool,
) -> tuple[list[list[list[Trial]]], list[dict[str, Notice]]]:
    """For each method: its trials by candidate and split, and its distinct warnings."""
    tasks = [
        (position, points, split)
        for position, method in enumerate(methods)
        for every in [range(len(method.values))]
        for points in ([every] if method.shares_work else [[point] for point in every])
        for split in splits
    ]
    config = get_config()  # it belongs to this thread, so the workers need a copy
    calls = (
        delayed(run_task)(
            replace(methods[m], values=[methods[m].values[p] for p in points]),
            *(rows, split, measures, config),
        )
        for m, points, split in tasks
    )
    try:  # scikit-learn's Parallel would reset the warning filters in threads
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:  # this backend returns nothing until all is done
        parallel = Parallel(n_jobs)
    trials: list[list[list[Trial]]] = [[[] for _ in method.values] for method in methods]
    raised: list[dict[str, Notice]] = [{} for _ in methods]
    total = sum(len(points) for _, points, _ in tasks)
    with progress_bar(total, "Fitting", progress) as bar:
        for (m, points, _), (done, caught) in zip(tasks, parallel(calls), strict=True):
            for point, trial in zip(points, done, strict=True):
                trials[m][point].append(trial)
            for category, message in caught:
                # The same warning comes with other figures from every point and split.
                raised[m].setdefault(re.sub(r"\d[\d.,e+-]*", "", message), (category, message))
            bar.update(len(points))
    return trials, raised

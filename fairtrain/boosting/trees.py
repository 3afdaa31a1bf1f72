"""Growing ensembles in LightGBM.

Its ``num_threads`` is one variable for the whole process, and a change during another thread's
call overruns that call's buffers. So it is never set. LightGBM then asks OpenMP, whose count
belongs to the calling thread, and a call that wants another count gets a thread of its own.
"""

import functools
import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit
from threadpoolctl import ThreadpoolController

from ..utils.threads import Result

Tick = Callable[[int], None]  # counts trees for a progress bar, and raises if the fit must stop


def import_lightgbm() -> Any:
    try:
        import lightgbm
    except ImportError as error:
        raise ImportError(
            "The corrections need LightGBM, the extra fairtrain[boosting]: pip install lightgbm"
        ) from error
    return lightgbm


def leaves_for(n_rows: int) -> int:
    """The size of tree that does not overfit so many rows."""
    return min(4 + n_rows // 1500, 31)


@functools.cache
def _openmp() -> Any:
    import_lightgbm()
    return ThreadpoolController().select(user_api="openmp")


def allowed_threads() -> int:
    """What OpenMP may use, which joblib lowers in its workers."""
    return min((library.num_threads for library in _openmp().lib_controllers), default=1)


def workers(n_workers: int, n_threads: int) -> ThreadPoolExecutor:
    """Python threads, in each of which LightGBM uses ``n_threads``."""
    return ThreadPoolExecutor(n_workers, initializer=lambda: _openmp().limit(limits=n_threads))


def suits_this_thread(n_threads: int) -> bool:
    """A forked process inherits this thread's OpenMP team without its threads, and would hang."""
    is_child = multiprocessing.parent_process() is not None
    return n_threads == allowed_threads() and (n_threads == 1 or not is_child)


def on_threads(n_threads: int, call: Callable[[], Result]) -> Result:
    """Call LightGBM with so many threads, or with as many as are allowed if that is 0."""
    if suits_this_thread(n_threads := n_threads or allowed_threads()):
        return call()
    with workers(1, n_threads) as pool:
        return pool.submit(call).result()


@functools.lru_cache(maxsize=8)
def parsed(model: str) -> Any:
    """Estimators keep only the text, so that their state is plain and ``predict`` leaves it be."""
    return import_lightgbm().Booster(model_str=model)


def raw_scores(model: str, matrix: Any, n_threads: int) -> np.ndarray:
    return on_threads(n_threads, lambda: parsed(model).predict(matrix, raw_score=True))


@dataclass(frozen=True)
class Ensemble:
    """LightGBM's text of some trees, and their raw score for every row, fitted or held."""

    text: str
    n_trees: int
    learning_rate: float
    output: np.ndarray


class BinnedRows:
    """The features in LightGBM's bins, which all folds share. No label enters them."""

    def __init__(self, matrix: Any, categorical: list[int], parameters: dict[str, Any]) -> None:
        # Without the filter, a table with no column to split on gives a constant and no error.
        self.parameters: dict[str, Any] = parameters | {
            "deterministic": True,
            "force_row_wise": True,
            "feature_pre_filter": False,
            "verbose": -1,
        }
        dataset = import_lightgbm().Dataset
        self._rows = dataset(matrix, categorical_feature=categorical, params=self.parameters)
        self._rows.construct()

    def grower(self, held: np.ndarray) -> "Grower":
        is_held = np.zeros(self._rows.num_data(), dtype=bool)
        is_held[held] = True
        parts = [np.flatnonzero(~is_held), np.flatnonzero(is_held)]
        subsets = [self._rows.subset(part.tolist()).construct() for part in parts]
        # LightGBM fails on a subsample of less than a row.
        bagging = min(max(self.parameters["bagging_fraction"], 2 / len(parts[0])), 1.0)
        return Grower(parts, subsets, self.parameters | {"bagging_fraction": bagging})


@dataclass(frozen=True)
class Grower:
    """Grows ensembles on one part of the rows, and stops them by the other."""

    parts: Sequence[np.ndarray]
    subsets: Sequence[Any]
    parameters: dict[str, Any]

    def grow(
        self,
        target: np.ndarray,
        weight: np.ndarray | None,
        n_rounds: int,
        patience: int | None,
        tick: Tick,
        start: np.ndarray | None = None,
        **parameters: Any,
    ) -> Ensemble:
        """Boost from the scores ``start``. With ``patience``, keep the held rows' best round."""
        for part, subset in zip(self.parts, self.subsets, strict=True):
            subset.set_label(target[part])
            subset.set_field("weight", None if weight is None else weight[part])
            subset.set_field("init_score", None if start is None else start[part])
        parameters = self.parameters | parameters
        booster = import_lightgbm().Booster(parameters, self.subsets[0])
        booster.add_valid(self.subsets[1], "held")
        least, best = np.inf, 0
        for n_trees in range(1, n_rounds + 1):
            booster.update()
            tick(1)
            loss = booster.eval_valid()[0][2] if patience else -n_trees
            if loss < least:
                least, best = loss, booster.current_iteration()
            elif n_trees - best >= (patience or 0):
                break
        for _ in range(booster.current_iteration() - best):
            booster.rollback_one_iter()
        output = np.empty(len(target))
        for part, values in zip(self.parts, _outputs(booster), strict=True):
            output[part] = values
        if parameters["objective"] == "binary":
            output = logit(np.clip(output, 1e-300, 1 - 1e-16))
        elif parameters["objective"] != "l2":
            output = np.log(np.maximum(output, 1e-300))
        return Ensemble(booster.model_to_string(), best, parameters["learning_rate"], output)


def _outputs(booster: Any) -> list[np.ndarray]:
    """LightGBM has these already and shows them to a metric, which saves walking every tree."""
    outputs = []

    def keep(values: np.ndarray, _: Any) -> tuple[str, float, bool]:
        outputs.append(values.copy())
        return "", 0.0, False

    booster.eval_train(keep)
    booster.eval_valid(keep)
    return outputs

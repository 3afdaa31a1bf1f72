"""The benchmark matrix: which task runs on which input."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

import fairtrain as ft
from fairtrain import baselines

from . import tasks
from .data import Data, real, synthetic, synthetic_frame, synthetic_sparse
from .gradients import gradient_entries
from .report import results_folder
from .tasks import Task, fitting, unconstrained
from .timing import Cell, Entry


def _training_part(name: str, storage: str) -> Data:
    return real(name).split(0)[0].stored_as(storage)


def _memory_mapped() -> Data:
    data, file = synthetic(10**7, 50, dtype=np.float32), results_folder() / "rows.npy"
    np.save(file, data.X)
    mapped = np.load(file, mmap_mode="r")
    file.unlink()
    return replace(data, X=mapped)


INPUTS: dict[str, Callable[[], Data]] = {
    **{
        f"Adult, {storage}": partial(_training_part, "Adult", storage)
        for storage in ("dense", "float32", "sparse", "pandas", "polars")
    },
    "COMPAS": partial(_training_part, "COMPAS", "dense"),
    "500 x 5": partial(synthetic, 500, 5),
    "1k x 5": partial(synthetic, 1000, 5),
    "1k x 100": partial(synthetic, 1000, 100),
    "1k x 5k": partial(synthetic, 1000, 5000),
    "5k x 1k": partial(synthetic, 5000, 1000),
    "20k x 30": partial(synthetic, 20_000, 30),
    "100k x 10": partial(synthetic, 100_000, 10),
    "100k x 50k sparse": partial(synthetic_sparse, 100_000, 50_000),
    "200k x 20, 50 groups": partial(synthetic, 200_000, 20, n_groups=50),
    "200k x 20, 200 groups": partial(synthetic, 200_000, 20, n_groups=200),
    "300k x 11 strings, pandas": partial(synthetic_frame, 300_000),
    "300k x 11 strings, polars": lambda: synthetic_frame(300_000).stored_as("polars"),
    "1M x 5": partial(synthetic, 10**6, 5),
    "1M x 5, 20 groups": partial(synthetic, 10**6, 5, n_groups=20),
    "1M x 50 correlated": partial(synthetic, 10**6, 50, correlation=0.9),
    "1M x 50 float32": partial(synthetic, 10**6, 50, dtype=np.float32),
    "10M x 50 float32, mapped": _memory_mapped,
}
SHAPES = [name for name in INPUTS if name not in ("COMPAS", "1M x 5", "1M x 5, 20 groups")]
FEW_SHAPES = ["Adult, dense", "Adult, sparse", "Adult, pandas", "1k x 5", "5k x 1k"]
FEW_SHAPES += ["100k x 50k sparse", "300k x 11 strings, polars", "1M x 50 correlated"]
CELLS: list[Cell] = []


def _entries(task: Task, name: str) -> list[Entry]:
    return task(INPUTS[name]())


def add(section: str, label: str, task: Task, inputs: Sequence[str]) -> None:
    CELLS.extend(Cell(section, label, name, partial(_entries, task, name)) for name in inputs)


covariance, fair = ft.CovarianceLogisticRegression, ft.FairLogisticRegression
boosting = ft.FairGradientBoostingClassifier(
    n_estimators=100, num_leaves=31, early_stopping_rounds=None
)
robust, lipschitz = ft.RobustLogisticRegression(), ft.LipschitzLogisticRegression()
ADULT = ["Adult, dense"]

section = "Against an unconstrained fit"
add(section, "Covariance", fitting(covariance(), unconstrained), SHAPES)
add(section, "Covariance, FPR", fitting(covariance("predictive_equality"), unconstrained), ADULT)
add(
    section,
    "Covariance, odds",
    fitting(covariance("equalized_odds"), unconstrained),
    FEW_SHAPES[:3],
)
add(section, "Fair", fitting(fair(), unconstrained), [*FEW_SHAPES, "1M x 50 float32", SHAPES[-1]])
add(section, "Fair, odds", fitting(fair("equalized_odds"), unconstrained), ADULT)
add(
    section,
    "Fair, confidence",
    fitting(fair(max_difference=0.05, confidence=0.95), unconstrained),
    ADULT,
)
add(
    section,
    "Representation",
    fitting(ft.LearnedFairRepresentation(), unconstrained),
    [*FEW_SHAPES[:3], FEW_SHAPES[-1]],
)
add(
    section,
    "Reweighing",
    fitting(baselines.ReweighingClassifier(), unconstrained),
    ["Adult, pandas"],
)
add(
    section,
    "Relabeling",
    fitting(baselines.RelabelingClassifier(), unconstrained),
    ["Adult, pandas"],
)
add(section, "Boosting", fitting(boosting, tasks.lightgbm), ["Adult, pandas", "1k x 5", "1M x 5"])

section = "Against peers that do the same job"
add(section, "Covariance", fitting(covariance(), tasks.reference_solver), ADULT)
add(section, "Covariance", fitting(covariance(), tasks.lego), ["COMPAS"])
add(
    section,
    "Covariance, FPR",
    fitting(covariance("predictive_equality"), tasks.reference_solver),
    ["COMPAS"],
)
add(section, "Fair", fitting(fair(), tasks.reduction), [*ADULT, "COMPAS"])
add(section, "Fair, odds", fitting(fair("equalized_odds"), tasks.reduction), ADULT)
add(section, "Boosting", fitting(boosting, tasks.boosted_reduction), ADULT)
add(section, "Reduction", fitting(baselines.ReductionClassifier(), tasks.reduction), ["COMPAS"])
add(section, "Robust", fitting(robust, tasks.cvxpy_model), ["Adult, sparse"])
add(section, "Lipschitz", fitting(lipschitz, tasks.cvxpy_model), ["Adult, sparse"])
add(section, "Group thresholds", tasks.thresholds, ["1M x 5"])
for peer in ("PyTorch", "AIF360", "fairlearn"):
    add(section, "Representation gradient", partial(gradient_entries, peer=peer), ADULT)
add(section, "parity_difference", tasks.metric, ["500 x 5", "1M x 5, 20 groups"])
add(section, "audit", tasks.auditing(0), ["500 x 5", "1M x 5, 20 groups"])
add(section, "audit, intervals", tasks.auditing(1), ["1M x 5, 20 groups"])
add(section, "predict one row", tasks.predicting(fair(), 1), FEW_SHAPES[:3] + ["Adult, polars"])  # noqa: RUF005
add(section, "predict", tasks.predicting(fair(), None), ["Adult, pandas", "1M x 50 float32"])
add(section, "New process", tasks.new_process, ADULT)

section = "Sweeps and scaling"
add(section, "Covariance path", tasks.path, [*ADULT, "Adult, pandas"])
add(
    section,
    "Loss budget",
    fitting(ft.MinimumCovarianceLogisticRegression(), tasks.plain_fit),
    ADULT,
)
add(
    section,
    "Fair",
    fitting(fair(), tasks.two_groups),
    ["200k x 20, 50 groups", "200k x 20, 200 groups"],
)
add(section, "Covariance frontier", tasks.frontier(covariance()), ["Adult, pandas"])
add(section, "Fair frontier", tasks.frontier(fair()), ["Adult, pandas"])

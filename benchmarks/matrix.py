"""The benchmark matrix: which task runs on which input."""

from collections.abc import Iterable
from functools import partial

from lightgbm import LGBMClassifier
from sklearn.base import clone

import fairtrain as ft
from fairtrain import baselines

from .inputs import INPUTS, SHAPES
from .tasks import (
    cutoffs,
    fits,
    metrics,
    policies,
    predictions,
    probes,
    serving,
    sweeps,
    transforms,
)
from .tasks.fits import fitting, unconstrained
from .tasks.gradients import gradient_entries
from .tasks.predictions import predicting
from .timing import Cell, Entry, Task

CELLS: list[Cell] = []


def _entries(task: Task, name: str) -> list[Entry]:
    return task(INPUTS[name]())


def add(label: str, task: Task, inputs: Iterable[str]) -> None:
    """Add a cell for each input, under the current ``section``."""
    CELLS.extend(Cell(section, label, name, partial(_entries, task, name)) for name in inputs)


ADULT, ADULT_FRAME = ["Adult, dense"], ["Adult, pandas"]
ADULT_STORAGES = ["Adult, dense", "Adult, sparse", "Adult, pandas"]
FAIR_SHAPES = [*ADULT_STORAGES, "1k x 5", "5k x 1k", "20k x 30", "20k x 200", "20k x 1k"]
FAIR_SHAPES += ["50k x 5", "100k x 10", "100k x 50k sparse", "Dutch, pandas", "Taiwan, pandas"]
FAIR_SHAPES += ["300k x 11 strings, polars", "1M x 50 correlated", "1M x 50 float32"]
FAIR_SHAPES += ["1M x 50 float32, mapped", "10M x 50 float32, mapped"]
REAL_FRAMES = ["Adult, pandas", "COMPAS, pandas", "Dutch, pandas"]
OTHER_REAL = [f"{name}, pandas" for name in ("German", "Law School", "Dutch", "Taiwan")]
# A small and a large input each, of which one has strings.
FEATURES = ["1k x 5", "100k x 11 strings, pandas"]
OUTCOMES = ["500 x 5", "100k x 5, 20 named groups"]

covariance, fair = ft.CovarianceLogisticRegression, ft.FairLogisticRegression
robust, lipschitz = ft.RobustLogisticRegression(), ft.LipschitzLogisticRegression()
reweighing, representation = baselines.ReweighingClassifier(), ft.LearnedFairRepresentation()
# LightGBM's defaults, which the peer gets too. Our trees are the total over the folds.
boosting = ft.FairGradientBoostingClassifier(
    n_estimators=100,
    early_stopping_rounds=None,
    learning_rate=0.1,
    num_leaves=31,
    colsample_bytree=1.0,
    reg_lambda=0.0,
    min_child_samples=20,
)
boosting_odds = clone(boosting).set_params(criterion="equalized_odds")
correction = ft.FairCorrectionClassifier(LGBMClassifier(verbose=-1))

section = "Against an unconstrained fit"
add("Covariance", fitting(covariance(), unconstrained), SHAPES)
add("Covariance, FPR", fitting(covariance("predictive_equality"), unconstrained), ADULT)
add("Covariance, odds", fitting(covariance("equalized_odds"), unconstrained), ADULT_STORAGES)
add("Fair", fitting(fair(), unconstrained), FAIR_SHAPES)
add("Fair, odds", fitting(fair("equalized_odds"), unconstrained), ADULT)
add("Fair, monotone", fitting(fair(monotone_constraints=[1] * 30), unconstrained), ["20k x 30"])
add("Scorecard", fitting(ft.FairScorecardClassifier(), unconstrained), [*FEATURES, "1M x 5"])
add("Fair, confidence", fitting(fair(max_difference=0.05, confidence=0.95), unconstrained), ADULT)
add(
    "Representation",
    fitting(representation, unconstrained),
    [*ADULT_STORAGES, "1M x 50 correlated"],
)
add(
    "Representation, soft",
    fitting(ft.LearnedFairRepresentation(assignment="soft"), unconstrained),
    [*ADULT, "1M x 50 correlated"],
)
add("Reweighing", fitting(reweighing, unconstrained), ADULT_FRAME)
add("Relabeling", fitting(baselines.RelabelingClassifier(), unconstrained), ADULT_FRAME)
add("Dropping a column", fitting(baselines.ColumnDropClassifier(), unconstrained), ADULT_FRAME)
add(
    "Boosting",
    fitting(boosting, fits.lightgbm),
    [*REAL_FRAMES, "Adult, sparse", "1k x 5", "20k x 30", "20k x 200", "1M x 5"],
)
add("Boosting, odds", fitting(boosting_odds, fits.lightgbm), REAL_FRAMES)
add(
    "Boosting, defaults",
    fitting(ft.FairGradientBoostingClassifier(), fits.lightgbm_as_grown),
    ADULT_FRAME,
)
add("Correction", fitting(correction, fits.wrapped_alone), [*ADULT_FRAME, "1k x 5", "1M x 5"])
add("Linear regression", cutoffs.linear_regression, ADULT_FRAME)
add("Boosted regression", cutoffs.boosted_regression, ADULT_FRAME)

section = "Against peers that do the same job"
add("Covariance", fitting(covariance(), fits.reference_solver), ADULT)
add("Covariance", fitting(covariance(), fits.lego), ["COMPAS"])
add(
    "Covariance, FPR", fitting(covariance("predictive_equality"), fits.reference_solver), ["COMPAS"]
)
add("Fair", fitting(fair(), fits.reduction), [*ADULT, "COMPAS", *OTHER_REAL])
add("Fair, odds", fitting(fair("equalized_odds"), fits.reduction), ADULT)
add("Boosting", fitting(boosting, fits.boosted_reduction), ADULT)
for label, limit in (("Scorecard, no bound", 1.0), ("Scorecard", 0.02)):
    scorecard = ft.FairScorecardClassifier(max_difference=limit)
    add(label, fitting(scorecard, fits.optbinning), [*ADULT_FRAME, "Taiwan, pandas"])
add("Correction", fitting(correction, fits.wrapped_reduction), [*ADULT, "COMPAS"])
add("Reduction", fitting(baselines.ReductionClassifier(), fits.reduction), ["COMPAS"])
add("Reweighing", fitting(reweighing, fits.reweighing), [*FEATURES, *ADULT_FRAME])
add("Robust", fitting(robust, fits.cvxpy_model), ["Adult, sparse"])
add("Lipschitz", fitting(lipschitz, fits.cvxpy_model), ["Adult, sparse"])
add("Group thresholds", fits.thresholds, ["1M x 5"])
for peer in ("PyTorch", "AIF360", "fairlearn"):
    add(f"Representation gradient, {peer}", partial(gradient_entries, peer=peer), ADULT)
add("Representation transform", transforms.memberships, [*FEATURES, "1M x 5"])
for method in ("fit", "transform"):
    add(f"Residuals {method}", transforms.residuals(method), [*FEATURES, "1M x 5"])
add("parity_difference", metrics.parity("difference"), ["500 x 5", "1M x 5, 20 groups"])
add("score_difference", cutoffs.metric, ["500 x 5", "1M x 5"])
add("parity_ratio", metrics.parity("ratio"), OUTCOMES)
add("group_rates", metrics.rates, OUTCOMES)
add("calibration_by_group", metrics.calibration, OUTCOMES)
add("make_parity_scorer", metrics.scorer, FEATURES)
add("consistency", metrics.consistency, ["1k x 11 strings, pandas", "50k x 5"])
add("lipschitz_violations", metrics.lipschitz, ["1k x 5", "10k x 11 strings, pandas"])
add("audit", metrics.auditing(0), ["500 x 5", "1M x 5, 20 groups"])
add("audit, intervals", metrics.auditing(1), ["1M x 5, 20 groups"])
add("audit_change", metrics.model_change, ["1k x 5", "Adult, pandas"])
add("group_recoverability", probes.recoverability, FEATURES)
add("find_proxies", probes.proxies, ["1k x 11 strings, pandas", "100k x 10"])
add("flip_test", probes.flips, FEATURES)
add(
    "predict one row",
    predicting(fair(), 1, predictions.logistic),
    [*ADULT_STORAGES, "Adult, polars"],
)
add("predict", predicting(fair(), None, predictions.logistic), [*ADULT_FRAME, "1M x 50 float32"])
for label, n_rows in (("Boosting predict one row", 1), ("Boosting predict", None)):
    add(label, predicting(boosting, n_rows, predictions.lightgbm), [*ADULT_FRAME, "20k x 30"])
SERVED = {"Fair": fair(), "Scorecard": ft.FairScorecardClassifier(), "Boosting": boosting}
for label, learner in SERVED.items():
    n_explained = 2000 if label == "Boosting" else None  # SHAP values are slow
    add(f"{label} reasons", serving.explaining(learner, n_explained), ADULT_FRAME)
    add(f"{label} ONNX one row", serving.running_onnx(learner, 1), ADULT_FRAME)
    add(f"{label} ONNX", serving.running_onnx(learner, None), ADULT_FRAME)
add("New process", predictions.new_process, ADULT)

section = "Sweeps and scaling"
add("Covariance path", sweeps.path, [*ADULT, *ADULT_FRAME])
add("Loss budget", fitting(ft.MinimumCovarianceLogisticRegression(), fits.plain_fit), ADULT)
MANY_GROUPS = [f"200k x 20, {n} groups" for n in (20, 50, 200)]
add("Fair", fitting(fair(), fits.two_groups), MANY_GROUPS)
# With 200 groups of 1,000 rows, chance alone gives a gap of 0.09, and 0.02 leaves only a constant.
add("Fair, within 0.1", fitting(fair(max_difference=0.1), fits.two_groups), MANY_GROUPS[-1:])
add("Fair frontier", sweeps.against_two_groups, MANY_GROUPS[::2])
for label, learner in (("Fair", fair()), ("Boosting", boosting)):
    shapes = [*ADULT_FRAME, "1k x 5", "100k x 10"]
    add(f"{label}, three attributes and a rate", policies.three_attributes(learner), shapes)
    add(f"{label}, probabilities", policies.by_probabilities(learner), ["20k x 30"])
add("Fair, every cut-off", cutoffs.ranking(fair()), ADULT_FRAME)
add("Boosting, every cut-off", cutoffs.ranking(ft.FairGradientBoostingClassifier()), ADULT_FRAME)
add("Covariance frontier", sweeps.frontier(covariance(), sweeps.logistic), ADULT_FRAME)
add("Fair frontier", sweeps.frontier(fair(), sweeps.logistic), ADULT_FRAME)
policy = fair(constraints=[ft.Parity(cutoffs=[0.5])], selection_rate=0.3)
add("Policy frontier", sweeps.frontier(policy, sweeps.logistic), ADULT_FRAME)
add("Boosting frontier", sweeps.frontier(boosting, sweeps.lightgbm), ["1k x 5", *ADULT_FRAME])
add("compare", sweeps.comparison, ["1k x 5", "10k x 11 strings, pandas"])

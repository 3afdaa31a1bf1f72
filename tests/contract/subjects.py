"""Every estimator, one way to fit and question any of them, and the rules each is exempt from."""

import inspect
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

import fairtrain
from fairtrain import baselines


@dataclass(frozen=True)
class Subject:
    """An estimator class, with the settings that keep its tests quick."""

    kind: type
    settings: dict = field(default_factory=dict)
    alias: str = ""  # for a second subject of one class

    @property
    def name(self):
        return self.alias or self.kind.__name__

    def takes(self, parameter):
        return parameter in inspect.signature(self.kind).parameters

    def make(self, **parameters):
        return self.kind(**{**self.settings, **parameters})

    def fit(self, X, y, groups, sample_weight=None, **parameters):
        return call(self.make(**parameters).fit, X, y, sample_weight, groups=groups)

    def answers(self, X, y, groups, sample_weight=None, **parameters):
        """What a model fitted on these rows says of them."""
        return answers(self.fit(X, y, groups, sample_weight, **parameters), X, groups)


FEW_TREES = {"n_estimators": 20, "learning_rate": 0.1}
SOFT = {"n_prototypes": 4, "assignment": "soft", "fairness_weight": 0.2}
SUBJECTS = [
    Subject(fairtrain.CovarianceLogisticRegression),
    Subject(fairtrain.MinimumCovarianceLogisticRegression),
    Subject(fairtrain.FairLogisticRegression),
    Subject(fairtrain.FairScorecardClassifier),
    Subject(fairtrain.FairLinearRegression, {"max_difference": 0.15}),
    Subject(fairtrain.RobustLogisticRegression, {"min_group_share": 0.9}),
    Subject(fairtrain.LipschitzLogisticRegression),
    Subject(fairtrain.FairGradientBoostingClassifier, FEW_TREES),
    Subject(fairtrain.FairGradientBoostingRegressor, {**FEW_TREES, "max_difference": 0.1}),
    Subject(fairtrain.FairCorrectionClassifier),
    Subject(fairtrain.LearnedFairRepresentation, SOFT, "SoftRepresentation"),
    Subject(fairtrain.LearnedFairRepresentation),
    Subject(fairtrain.CounterfactualResiduals),
    Subject(baselines.GroupThresholdClassifier),
    Subject(baselines.ReweighingClassifier),
    Subject(baselines.RelabelingClassifier),
    Subject(baselines.ColumnDropClassifier),
    Subject(baselines.ReductionClassifier, {"max_iter": 4}),
]

GROUPLESS = ["RobustLogisticRegression", "LipschitzLogisticRegression"]
RESIDUALS = ["CounterfactualResiduals"]
REGRESSORS = ["FairLinearRegression", "FairGradientBoostingRegressor"]
RANDOMISED = ["GroupThresholdClassifier", "ReductionClassifier"]
COVARIANCE = ["CovarianceLogisticRegression", "MinimumCovarianceLogisticRegression"]
BOUNDED = ["FairLogisticRegression", "FairScorecardClassifier", "FairGradientBoostingClassifier"]
CORRECTED = [
    "FairGradientBoostingClassifier",
    "FairCorrectionClassifier",
    "FairGradientBoostingRegressor",
]
UNBOUNDED = ["ReweighingClassifier", "RelabelingClassifier", "SoftRepresentation"]
NO_BOUND = [*GROUPLESS, *RESIDUALS, *UNBOUNDED, "ColumnDropClassifier"]

# What a test may ask for with its `needs` mark, the only estimators that lack it, and why.
EXEMPTIONS = {
    "groups": [(GROUPLESS, "the method is defined without groups")],
    "labels": [(RESIDUALS, "a transformer that never reads y")],
    "classes": [(REGRESSORS, "y is a number, and nothing is decided")],
    "sparse": [(RESIDUALS, "a residual of a sparse column is dense")],
    "criterion": [
        (GROUPLESS + RESIDUALS, "the method compares no rates"),
        (REGRESSORS, "a number has no error rates"),
        (
            [*UNBOUNDED, "MinimumCovarianceLogisticRegression"],
            "the method is defined for demographic parity only",
        ),
    ],
    "bound": [(NO_BOUND, "the method has no bound between groups")],
    "bound on a rate": [
        (NO_BOUND, "the method has no bound between groups"),
        (COVARIANCE, "the bound is on a covariance, and zero weights always meet it"),
    ],
    "fixed decisions": [(RANDOMISED, "decisions are drawn at random; the chances are compared")],
    "unreachable bound": [
        (RANDOMISED, "a coin toss meets every bound that they take"),
        (["LearnedFairRepresentation"], "one prototype meets every bound that it takes"),
        (REGRESSORS, "a constant meets every difference"),
    ],
    "no random split": [
        (
            ["GroupThresholdClassifier", *CORRECTED],
            "the bound is met on random parts of the rows, by models that were not fitted to them",
        ),
        (["ColumnDropClassifier"], "the drops are judged on a random part of the rows"),
    ],
    "levels as indicators": [
        (CORRECTED, "trees split on sets of levels, not on indicators"),
        (["FairScorecardClassifier"], "each indicator would be a column with two bins"),
    ],
    "wrapped estimator": [
        (
            [*GROUPLESS, *COVARIANCE, *BOUNDED, "LearnedFairRepresentation", "SoftRepresentation"],
            "it wraps none",
        ),
        (REGRESSORS, "it wraps none"),
    ],
}


def exemption(name, need):
    return next((reason for names, reason in EXEMPTIONS[need] if name in names), None)


def call(method, *arguments, groups):
    """Pass the groups if the method takes them."""
    if groups is None or "sensitive_features" not in inspect.signature(method).parameters:
        return method(*arguments)
    return method(*arguments, sensitive_features=groups)


def fit_with_strings(subject, X, y, groups):
    """Only a numeric column can have a residual."""
    parents = {"income" if hasattr(X, "columns") else 0: ["group"]}
    return subject.fit(X, y, groups, **{"parents": parents} if subject.takes("parents") else {})


def answers(model, X, groups):
    """The probabilities of a classifier, or the output of a regressor or a transformer."""
    if is_regressor(model):
        return model.predict(X)[:, None]
    method = model.predict_proba if hasattr(model, "predict_proba") else model.transform
    return call(method, X, groups=groups)


def decisions(model, X, groups):
    return call(model.predict if hasattr(model, "predict") else model.transform, X, groups=groups)


def selection_chances(model, X, groups):
    """Each row's decision or, where that is drawn at random, its chance of being positive."""
    if type(model).__name__ in RANDOMISED:
        return answers(model, X, groups)[:, 1]
    return decisions(model, X, groups)


def reported(model, gap):
    """The "difference" or "ratio" that a model reached on the rows where it met its bound."""
    return getattr(
        model, f"{'validation' if type(model).__name__ in CORRECTED else 'train'}_{gap}_"
    )


def assert_same(first, second, tolerance=1e-6):
    np.testing.assert_allclose(first, second, atol=tolerance, rtol=0)


def people(n_rows=400, seed=0):
    """Rows whose first column is a proxy of the group, and whose labels favour one group."""
    rng = np.random.default_rng(seed)
    male = rng.random(n_rows) < 0.55
    X = rng.standard_normal((n_rows, 3))
    X[:, 0] += male
    job = rng.choice(["clerk", "nurse", "pilot"], n_rows)
    y = (X @ [1.0, 1.5, -1.0] + (job == "pilot") + rng.logistic(size=n_rows) > 0.9).astype(int)
    frame = pd.DataFrame(X, columns=["income", "savings", "debt"])
    sex = np.where(male, "Male", "Female").astype(object)
    return SimpleNamespace(X=X, y=y, sex=sex, male=male, job=job, frame=frame)

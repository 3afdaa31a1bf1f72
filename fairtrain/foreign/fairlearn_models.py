"""What must be known of fairlearn's own estimators to measure them."""


def is_fairlearn(estimator: object) -> bool:
    return any(kind.__module__.startswith("fairlearn.") for kind in type(estimator).__mro__)


def fairlearn_chances(estimator: object) -> str | None:
    """The method that gives a randomised classifier's chance of each decision; none is public."""
    return "_pmf_predict" if hasattr(estimator, "_pmf_predict") else None

"""How an estimator makes a sweep of its parameter cheaper than a fit for each value."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

from sklearn.base import clone

from ..data.columns import Column
from ..data.tables import Table

Prepared = TypeVar("Prepared")


@runtime_checkable
class Sweepable(Protocol[Prepared]):
    """An estimator whose ``fit`` is ``prepare`` and then ``fit_prepared``.

    ``fairness_frontier`` and ``compare`` prepare each split once, and fit a clone to it for each
    value. Any estimator with these five members gets that path; it need not inherit from this.

    Attributes
    ----------
    sweep_parameters : tuple of str
        The parameters that ``prepare`` does not depend on.
    """

    @property
    def sweep_parameters(self) -> tuple[str, ...]: ...

    def prepare(self, X: Table, y: Column, *args: Any, **kwargs: Any) -> Prepared:
        """Take the arguments of ``fit``, and do the work that all values share."""

    def fit_prepared(self, prepared: Prepared) -> Self:
        """Finish the fit. It may leave a warm start for the next one in ``prepared``."""

    def default_sweep(self, prepared: Prepared, n_points: int) -> tuple[str, list[float]] | None:
        """A parameter, and values for it from no constraint to a tight one; or None."""

    def encode(self, X: Table) -> object:
        """New rows in a form that each model of this sweep takes in place of ``X``."""


def fit_each(
    estimator: Sweepable[Any], name: str, values: Iterable[object], *args: Any, **kwargs: Any
) -> Iterator[Any]:
    """For each value of the parameter: a clone fitted to these arguments, or its error."""
    prepared = None
    for value in values:
        try:
            model = clone(estimator).set_params(**{name: value})
            prepared = model.prepare(*args, **kwargs) if prepared is None else prepared
            yield model.fit_prepared(prepared)
        except Exception as error:
            yield error

"""One requirement, as the user writes it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import numpy as np

from ..data.columns import Columns, Label
from ..data.partition import Grouping
from ..stored import Stored
from ..utils.notices import listing
from ..utils.parameters import check_number
from .bound import Bound
from .criteria import Criterion


@dataclass(frozen=True, repr=False)
class Parity(Stored):
    """One fairness requirement, for the ``constraints`` of a bounded learner or an audit.

    Parameters
    ----------
    criterion : str or list of str, default="demographic_parity"
        Which rates to hold equal; any of the seven criteria.
    max_difference : float, optional
        The largest gap allowed between two groups' rates; 0.02 if ``min_ratio`` is None too.
    min_ratio : float, optional
        The smallest ratio allowed between two groups' rates.
    by : str or list of str, optional
        A sensitive column, or several for their intersections. By default all that no
        ``probabilities`` or ``within`` names.
    probabilities : list of str, optional
        In place of ``by``: the sensitive columns that hold each row's chance of each group, and sum
        to 1. The bound then holds for a weighted and for a regression estimate of the rates.
    reference : optional
        A group, or one of ``probabilities``. No other group may be worse off than it by more than
        the limit, and being better off is free. Worse off means fewer favourable decisions (within
        the label, for an error rate), or a lower accuracy.
    within : str, optional
        Compare the groups inside each value of this column, of the sensitive ones or of ``X``. It
        stays a feature, unless ``sensitive_columns`` or another requirement's ``by`` names it.
    cutoffs : list of float or "all", optional
        The bound also holds if these shares of the rows get the favourable decision, by the order
        of their scores. ``"all"`` is for a difference only.

    See Also
    --------
    FairLogisticRegression : Takes a list of these as ``constraints``.

    Examples
    --------
    >>> requirement = Parity(by="sex", reference="male", min_ratio=0.95)
    >>> requirement.name
    "demographic_parity by sex against 'male'"
    """

    criterion: Criterion = "demographic_parity"
    _: KW_ONLY
    max_difference: float | None = None
    min_ratio: float | None = None
    by: Columns = None
    probabilities: Sequence[str | int] | None = None
    reference: Label = None
    within: str | int | None = None
    cutoffs: Sequence[float] | str | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():  # lists would leave it open to change
            if np.iterable(value) and not isinstance(value, str | bytes):
                vars(self)[name] = tuple(map(_builtin, value))
            else:
                vars(self)[name] = _builtin(value)
        self._check_columns()
        self._check_cutoffs()
        conditions_on_decisions = any(rate.conditions_on_decisions for rate in self.bound.rates)
        if conditions_on_decisions and (self.reference, self.cutoffs) != (None, None):
            raise ValueError(
                f"criterion={self.criterion!r} takes no reference or cutoffs: a lower precision is "
                "neither better nor worse for a group, and has no value at the extreme cut-offs."
            )

    def _check_columns(self) -> None:
        if self.by is not None and self.probabilities is not None:
            raise ValueError("Give Parity either by or probabilities; for both, use two of them.")
        if self.by == ():
            raise ValueError("by is empty; name at least one sensitive column.")
        if isinstance(self.within, tuple):
            raise ValueError("within takes one column; for several, combine them into one.")
        names = (*self.grouping.by, *self.grouping.probabilities, self.within)
        if len(set(names)) < len(names):
            raise ValueError(f"Parity names a column twice, in {listing(filter(None, names))}.")
        if self.probabilities is not None and len(self.grouping.probabilities) < 2:
            raise ValueError(
                "probabilities takes a column for each group, so at least two. For one group "
                "against the rest, add a column of 1 minus its probability."
            )

    def _check_cutoffs(self) -> None:
        if self.cutoffs == "all":
            if self.min_ratio is not None:
                raise ValueError(
                    'cutoffs="all" takes max_difference only: a ratio means nothing where hardly '
                    "anyone is selected. For min_ratio, list the shares, as in cutoffs=[0.3, 0.5]."
                )
        elif isinstance(self.cutoffs, str):
            raise ValueError(f'cutoffs must be a list of shares or "all"; got {self.cutoffs!r}.')
        for share in self.shares:
            check_number("Each of cutoffs, a share of the rows,", share, 0, 1, ends="()")

    @property
    def bound(self) -> Bound:
        """The rates and the limits."""
        return Bound.from_parameters(self.criterion, self.max_difference, self.min_ratio)

    @property
    def grouping(self) -> Grouping:
        """The columns."""
        return Grouping(_as_tuple(self.by), _as_tuple(self.probabilities), self.within)

    @property
    def shares(self) -> tuple[float, ...]:
        """The cut-offs that are listed."""
        return () if self.cutoffs == "all" else _as_tuple(self.cutoffs)

    @property
    def scope(self) -> str:
        """Whom it compares, and where, in words that follow a rate's name."""
        columns = " x ".join(map(str, self.grouping.by))
        chances = ", ".join(map(str, self.grouping.probabilities))
        return (
            f" by {columns}" * bool(columns)
            + f" by the probabilities {chances}" * bool(chances)
            + f" against {self.reference!r}" * (self.reference is not None)
            + f" within {self.within}" * (self.within is not None)
            + " at every cut-off" * (self.cutoffs == "all")
            + f" also at {', '.join(f'{100 * x:g}%' for x in self.shares)}" * bool(self.shares)
        )

    @property
    def name(self) -> str:
        """What reports and errors call it."""
        return " and ".join(_as_tuple(self.criterion)) + self.scope

    def __repr__(self) -> str:
        given = [x.name for x in fields(self) if vars(self)[x.name] != x.default]
        return f"Parity({', '.join(f'{name}={vars(self)[name]!r}' for name in given)})"


def _builtin(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return () if value is None else value if isinstance(value, tuple) else (value,)

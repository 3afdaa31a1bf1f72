"""The levels of a string or categorical feature, and each row's position among them.

A level is a builtin. Spaces around text are not part of it, and None stands for a missing or
blank value.
"""

import re
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .columns import as_builtin, factorize, recode, sort_values, spelling
from .notices import listing, warn

# With this few values, an indicator for each serves a number as well as it does a code.
_FEW_LEVELS = 10
_MANY_LEVELS = 100
_INSPECTED = 200
# A number as a spreadsheet shows it. One that starts with a needless 0 is a code.
_AMOUNT = re.compile(r"[-+\u2212($€£ ]*(?!0\d)\.?\d[\d.,'\s]*(?:[eE][-+]?\d+)?[-%$€£) ]*")
_DATE = re.compile(r"(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?)(?:[ T].*)?")


def learn_levels(name: Any, column: Any) -> tuple[np.ndarray, list[Any]]:
    """Each training row's position among the column's sorted levels, and those levels."""
    codes, values = _read(name, column)
    distinct = set(values)
    is_missing = None in distinct or codes.min() < 0
    distinct.discard(None)
    if len(distinct) > _FEW_LEVELS:
        if not _is_declared_categorical(column):
            _refuse_quantities_as_text(name, values)
        if len(distinct) > max(_MANY_LEVELS, len(codes) / 2) or len(distinct) == len(codes):
            # A coefficient for each row would meet any bound by heart, and store the identifiers.
            warn(
                f"The column {name!r} has {len(distinct):,} distinct values in {len(codes):,} "
                "rows. It looks like an identifier, so the model does not use it."
            )
            return np.full(len(codes), -1, dtype=np.int16), []
    levels = sort_values(list(distinct))
    _warn_of_spellings(name, levels)
    levels += [None] * bool(is_missing)
    return recode(codes, values, levels), levels


def encode_levels(name: Any, column: Any, levels: list[Any]) -> np.ndarray:
    """Each new row's position among the training levels; -1 for a value that is none of them."""
    codes, values = _read(name, column)
    if levels and (unseen := set(values).difference(levels, [None])):
        trained = {isinstance(level, str) for level in levels if level is not None}
        if len(trained) == 1 and not any(isinstance(value, str) in trained for value in unseen):
            raise ValueError(
                f"The column {name!r} held values such as {levels[0]!r} in training and now holds "
                f"{sort_values(list(unseen))[0]!r}. Give it the same type as in training."
            )
        by_spelling = {spelling(level): level for level in levels if isinstance(level, str)}
        values = [by_spelling.get(spelling(x), x) if x in unseen else x for x in values]
    return recode(codes, values, levels)


def dates_error(name: Any) -> ValueError:
    return ValueError(
        f"The column {name!r} holds dates or durations. Turn it into a number, such as days "
        "before the decision, or leave it out."
    )


def _read(name: Any, column: Any) -> tuple[np.ndarray, list[Any]]:
    try:
        codes, values = factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Each value in the column {name!r} of this argument must be a string or a number: "
            f"{error}."
        ) from error
    return codes, [(x.strip() or None) if isinstance(x, str) else as_builtin(x) for x in values]


def _is_declared_categorical(column: Any) -> bool:
    if isinstance(column, pd.Series):
        return isinstance(column.dtype, pd.CategoricalDtype)
    return nw.from_native(column, series_only=True).dtype in (nw.Categorical, nw.Enum)


def _refuse_quantities_as_text(name: Any, values: list[Any]) -> None:
    """One "?" or "1,200" makes a CSV reader keep a whole column of numbers as text."""
    text = [str(value) for value in values[:_INSPECTED] if value is not None]
    if sum(map(bool, map(_DATE.fullmatch, text))) > 0.75 * len(text):
        raise dates_error(name)
    amounts = [x for x in text if _AMOUNT.fullmatch(x)]
    if len(amounts) > 0.75 * len(text):
        every = pd.Series(values, dtype=object).dropna()
        unreadable = every[pd.to_numeric(every, errors="coerce").isna()]
        examples = listing(unreadable.tolist()[:3] or amounts[:3])
        raise ValueError(
            f"The column {name!r} seems to hold numbers as text, with values such as {examples}. "
            "Convert it, for example with pandas.to_numeric, or with na_values, thousands or "
            'decimal in read_csv. If the values are codes, say so with astype("category").'
        )


def _warn_of_spellings(name: Any, levels: list[Any]) -> None:
    """Only the user knows whether "a" and "A" are one grade or two."""
    seen: dict[str, Any] = {}
    for level in levels:
        if isinstance(level, str) and seen.setdefault(spelling(level), level) != level:
            warn(
                f"The column {name!r} holds both {seen[spelling(level)]!r} and {level!r}, which "
                "count as different categories. Spell them alike if they are the same."
            )
            return

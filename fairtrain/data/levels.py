"""The levels of a string or categorical feature, and each row's position among them.

A level is a builtin. Spaces around text are not part of it, None stands for a missing or blank
value, and ``RARE`` for all the values that too few rows share for a model to store them.
"""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from ..utils.notices import listing, warn
from .columns import FEW_VALUES, FEWEST_ROWS, as_builtin, factorize, recode, sort_values, spelling

RARE = ""  # no value can be taken for it, since blank text is missing

_TOY_ROWS = 50  # in a smaller table most values are rare, whatever the column holds
_INSPECTED = 200  # distinct values, which show a column's kind as well as all would
_MOSTLY = 0.75  # leaves room for markers such as "?" among a column's numbers
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d*)?")
_WHOLE_AS_FLOAT = re.compile(r"^(-?[1-9]\d*|0)\.0$")
# A number as a spreadsheet shows it. One that starts with a needless 0 is a code.
_AMOUNT = re.compile(r"[-+\u2212($€£ ]*(?!0\d)\.?\d[\d.,'\s]*(?:[eE][-+]?\d+)?[-%$€£) ]*")
_DATE = re.compile(r"(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?)(?:[ T].*)?")


def level_name(level: Any) -> Any:
    return "<missing>" if level is None else "<rare>" if level == RARE else level


def read_values(name: Any, column: Any) -> tuple[np.ndarray, list[Any]]:
    """Each training row's position among the column's distinct values, and those values."""
    codes, raw = _factorize(name, column)
    values = [_as_level(value) for value in raw]
    if len({type(value) for value in values} & {str, int, float, bool}) > 1:
        # pandas reads a long file in parts, and takes a code for a number in some of them.
        texts = {meaning(x): x for x in sorted(x for x in values if isinstance(x, str))}
        if texts:
            values = [
                texts.get(meaning(x), str(x)) if isinstance(x, int | float) else x for x in values
            ]
    distinct = sort_values(list(set(values) - {None}))
    if len(distinct) > FEW_VALUES and not _is_declared_categorical(column):
        _refuse_quantities_as_text(name, raw)
    return recode(codes, values, [*distinct, None]), [*distinct, None]


def learn_levels(
    name: Any,
    codes: np.ndarray,
    values: list[Any],
    distinct_rows: Callable[[np.ndarray], np.ndarray],
    *,
    missing_is_rare: bool = False,
    stands_for: np.ndarray | None = None,
) -> tuple[np.ndarray, list[Any]]:
    """From the result of ``read_values``, each row's position among the levels, and the levels.

    ``distinct_rows`` counts the rows of each code, without their copies. In a table of counts,
    each entry of ``codes`` ``stands_for`` so many rows.
    """
    *counts, n_missing = np.bincount(codes, stands_for, len(values))
    n_rows = len(codes) if stands_for is None else stands_for.sum()
    levels = named = values[:-1]
    is_many = len(named) > FEW_VALUES
    # Few values are people's too if most are rare, as in a column that is nearly empty.
    if is_many or (n_rows >= _TOY_ROWS and np.median(counts) < n_rows / FEW_VALUES):
        common = [x for x, n in zip(named, distinct_rows(codes), strict=False) if n >= FEWEST_ROWS]
        levels = common if is_many or 2 * len(common) < len(named) else named
    _warn_of_spellings(name, levels)
    if named and not levels:
        warn(
            f"No value of the column {name!r} is on {FEWEST_ROWS} distinct rows. It looks like an "
            "identifier, so the model does not use its values."
        )
    # A rare spelling of a level is that level, as it will be in ``predict``.
    values = _respelt(values, levels)
    has_rare = not set(values) <= {*levels, None}
    if missing_is_rare:
        has_rare, n_missing = has_rare or n_missing, 0
    if not levels and not (has_rare and n_missing):
        return np.full(len(codes), -1, dtype=np.int16), []
    levels = [*levels, *[RARE] * bool(has_rare), *[None] * bool(n_missing)]
    return recode(codes, values, levels, other=_rare_code(levels)), levels


def encode_levels(name: Any, column: Any, levels: list[Any]) -> np.ndarray:
    """Each new row's level. An unseen value is ``RARE``, or -1 if training had no such level."""
    codes, raw = _factorize(name, column)
    values = [_as_level(value) for value in raw]
    if set(values).difference(levels, [None]):
        named = [level for level in levels if level not in (RARE, None)]
        values = _respelt(values, named)
        is_wordy = all(isinstance(x, str) and not _NUMBER.fullmatch(x) for x in named)
        if named and is_wordy and not any(isinstance(value, str) for value in values):
            raise ValueError(
                f"The column {name!r} held values such as {named[0]!r} in training, and now holds "
                "no text. Give it the same type as in training."
            )
    return recode(codes, values, levels, other=_rare_code(levels))


def dates_error(name: Any) -> ValueError:
    return ValueError(
        f"The column {name!r} holds dates or durations. Turn it into a number, such as days "
        "before the decision, or leave it out."
    )


def _rare_code(levels: list[Any]) -> int:
    return levels.index(RARE) if RARE in levels[-2:] else -1


def _factorize(name: Any, column: Any) -> tuple[np.ndarray, list[Any]]:
    try:
        return factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Each value in the column {name!r} of this argument must be a string or a number: "
            f"{error}."
        ) from error


def _as_level(value: Any) -> Any:
    # One missing value is enough to turn a column of whole codes into floats, in a file too.
    if isinstance(value, str):
        value = value.strip()
        return _WHOLE_AS_FLOAT.sub(r"\1", value) if value.endswith(".0") else value or None
    return int(value) if isinstance(value, float) and value.is_integer() else as_builtin(value)


def meaning(value: Any) -> Any:
    """The same for all spellings of a value, and for a number and its text."""
    return Decimal(text) if _NUMBER.fullmatch(text := spelling(value)) else text


def _respelt(values: list[Any], levels: list[Any]) -> list[Any]:
    """The values, with those that are another spelling of a level replaced by it."""
    known = {*levels, None}
    if not levels or known.issuperset(values):
        return values
    by_meaning = {meaning(level): level for level in levels}
    return [x if x in known else by_meaning.get(meaning(x), x) for x in values]


def _is_declared_categorical(column: Any) -> bool:
    if isinstance(column, pd.Series):
        return isinstance(column.dtype, pd.CategoricalDtype)
    return nw.from_native(column, series_only=True).dtype in (nw.Categorical, nw.Enum)


def _refuse_quantities_as_text(name: Any, values: list[Any]) -> None:
    """One "?" or "1,200" makes a CSV reader keep a whole column of numbers as text."""
    text = [x for value in values[:_INSPECTED] if (x := str(value).strip())]
    if sum(map(bool, map(_DATE.fullmatch, text))) > _MOSTLY * len(text):
        raise dates_error(name)
    if sum(map(bool, map(_AMOUNT.fullmatch, text))) > _MOSTLY * len(text):
        raise ValueError(
            f"The column {name!r} seems to hold numbers as text{not_numbers(values)}. Convert it, "
            "for example with pandas.to_numeric, or with na_values, thousands or decimal in "
            'read_csv. If the values are codes, say so with astype("category").'
        )


def not_numbers(values: list[Any]) -> str:
    """Words that quote the values that are not numbers; many are personal, and show no digits."""
    every = pd.Series(values, dtype=object)
    cells = every[pd.to_numeric(every, errors="coerce").isna()].astype(str)
    if len(cells) > FEW_VALUES:
        forms = cells[~cells.str.contains(r"[^\W\d]")].str.replace(r"\d", "9", regex=True)
        shown = f", in forms such as {listing(forms.unique()[:3])}" if len(forms) else ""
        return f", with {len(cells):,} different values that are not numbers{shown}"
    return f", with cells that are not numbers: {listing(cells)}" if len(cells) else ""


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

"""``encode_levels`` as ONNX operators: from text to each row's level.

A table gives the levels as they were spelt in training. ONNX cannot trim or fold text without a
system locale, so other spellings are found by regular expressions.
"""

import re
import unicodedata
from decimal import Decimal
from typing import Any

import pandas as pd

from ..data.levels import RARE, encode_levels, meaning
from .graph import Graph, Value

_SPACE = r"[\s\x0b\x1c-\x1f\x85\pZ]"  # what Python's str.split splits on, in RE2's syntax
# onnxruntime's Python interface turns the missing values of an object array into these.
_MISSING_AS_TEXT = ("nan", "None", "<NA>")
_LEVELS_PER_PATTERN = 255  # keeps an expression well within RE2's memory limit
_NOT_FOUND = -2


def level_codes(graph: Graph, text: Value, levels: list[Any]) -> Value:
    """Each row's position among the levels, or -1 if it has none."""
    named = {str(level): code for code, level in enumerate(levels) if level not in (RARE, None)}
    unseen = levels.index(RARE) if RARE in levels else -1
    missing = levels.index(None) if None in levels else unseen
    by_meaning = {meaning(level): code for level, code in named.items()}
    exact = {"": missing} | named
    exact |= {x: missing for x in _MISSING_AS_TEXT if meaning(x) not in by_meaning}
    codes = graph.add(
        "LabelEncoder",
        text,
        keys_strings=list(exact),
        values_int64s=list(exact.values()),
        default_int64=_NOT_FOUND,
    )

    respelt: dict[int, list[str]] = {}
    for level in named:
        respelt.setdefault(by_meaning[meaning(level)], []).extend(_spellings(level))
    # Where "a" and "A" are two levels, " a" is the first, whichever their other spellings mean.
    trimmed = {missing: [""]}
    if shadowed := [level for level, code in named.items() if by_meaning[meaning(level)] != code]:
        texts = [*shadowed, *(f"{level}.0" for level in shadowed if level.lstrip("-").isdigit())]
        for form, code in zip(texts, encode_levels("", pd.Series(texts), levels), strict=True):
            trimmed.setdefault(int(code), []).append(_literal(form))

    rows = graph.add("Squeeze", graph.add("NonZero", graph.add("Equal", codes, _NOT_FOUND)), [0])
    others = graph.add("Gather", text, rows)
    found = graph.add("Expand", unseen, graph.add("Shape", rows))
    for patterns in (respelt, trimmed):
        found = _matched(graph, others, patterns, found)
    return graph.add("ScatterElements", codes, rows, found)


def _matched(graph: Graph, text: Value, patterns: dict[int, list[str]], default: Value) -> Value:
    """The code whose patterns match, where no text matches those of two codes.

    The matching entry is numbered from 1, and one expression finds each bit of that number.
    """
    entries = list(patterns.items())
    for start in range(0, len(entries), _LEVELS_PER_PATTERN):
        codes, forms = zip(*entries[start : start + _LEVELS_PER_PATTERN], strict=True)
        number = graph.constant(0)
        for bit in (1 << k for k in range(len(codes).bit_length())):
            either = "|".join(x for k, own in enumerate(forms, 1) if k & bit for x in own)
            matches = graph.add("RegexFullMatch", text, pattern=f"{_SPACE}*(?:{either}){_SPACE}*")
            number = graph.add("Add", number, graph.add("Where", matches, bit, 0))
        code = graph.add("Gather", [0, *codes], number)
        default = graph.add("Where", graph.add("Equal", number, 0), default, code)
    return default


def _spellings(level: str) -> list[str]:
    """Patterns for the texts with this level's ``meaning``."""
    meant = meaning(level)
    if isinstance(meant, Decimal):
        whole, _, fraction = f"{meant.copy_abs():f}".partition(".")
        sign = "-" if meant < 0 else r"\+?" if meant else "[-+]?"
        decimals = rf"\.{fraction.rstrip('0')}0*" if fraction.strip("0") else r"(?:\.0*)?"
        return [rf"{sign}0*{whole}{decimals}\.*"]
    # Folding can change the letters, as from "ß" to "ss", so the level's own are kept too.
    own = " ".join(level.split()).rstrip(".")
    forms = {unicodedata.normalize(form, x) for form in ("NFC", "NFD") for x in (meant, own)}
    dots = r"\.+" if meant.endswith(" ") else r"\.*"  # the space stays only before a dot
    return [f"(?i:{f'{_SPACE}+'.join(map(_literal, x.split(' ')))}{dots})" for x in sorted(forms)]


def _literal(text: str) -> str:
    return re.sub(r"[^0-9A-Za-z]", lambda match: rf"\x{{{ord(match[0]):x}}}", text)

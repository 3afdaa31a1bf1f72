"""Results as text, as a self-contained page and as CSV. Users' text stays text in each."""

import base64
import functools
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...stored import Stored, public
from ...utils.notices import one_at_a_time

FilePath = str | PathLike[str]

FIGURE_SIZE = (7.5, 4.4)
_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it.

    A block is a paragraph (str), a table (DataFrame), a PNG image (bytes), or a function that
    draws on the axes it is given. ``in_summary`` sections are also printed in a terminal.
    """

    heading: str
    blocks: Sequence[Any]
    in_summary: bool = True


class Report(Stored):
    """What all results share. A subclass gives ``table`` and ``_sections``."""

    _title = ""

    @property
    def table(self) -> pd.DataFrame:
        raise NotImplementedError

    def _sections(self) -> list[Section]:
        raise NotImplementedError

    @one_at_a_time
    def to_html(self, path: FilePath, *, title: str | None = None) -> None:
        """Write one self-contained page with the figures, tables and settings, and no rows."""
        write_page(path, title or self._title, self._sections())

    @one_at_a_time
    def to_csv(self, path: FilePath) -> None:
        """Write ``table`` so that a spreadsheet shows names such as ``=1+1`` as text."""
        write_csv(self.table, path)

    def _summary(self) -> list[Section]:
        return [
            Section(each.heading, blocks)
            for each in self._sections()
            if each.in_summary and (blocks := [b for b in each.blocks if not callable(b)])
        ]

    @one_at_a_time
    def __repr__(self) -> str:
        return as_text(self._summary())

    @one_at_a_time
    def _repr_html_(self) -> str:
        return _render(self._title, self._summary(), whole_page=False)


def settings_section(settings: Mapping[str, object], heading: str = "Settings") -> Section:
    table = pd.DataFrame({"name": list(settings), "setting": [str(x) for x in settings.values()]})
    return Section(heading, [table], in_summary=False)


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """The table with one header row, and with its index as columns unless that only counts."""
    if isinstance(table.columns, pd.MultiIndex):
        table = table.set_axis([" ".join(map(str, c)).strip() for c in table.columns], axis=1)
    if table.index.names == [None] and table.index.dtype.kind == "i":
        return table
    return table.reset_index(allow_duplicates=True)


@public("fairtrain.evaluation")
def write_csv(table: pd.DataFrame, path: FilePath) -> None:
    """Write a table as UTF-8 CSV, with an apostrophe before text that looks like a formula."""

    def as_plain_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
        return f"'{cell}" if is_formula else cell

    safe = _flat(table).astype(object).map(as_plain_text).rename(columns=as_plain_text)
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    safe.to_csv(path, index=False, encoding="utf-8-sig")


def _cell(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value)):
        return "-"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _cells(column: pd.Series) -> list[str]:
    if column.dtype.kind != "f":
        return [_cell(value) for value in column]
    finite = column[np.isfinite(column)].abs()
    if finite.max() >= 1000 or (finite.max() > 1 and (finite == finite.round()).all()):
        form = ",.0f"
    else:  # three decimals, unless that would hide what a column of small figures says
        form = ".3g" if 0 < finite.max() < 0.01 or finite.between(1e-12, 1e-4).all() else "z,.3f"
    return ["-" if pd.isna(value) else format(value, form) for value in column]


def _formatted(table: pd.DataFrame) -> list[tuple[str, list[str], bool]]:
    """Each column's heading, cells and whether it is numeric. ``x_low`` and ``x_high`` join x."""
    table = _flat(table)
    names = [str(name) for name in table.columns]
    cells = [_cells(table.iloc[:, position]) for position in range(len(names))]
    with_interval = {name for name in names if {f"{name}_low", f"{name}_high"} <= set(names)}
    columns = []
    for name, shown, dtype in zip(names, cells, table.dtypes, strict=True):
        if name in with_interval:
            lows, highs = (cells[names.index(f"{name}_{end}")] for end in ("low", "high"))
            triples = zip(shown, lows, highs, strict=True)
            shown = [x if "-" in (x, low) else f"{x} [{low}, {high}]" for x, low, high in triples]
        stem, _, end = name.rpartition("_")
        if not (stem in with_interval and end in ("low", "high")):
            columns.append((name, shown, dtype.kind in "iuf"))
    return columns


def printable(text: object) -> str:
    """Text without control characters, which would act on a terminal or break a figure."""
    return "".join(c if c.isprintable() else " " for c in str(text))


def _text_table(table: pd.DataFrame) -> str:
    columns = []
    for name, cells, numeric in _formatted(table):
        # Escaped and not blanked, so that two names stay apart.
        shown = [x if x.isprintable() else repr(x)[1:-1] for x in (name, *cells)]
        width = max(map(len, shown))
        columns.append([x.rjust(width) if numeric else x.ljust(width) for x in shown])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


@public("fairtrain.evaluation")
def as_text(sections: Sequence[Section]) -> str:
    """The paragraphs and tables of these sections, for a terminal."""
    pieces = []
    for section in sections:
        pieces.append(f"{printable(section.heading)}\n{'-' * len(section.heading)}")
        for block in section.blocks:
            if isinstance(block, pd.DataFrame):
                pieces.append(_text_table(block) + "\n")
            elif isinstance(block, str):
                pieces.append(textwrap.fill(printable(block), 100) + "\n")
    return "\n".join(pieces).rstrip()


def _page_block(block: Any) -> dict[str, Any]:
    if isinstance(block, str):
        return {"text": block}
    if isinstance(block, pd.DataFrame):
        names, cells, numeric = zip(*_formatted(block), strict=True)
        return {"names": names, "numeric": numeric, "rows": list(zip(*cells, strict=True))}
    kind, data = "png", block
    if callable(block):
        from .svg import as_svg  # matplotlib is slow to import

        kind, data = "svg+xml", as_svg(block, FIGURE_SIZE).encode()
    return {"image": f"data:image/{kind};base64,{base64.b64encode(data).decode()}"}


@functools.cache
def _template() -> Any:
    import jinja2

    source = resources.files(__package__).joinpath("page.html.jinja").read_text(encoding="utf-8")
    return jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def _render(title: str, sections: Sequence[Section], *, whole_page: bool) -> str:
    content = [(each.heading, [_page_block(block) for block in each.blocks]) for each in sections]
    return str(_template().render(title=title, sections=content, whole_page=whole_page))


@public("fairtrain.evaluation")
def write_page(path: FilePath, title: str, sections: Sequence[Section]) -> None:
    """Write sections as one HTML file that loads nothing else and runs no script."""
    Path(path).write_text(_render(title, sections, whole_page=True), encoding="utf-8")

"""What every experiment shares: where its results go, and the one call that writes them.

An experiment is a module of this package with a ``main()`` that ends in ``publish``::

    def main() -> None:
        figure, ax = new_figure()
        frontier.plot(ax)
        publish(
            "adult",
            "The covariance bound on Adult",
            text=["What was run.", "What it shows."],
            tables={"Ours beside the paper": table},
            figures={"Frontier": figure},
        )

A module that sets ``LONG = True`` runs only under ``python -m experiments --all``.
"""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from cycler import cycler
from matplotlib.figure import Figure

from fairtrain.evaluation import COLORS, Section, as_text, write_csv

MANIFEST = "contents.json"


def results_folder() -> Path:
    """``results/`` in the working directory, unless ``FAIRTRAIN_RESULTS`` names another."""
    return Path(os.environ.get("FAIRTRAIN_RESULTS", "results")).resolve()


def new_figure(rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """A figure and its axes, as from ``pyplot.subplots``, with colour-blind safe colours."""
    size = options.pop("figsize", (7.0, 4.4) if columns == 1 else (5.2 * columns, 4.2 * rows))
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(rows, columns, **options)
    for ax in figure.axes:
        ax.set_prop_cycle(cycler(color=COLORS))
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def publish(
    name: str,
    title: str,
    *,
    text: str | Sequence[str] = (),
    tables: Mapping[str, pd.DataFrame] | None = None,
    figures: Mapping[str, Any] | None = None,
    details: Mapping[str, pd.DataFrame] | None = None,
) -> Path:
    """Write an experiment's results into ``results/NAME/``, and print its text and tables.

    Parameters
    ----------
    name : str
        The module's name.
    title : str
        The heading in the index page.
    text : str or list of str
        Paragraphs on what was run and what it shows.
    tables : dict of DataFrame
        By caption: our figures beside the published ones. Printed, and shown in the index page.
    figures : dict of Figure or Axes
        By caption. Saved as PNG, and shown in the index page.
    details : dict of DataFrame
        Long tables, such as every point of a sweep, which are only saved as CSV.
    """
    folder = results_folder() / name
    folder.mkdir(parents=True, exist_ok=True)
    paragraphs, tables = [text] if isinstance(text, str) else list(text), tables or {}
    (folder / "summary.txt").write_text("\n\n".join([title, *paragraphs]) + "\n", encoding="utf-8")
    for caption, table in {**tables, **(details or {})}.items():
        write_csv(table, folder / f"{_file_name(caption)}.csv")
    for caption, figure in (figures or {}).items():
        figure.figure.savefig(folder / f"{_file_name(caption)}.png", dpi=150, bbox_inches="tight")
    contents = {
        "title": title,
        "text": paragraphs,
        "figures": {caption: f"{_file_name(caption)}.png" for caption in figures or {}},
        "tables": {caption: f"{_file_name(caption)}.csv" for caption in tables},
    }
    (folder / MANIFEST).write_text(json.dumps(contents, indent=1), encoding="utf-8")
    captioned = [block for pair in tables.items() for block in pair]
    print(as_text([Section(title, [*paragraphs, *captioned])]), f"Results: {folder}\n", sep="\n\n")
    return folder


def read_section(name: str) -> Section:
    """What ``publish`` wrote for an experiment, as a section of the index page."""
    folder = results_folder() / name
    contents = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    blocks = list(contents["text"])
    for caption, file in contents["figures"].items():
        blocks += [caption, (folder / file).read_bytes()]
    for caption, file in contents["tables"].items():
        table = pd.read_csv(folder / file, keep_default_na=False, na_values=[""])
        # The apostrophe is for spreadsheets, and a page does not need it.
        blocks += [caption, table.replace(r"^'(?=\s*[-=+@])", "", regex=True)]
    return Section(contents["title"], blocks)


def _file_name(caption: str) -> str:
    return re.sub(r"\W+", "_", caption.lower()).strip("_")

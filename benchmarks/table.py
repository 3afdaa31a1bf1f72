"""The generated page with every cell of the matrix, and its figure."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from .report import as_markdown

PAGE = Path(__file__).parent.parent / "docs" / "benchmark_table.md"
FIGURE = PAGE.parent / "figures" / "speed.png"
KEY = ["section", "Task", "Input"]
COLUMNS = ["Ratio", "ms", "Peer ms", "Peer", "MB", "Peer MB", "Quality", "Peer quality"]

_HEADER = """# Every benchmark

`python -m benchmarks --publish` writes this page. The [benchmarks](benchmarks.md) give the method.
Ratio is our time over the peer's, so below 1 is faster.
"""


def published() -> pd.DataFrame:
    rows, section = [], ""
    for line in PAGE.read_text("utf-8").splitlines() if PAGE.exists() else ():
        section = line[3:] if line.startswith("## ") else section
        if line.startswith("| ") and not line.startswith(("| Task |", "| --- |")):
            rows.append([section, *(cell.strip() for cell in line[1:-1].split("|"))])
    return pd.DataFrame(rows, columns=KEY + COLUMNS)


def publish(new: pd.DataFrame, order: list[tuple[str, str, str]]) -> None:
    """Replace the rows of these cells, and drop those of cells that no longer exist."""
    rows = pd.concat([published(), new]).drop_duplicates(KEY, keep="last").set_index(KEY)
    rows = rows.loc[[key for key in order if key in rows.index], COLUMNS].reset_index()
    sections = rows.groupby("section", sort=False)
    parts = [f"## {name}\n\n{as_markdown(x.drop(columns='section'))}\n" for name, x in sections]
    PAGE.write_text("\n".join([_HEADER, *parts]), "utf-8")
    _plot(rows[rows["section"].str.startswith("Against")]).savefig(FIGURE, dpi=100)


def _plot(rows: pd.DataFrame) -> Figure:
    """A line for each task, with a dot for each input."""
    rows = rows.assign(Ratio=pd.to_numeric(rows["Ratio"].str.replace(",", ""), errors="coerce"))
    sections = rows.dropna(subset="Ratio").groupby("section", sort=False)
    figure = Figure(
        figsize=(12, 1.2 + 0.21 * sections["Task"].nunique().max()), layout="constrained"
    )
    for ax, (name, part) in zip(figure.subplots(1, 2), sections, strict=False):
        order = part.groupby("Task")["Ratio"].median().sort_values(ascending=False).index
        colors = (part["Ratio"] > 1).map({True: "#D55E00", False: "#0072B2"})
        ax.scatter(part["Ratio"], order.get_indexer(part["Task"]), 18, colors, zorder=3)
        ax.axvline(1, color="black", linewidth=0.8)
        ax.set(xscale="log", title=name, xlabel="our time over the peer's; a dot for each input")
        ax.set_yticks(range(len(order)), order, fontsize=9)
        ax.set_ylim(-0.7, len(order) - 0.3)
        ax.xaxis.set_major_formatter("{x:g}")
        ax.grid(color="#ececec")
    return figure

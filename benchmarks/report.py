"""Where the benchmarks' tables go."""

from pathlib import Path

import pandas as pd


def results_folder() -> Path:
    folder = Path("results", "benchmarks")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def as_markdown(table: pd.DataFrame) -> str:
    rows = [list(table), ["---"] * table.shape[1], *table.fillna("").itertuples(index=False)]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


def save(name: str, table: pd.DataFrame) -> None:
    """Write a CSV, and print the table as Markdown."""
    table.to_csv(results_folder() / f"{name}.csv", index=False)
    print(as_markdown(table), flush=True)

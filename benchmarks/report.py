"""Where the benchmarks' tables go."""

from pathlib import Path

import pandas as pd


def results_folder() -> Path:
    folder = Path("results", "benchmarks")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def save(name: str, table: pd.DataFrame) -> None:
    """Write a CSV, and print the table as Markdown."""
    table.to_csv(results_folder() / f"{name}.csv", index=False)
    rows = [list(table), ["---"] * table.shape[1], *table.fillna("").itertuples(index=False)]
    print(*("| " + " | ".join(map(str, row)) + " |" for row in rows), sep="\n", flush=True)

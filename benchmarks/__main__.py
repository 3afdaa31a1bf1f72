"""Run the benchmark matrix. Each cell has its own process and a time limit."""

import argparse
import json
import re
import subprocess
import sys
import warnings
from typing import Any

import pandas as pd

from .matrix import CELLS
from .report import save
from .table import publish
from .timing import measure

_TIME_LIMIT = 150


def run_cell(index: int) -> dict[str, Any]:
    """Ours beside the fastest peer that finished."""
    command = [sys.executable, "-m", "benchmarks", "--cell", str(index)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = process.communicate(timeout=_TIME_LIMIT)[0]
        except subprocess.TimeoutExpired:
            process.kill()
            printed = process.communicate()[0]
    records = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    cell = CELLS[index]
    row = {"section": cell.section, "Task": cell.task, "Input": cell.input}
    if len(records) < 2:
        return row | {"Quality": "did not finish"}
    header, ours, *peers = records
    row |= {"ms": _round(ours["ms"]), "MB": _round(ours["MB"]), "Quality": ours["quality"]}
    if not peers:
        return row | {"Peer": f"{header['names'][1]} did not finish"}
    peer = min(peers, key=lambda record: record["ms"])
    return row | {
        "Peer": peer["name"],
        "Peer ms": _round(peer["ms"]),
        "Peer MB": _round(peer["MB"]),
        "Peer quality": peer["quality"],
        "Ratio": _round(ours["ms"] / peer["ms"], 2),
    }


def _round(value: float | None, digits: int = 3) -> str:
    return "" if value is None else f"{float(f'{value:.{digits}g}'):,.10g}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the cells that match this")
    parser.add_argument("--publish", action="store_true", help="write the results into docs/")
    parser.add_argument("--cell", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.cell is not None:
        warnings.simplefilter("ignore")
        for record in measure(CELLS[options.cell]):
            print(json.dumps(record), flush=True)
        return
    rows = []
    for index, cell in enumerate(CELLS):
        if re.search(options.pattern, f"{cell.section}: {cell.task}: {cell.input}"):
            rows.append(run_cell(index))
            print(*list(rows[-1].values())[1:], sep=" | ", file=sys.stderr, flush=True)
            if options.publish:  # after each cell, so that an interrupted run loses nothing
                publish(pd.DataFrame(rows), [(x.section, x.task, x.input) for x in CELLS])
    save("matrix", pd.DataFrame(rows))


if __name__ == "__main__":
    main()

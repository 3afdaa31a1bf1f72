"""Run the experiments side by side, and gather their results in one page.

To print one experiment's tables, run it alone: python -m experiments.NAME
"""

import argparse
import contextlib
import importlib
import io
import pkgutil
import sys
import time
import traceback
import warnings
from importlib import metadata
from pathlib import Path

from joblib import Parallel, delayed
from tqdm import tqdm

from fairtrain.evaluation import Section, write_page

from .common import MANIFEST, read_section, results_folder

WARNINGS = "warnings.txt"


def discover(include_long: bool) -> list[str]:
    """The modules of this package that have a ``main``."""
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    names = [module.name for module in found if not module.name.startswith("_")]
    modules = {name: importlib.import_module(f"{__package__}.{name}") for name in names}
    return [
        name
        for name, module in modules.items()
        if hasattr(module, "main") and (include_long or not getattr(module, "LONG", False))
    ]


def run(name: str) -> tuple[str, float, str | None]:
    """Run one experiment quietly. Returns its name, its seconds, and why it failed, if it did."""
    folder = results_folder() / name
    for file in (MANIFEST, WARNINGS):  # an earlier run's results must not pass for this one's
        (folder / file).unlink(missing_ok=True)
    start = time.perf_counter()
    # Sweeps go on to bounds that leave a constant, so warnings are expected. They go in a file.
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(record=True) as caught:
        try:
            importlib.import_module(f"experiments.{name}").main()
            error = None if (folder / MANIFEST).exists() else "It published no results."
        except Exception:
            error = traceback.format_exc()
    if caught:
        folder.mkdir(parents=True, exist_ok=True)
        lines = [f"{warning.category.__name__}: {warning.message}\n" for warning in caught]
        (folder / WARNINGS).write_text("".join(lines), encoding="utf-8")
    return name, time.perf_counter() - start, error


def run_all(names: list[str], jobs: int) -> list[str]:
    """Print a line as each experiment ends. Returns the names of those that failed."""
    failed, width = [], max(map(len, names))
    pool = Parallel(jobs, return_as="generator_unordered", batch_size=1)
    results = pool(delayed(run)(name) for name in names)
    # disable=None draws the bar only on a terminal.
    for name, seconds, error in tqdm(results, "Experiments", len(names), leave=False, disable=None):
        folder = results_folder() / name
        note = f" (see {WARNINGS})" if (folder / WARNINGS).exists() else ""
        outcome = f"failed:\n{error}" if error else f"{folder}{note}"
        tqdm.write(f"{name:<{width}} {seconds:4.0f} s  {outcome}")
        sys.stdout.flush()
        if error:
            failed.append(name)
    return failed


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m experiments", description=__doc__)
    parser.add_argument("names", nargs="*", help="run only these experiments")
    parser.add_argument("--all", action="store_true", help="include the long experiments")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one a core)")
    options = parser.parse_args(arguments)
    known = discover(include_long=options.all or bool(options.names))
    if unknown := sorted(set(options.names) - set(known)):
        parser.error(f"no experiment is named {', '.join(unknown)}; choose from {', '.join(known)}")
    names = list(dict.fromkeys(options.names)) or known
    print(f"Running {', '.join(names)}", flush=True)
    failed = run_all(names, options.jobs)
    sections = [
        Section(name, [f"No results. Run python -m experiments.{name} to see why."])
        if name in failed
        else read_section(name)
        for name in names
    ]
    libraries = ("fairtrain", "scikit-learn", "numpy", "scipy", "pandas")
    versions = ", ".join(f"{library} {metadata.version(library)}" for library in libraries)
    sections.append(Section("Versions", [f"Python {sys.version.split()[0]}, {versions}"]))
    index = results_folder() / "index.html"
    index.parent.mkdir(parents=True, exist_ok=True)
    write_page(index, "fairtrain: the experiments", sections)
    print(f"All results, in one page: {index}")
    if failed:
        print(f"No results from: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())

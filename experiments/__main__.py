"""Run the experiments side by side, and gather their results in one page."""

import argparse
import contextlib
import importlib
import io
import pkgutil
import sys
import traceback
from importlib import metadata
from pathlib import Path

from joblib import Parallel, delayed

from fairtrain.evaluation import Section, write_page

from .common import MANIFEST, read_section, results_folder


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


def run(name: str) -> tuple[str, str, bool]:
    """Run one experiment. Returns its name, what it printed, and whether it published."""
    manifest = results_folder() / name / MANIFEST
    manifest.unlink(missing_ok=True)  # an earlier run's results must not pass for this one's
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            importlib.import_module(f"experiments.{name}").main()
        except Exception:
            return name, f"{printed.getvalue()}{name} failed:\n{traceback.format_exc()}", False
    return name, printed.getvalue(), manifest.exists()


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m experiments", description=__doc__)
    parser.add_argument("names", nargs="*", help="run only these experiments")
    parser.add_argument("--all", action="store_true", help="include the long experiments")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one a core)")
    options = parser.parse_args(arguments)
    known = discover(include_long=options.all or bool(options.names))
    if unknown := sorted(set(options.names) - set(known)):
        parser.error(f"no experiment is named {', '.join(unknown)}; choose from {', '.join(known)}")
    names, failed = list(dict.fromkeys(options.names)) or known, []
    print(f"Running {', '.join(names)}\n", flush=True)
    pool = Parallel(options.jobs, return_as="generator_unordered", batch_size=1)
    for name, printed, published in pool(delayed(run)(name) for name in names):
        print(printed, flush=True)
        failed += [] if published else [name]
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

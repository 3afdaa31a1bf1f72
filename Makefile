# Each command makes its own virtual environment, and needs no network beyond pip.
PYTHON ?= python3

.PHONY: test reproduce reproduce-all benchmark

test: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports
	OMP_NUM_THREADS=1 .venv-test/bin/python -m pytest -n auto -q

reproduce: .venv-experiments/installed
	.venv-experiments/bin/python -m experiments

# Adds the long experiments. They download Law School and Dutch census, or read FAIRTRAIN_DATA.
reproduce-all: .venv-experiments/installed
	.venv-experiments/bin/python -m experiments --all

benchmark: .venv-benchmarks/installed
	.venv-benchmarks/bin/python -m benchmarks

.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --editable ".[$*]"
	touch $@

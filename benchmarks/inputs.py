"""The inputs of the matrix, by name. Each is built only when a cell asks for it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from .data import Data, real, synthetic, synthetic_frame, synthetic_sparse
from .report import results_folder


def _training_part(name: str, storage: str) -> Data:
    return real(name).split(0)[0].stored_as(storage)


def _memory_mapped(n_rows: int) -> Data:
    data, file = synthetic(n_rows, 50, dtype=np.float32), results_folder() / "rows.npy"
    np.save(file, data.X)
    mapped = np.load(file, mmap_mode="r")
    file.unlink()
    return replace(data, X=mapped)


# The covariance fit runs on every one of these.
SHAPES: dict[str, Callable[[], Data]] = {
    **{
        f"Adult, {storage}": partial(_training_part, "Adult", storage)
        for storage in ("dense", "float32", "sparse", "pandas", "polars")
    },
    "500 x 5": partial(synthetic, 500, 5),
    "1k x 5": partial(synthetic, 1000, 5),
    "1k x 100": partial(synthetic, 1000, 100),
    "1k x 5k": partial(synthetic, 1000, 5000),
    "2k x 2k": partial(synthetic, 2000, 2000),
    "5k x 1k": partial(synthetic, 5000, 1000),
    "5k x 1k correlated": partial(synthetic, 5000, 1000, correlation=0.7),
    "20k x 30": partial(synthetic, 20_000, 30),
    "20k x 1k": partial(synthetic, 20_000, 1000),
    "100k x 10": partial(synthetic, 100_000, 10),
    "100k x 50k sparse": partial(synthetic_sparse, 100_000, 50_000),
    "200k x 20, 50 groups": partial(synthetic, 200_000, 20, n_groups=50),
    "200k x 20, 200 groups": partial(synthetic, 200_000, 20, n_groups=200),
    "300k x 11 strings, pandas": partial(synthetic_frame, 300_000),
    "300k x 11 strings, polars": lambda: synthetic_frame(300_000).stored_as("polars"),
    "1M x 50 correlated": partial(synthetic, 10**6, 50, correlation=0.9),
    "1M x 50 float32": partial(synthetic, 10**6, 50, dtype=np.float32),
    "1M x 50 float32, mapped": partial(_memory_mapped, 10**6),
    "10M x 50 float32, mapped": partial(_memory_mapped, 10**7),
}
INPUTS: dict[str, Callable[[], Data]] = {
    **SHAPES,
    "COMPAS": partial(_training_part, "COMPAS", "dense"),
    "COMPAS, pandas": partial(_training_part, "COMPAS", "pandas"),
    "German, pandas": partial(_training_part, "German", "pandas"),
    "Law School, pandas": partial(_training_part, "Law School", "pandas"),
    "Taiwan, pandas": partial(_training_part, "Taiwan", "pandas"),
    "Dutch, pandas": partial(_training_part, "Dutch", "pandas"),
    "1k x 11 strings, pandas": partial(synthetic_frame, 1000),
    "10k x 11 strings, pandas": partial(synthetic_frame, 10_000),
    "100k x 11 strings, pandas": partial(synthetic_frame, 100_000),
    "20k x 200": partial(synthetic, 20_000, 200),
    "200k x 20, 20 groups": partial(synthetic, 200_000, 20, n_groups=20),
    "50k x 5": partial(synthetic, 50_000, 5),
    "100k x 5, 20 named groups": lambda: synthetic(100_000, 5, n_groups=20).with_named_groups(),
    "1M x 5": partial(synthetic, 10**6, 5),
    "1M x 5, 20 groups": partial(synthetic, 10**6, 5, n_groups=20),
}

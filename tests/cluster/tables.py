"""A raw table, in memory and as Dask reads it from uneven Parquet files."""

from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

FEATURES = ["income", "debt", "job", "town", "owner"]


def applicants(n_rows=3000, seed=0):
    """Sorted by job, so that most partitions lack some levels."""
    rng = np.random.default_rng(seed)
    sex, race = rng.choice(["F", "M"], n_rows), rng.choice(list("abc"), n_rows, p=[0.6, 0.3, 0.1])
    job = np.sort(rng.choice(["clerk", "nurse", "pilot"], n_rows))
    income = rng.normal(50, 10, n_rows) + 8 * (sex == "M") + 3 * (race == "a")
    debt, owner = rng.exponential(size=n_rows), rng.random(n_rows) < 0.4
    odds = (income - 55) / 7 - debt + (job == "pilot") + owner + rng.logistic(size=n_rows)
    town = rng.choice([f"town {x}" for x in "abcdefghijkl"], n_rows).astype(object)
    town[[3, -3]], town[50::70] = "hamlet", None
    debt[-n_rows // 10 :: 2] = np.nan
    columns = {"income": income, "debt": debt, "job": job, "town": town, "owner": owner}
    weights = {"count": rng.integers(0, 4, n_rows), "survey": rng.uniform(0.2, 3, n_rows)}
    return pd.DataFrame({**columns, "sex": sex, "race": race, "y": 1 * (odds > 0), **weights})


def through_parquet(frame, folder):
    """Partitions of very different sizes; the first and another are empty, and one has one row."""
    edges = [0, 0, 1, len(frame) // 10, len(frame) // 10, 2 * len(frame) // 3, len(frame)]
    for number, (start, stop) in enumerate(pairwise(edges)):
        frame.iloc[start:stop].to_parquet(folder / f"part.{number}.parquet", index=False)
    return dd.read_parquet(folder)


def computing_nothing():
    def fail(*args, **kwargs):
        raise AssertionError("A Dask collection was computed.")

    return dask.config.set(scheduler=fail)

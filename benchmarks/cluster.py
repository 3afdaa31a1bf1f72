"""The two linear learners on a Dask cluster of worker processes, on this machine.

``python -m benchmarks.cluster [match] [memory] [lost] [traffic] [speed]``, by default all.
``speed`` needs dask-ml. The table has 20 numeric columns and two of text, in Parquet files.
"""

import argparse
import gc
import logging
import os
import pickle
import statistics
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster
from sklearn.metrics import log_loss

from fairtrain import CovarianceLogisticRegression, FairLogisticRegression
from fairtrain.datasets import load_adult

from .report import save

LEARNERS = (CovarianceLogisticRegression, FairLogisticRegression)
NUMBERS = [f"x{i}" for i in range(20)]
PARTITION_ROWS = 100_000
WORKER_MEMORY = 600e6  # the libraries take over half of it
ROW_BYTES = 190  # as a worker holds one: 20 doubles, two indicators, and its label and group


class CountingClient(Client):
    """Counts the passes. It calls ``on_pass`` with the number of each."""

    passes = sent = received = 0
    counts_bytes = False
    on_pass: Callable[[int], None] | None = None

    def get(self, *arguments: Any, **options: Any) -> Any:
        self.passes += 1
        if self.on_pass:
            self.on_pass(self.passes)
        result = super().get(*arguments, **options)
        if self.counts_bytes:
            self.sent += len(cloudpickle.dumps(arguments[0]))
            self.received += len(pickle.dumps(result))
        return result


@contextmanager
def cluster(n_workers: int = 2, memory: float | None = None) -> Iterator[CountingClient]:
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with (
        LocalCluster(
            n_workers=n_workers, threads_per_worker=1, memory_limit=memory, **local
        ) as workers,
        CountingClient(workers) as client,
    ):
        client.run(exec, "import fairtrain.cluster.design")
        yield client


def partition(seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    male = rng.random(PARTITION_ROWS) < 0.6
    X = rng.standard_normal((PARTITION_ROWS, 20), np.float32) + np.outer(male, np.arange(20) < 4)
    job, region = rng.integers(12, size=(2, PARTITION_ROWS))
    odds = X @ np.cos(np.arange(20) / 3) / 2 + job / 8 - 1.5 + rng.logistic(size=len(X))
    names = np.array(list("abcdefghijkl"))
    text = {"job": names[job], "region": names[region], "sex": np.where(male, "M", "F")}
    return pd.DataFrame(X.astype(float), columns=NUMBERS).assign(**text, y=1 * (odds > 0))


def table(folder: Path, n_rows: float) -> dd.DataFrame:
    """The workers write the files that are not there yet."""
    paths = [folder / f"{number}.parquet" for number in range(round(n_rows / PARTITION_ROWS))]
    new = [(number, path) for number, path in enumerate(paths) if not path.exists()]
    dask.compute(*(dask.delayed(partition)(number).to_parquet(path) for number, path in new))
    return dd.read_parquet(paths)


def fit(learner: Any, rows: Any) -> Any:
    return learner(sensitive_columns="sex").fit(rows.drop(columns="y"), rows["y"])


def match(folder: Path) -> Iterator[dict[str, Any]]:
    adult = load_adult()
    frame = adult.data.assign(sex=adult.sensitive_features["sex"], y=adult.target)
    with cluster():
        dd.from_pandas(frame, 7).to_parquet(folder / "adult")
        tables = {"Adult": dd.read_parquet(folder / "adult"), "synthetic": table(folder, 1e6)}
        for name, rows in tables.items():
            whole = rows.compute()
            for learner in LEARNERS:
                found, expected = fit(learner, rows), fit(learner, whole)
                yield {
                    "data": name,
                    "learner": learner.__name__,
                    "coefficients differ by": np.abs(found.coef_ - expected.coef_).max(),
                    "accuracy": found.score(whole, whole["y"]),
                    "accuracy in memory": expected.score(whole, whole["y"]),
                    "gap": found.train_difference_,
                    "gap in memory": expected.train_difference_,
                }


@contextmanager
def peak_memory() -> Iterator[list[int]]:
    """Of this process, which holds the scheduler as well as the client."""
    gc.collect()
    process, done = psutil.Process(), threading.Event()
    peak = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch).start()
    try:
        yield peak
    finally:
        done.set()


def memory(folder: Path) -> Iterator[dict[str, Any]]:
    # So small a worker might pause for ever. One that exceeds its limit is still killed.
    with (
        dask.config.set({"distributed.worker.memory.pause": False}),
        cluster(1, WORKER_MEMORY) as client,
    ):
        workers = client.run(os.getpid)
        for multiple in (0.76, 3.04):
            rows = table(folder, multiple * WORKER_MEMORY / ROW_BYTES)
            for learner in LEARNERS:
                with peak_memory() as peak:
                    model = fit(learner, rows)
                yield {
                    "learner": learner.__name__,
                    "rows": rows.npartitions * PARTITION_ROWS,
                    "times the workers' memory": multiple,
                    "client's peak MB": round(peak[0] / 1e6),
                    "worker survived": client.run(os.getpid) == workers,
                    "gap": model.train_difference_,
                }


def lost(folder: Path) -> Iterator[dict[str, Any]]:
    with cluster() as client:
        rows = table(folder, 1e6)

        def kill_a_worker(number: int) -> None:
            if number == 6:
                children = client.cluster.workers.values()
                killed.append(next(iter(children)).pid)
                threading.Timer(0.02, psutil.Process(killed[-1]).kill).start()

        for learner in LEARNERS:
            killed: list[int] = []
            client.wait_for_workers(2)
            client.on_pass = None
            whole = fit(learner, rows)
            client.passes, client.on_pass = 0, kill_a_worker
            difference = np.abs(fit(learner, rows).coef_ - whole.coef_).max()
            yield {
                "learner": learner.__name__,
                "workers lost": sum(not psutil.pid_exists(pid) for pid in killed),
                "coefficients differ by": difference,
            }


def traffic(folder: Path) -> Iterator[dict[str, Any]]:
    def from_workers() -> int:
        sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        return sum(sent.values())

    with cluster() as client:
        for n_rows in (1e6, 4e6):
            rows, client.counts_bytes = table(folder, n_rows), True
            for learner in LEARNERS:
                client.passes = client.sent = client.received = 0
                before = from_workers()
                fit(learner, rows)
                yield {
                    "learner": learner.__name__,
                    "rows": int(n_rows),
                    "passes": client.passes,
                    "MB from the client": round(client.sent / 1e6, 2),
                    "MB to the client": round(client.received / 1e6, 2),
                    "MB from the workers": round((from_workers() - before) / 1e6, 2),
                }


def speed(folder: Path) -> Iterator[dict[str, Any]]:
    """Whole calls on the numeric columns, held by the workers, since dask-ml reads no text."""
    from dask_ml.linear_model import LogisticRegression

    with cluster():
        rows = table(folder, 2e6)
        columns = rows[NUMBERS], rows["y"], rows["sex"] == "M"
        X, y, male = (x.compute().to_numpy() for x in columns)
        # Few large chunks suit both sides best.
        arrays = [da.from_array(x, chunks=(500_000, *x.shape[1:])) for x in (X, y, male)]
        held, labels, groups = dask.persist(*arrays)
        models = {"CovarianceLogisticRegression": CovarianceLogisticRegression()}
        models["the same, with no bound"] = CovarianceLogisticRegression(max_covariance=np.inf)
        models |= {
            f"dask-ml, {x}": LogisticRegression(solver=x) for x in ("lbfgs", "newton", "admm")
        }
        for name, model in models.items():
            options = {} if name.startswith("dask-ml") else {"sensitive_features": groups}
            seconds = []
            for _ in range(4):  # the first warms up, and compiles dask-ml's kernels
                start = time.perf_counter()
                model.fit(held, labels, **options)
                seconds.append(time.perf_counter() - start)
            scores = X @ np.ravel(model.coef_) + model.intercept_
            yield {
                "model": name,
                "seconds": round(statistics.median(seconds[1:]), 2),
                "log loss": round(log_loss(y, 1 / (1 + np.exp(-scores))), 6),
            }


def main() -> None:
    studies = {x.__name__: x for x in (memory, match, lost, traffic, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies))
    names = parser.parse_args().studies
    if unknown := set(names) - set(studies):
        parser.error(f"no study is named {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for name in names:
            save(f"cluster_{name}", pd.DataFrame(studies[name](Path(folder))))


if __name__ == "__main__":
    main()

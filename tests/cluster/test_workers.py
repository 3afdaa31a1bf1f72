"""With a scheduler and workers, which run in this process."""

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster

from fairtrain import CovarianceLogisticRegression, FairLogisticRegression
from fairtrain.cluster import design
from tests.cluster.tables import applicants
from tests.cluster.test_fits import assert_same_model, fitted


@pytest.fixture
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(processes=False, protocol="tcp", host="127.0.0.1", **options) as cluster,
        Client(cluster) as client,
        dask.config.set(scheduler=client),
    ):
        yield client


def test_a_lost_worker_changes_nothing(client, frame, table, monkeypatch):
    whole = fitted(CovarianceLogisticRegression(), table)
    assert_same_model(whole, fitted(CovarianceLogisticRegression(), frame))
    add_up, held = design._add_up, []

    def losing_a_worker(function, parts):
        held.append(client.who_has(parts))
        if len(held) == 3:
            (address, *_) = held[-1][parts[-1].key]
            (worker,) = (x for x in client.cluster.workers.values() if x.address == address)
            client.sync(worker.close)
        return add_up(function, parts)

    monkeypatch.setattr(design, "_add_up", losing_a_worker)
    np.testing.assert_array_equal(fitted(CovarianceLogisticRegression(), table).coef_, whole.coef_)
    assert len(held) > 3 and len(client.nthreads()) == 1


def test_no_message_grows_with_the_rows(monkeypatch):
    run, sizes = design._run, []

    def measured(message, part):
        sizes[-1].append(len(message))
        return run(message, part)

    monkeypatch.setattr(design, "_run", measured)
    for n_rows in (3000, 30_000):
        sizes.append([])
        fitted(FairLogisticRegression(), dd.from_pandas(applicants(n_rows), 1))
    assert max(sizes[1]) < 1.1 * max(sizes[0]) < 40_000

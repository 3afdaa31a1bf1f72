import dask
import pytest

from tests.cluster.tables import applicants, through_parquet


@pytest.fixture(scope="session")
def frame():
    return applicants()


@pytest.fixture(scope="session")
def table(frame, tmp_path_factory):
    return through_parquet(frame, tmp_path_factory.mktemp("applicants"))


@pytest.fixture(autouse=True)
def on_this_thread():
    with dask.config.set(scheduler="sync"):
        yield

import warnings

import pytest

from fairtrain import FairnessWarning
from tests.contract.subjects import SUBJECTS, exemption, people


def pytest_generate_tests(metafunc):
    """A test runs on each estimator that is not exempt from what it needs."""
    if "subject" in metafunc.fixturenames:
        needs = [need for mark in metafunc.definition.iter_markers("needs") for need in mark.args]
        held = [x for x in SUBJECTS if not any(exemption(x.name, need) for need in needs)]
        metafunc.parametrize("subject", held, ids=[subject.name for subject in held])


@pytest.fixture
def data():
    return people()


@pytest.fixture(autouse=True)
def quiet():
    """Small data draws warnings that are right; the tests of a warning ask for it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FairnessWarning)
        yield


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*keys): leave out the estimators that are exempt")

import warnings

import pytest

from fairtrain import FairnessWarning
from tests.contract.subjects import SUBJECTS, exemption, people


@pytest.fixture(params=SUBJECTS, ids=lambda subject: subject.name)
def subject(request):
    for marker in request.node.iter_markers("needs"):
        for need in marker.args:
            if reason := exemption(request.param.name, need):
                pytest.skip(f"exempt: {reason}")
    return request.param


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
    config.addinivalue_line("markers", "needs(*keys): skip the estimators that are exempt")

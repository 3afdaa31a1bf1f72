"""A bound is met or refused, and a fit warns when meeting it means little."""

import numpy as np
import pytest

from fairtrain import BoundNotMetError, FairnessWarning
from tests.contract.subjects import exemption, reported, selection_chances

needs = pytest.mark.needs


@needs("bound")
def test_a_bound_that_leaves_no_accuracy_warns(subject, data):
    """The label is the group, and so is the one feature."""
    y = data.male ^ (np.arange(400) % 50 == 0)
    settings = {"max_loss_increase": 50} if subject.takes("max_loss_increase") else {}
    with pytest.warns(FairnessWarning, match="under a tenth"):
        subject.fit(data.male[:, None] * 1.0, y, data.sex, use_sensitive_columns=True, **settings)


@needs("bound on a rate")
def test_a_tiny_group_is_named(subject, data):
    groups = ["Other"] * 11 + list(data.sex[11:])
    with pytest.warns(FairnessWarning, match=r"'Other'.*merge"):
        subject.fit(data.X, data.y, groups, max_difference=0.05)


@needs("bound on a rate", "unreachable bound")
def test_a_bound_that_cannot_be_met_gives_the_best_value(subject, data):
    """With nothing to tell rows apart, each group's accuracy is a share of its labels."""
    y = np.random.default_rng(1).random(400) < np.where(data.male, 0.9, 0.6)
    with pytest.raises(BoundNotMetError, match=r"best reached.* 0\.[23]"):
        subject.fit(np.ones((400, 1)), y, data.sex, criterion="accuracy_parity")


@needs("bound on a rate", "classes")
@pytest.mark.parametrize("criterion", ["demographic_parity", "equal_opportunity"])
def test_a_returned_model_meets_its_bound(subject, data, criterion):
    weight = np.arange(400) % 3 * 0.7
    model = subject.fit(data.X, data.y, data.sex, weight, criterion=criterion, max_difference=0.03)
    assert reported(model, "difference") <= 0.03 + 1e-9
    if exemption(subject.name, "no random split"):
        return  # only the model knows which rows those were
    selected = selection_chances(model, data.X, data.sex)
    counted = weight * (data.y if criterion == "equal_opportunity" else 1)
    rates = [np.average(selected, weights=counted * rows) for rows in (data.male, ~data.male)]
    assert model.train_difference_ == pytest.approx(np.ptp(rates))

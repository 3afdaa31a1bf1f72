import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from fairtrain.datasets import make_disparate_impact, make_disparate_mistreatment

generators = pytest.mark.parametrize("make", [make_disparate_impact, make_disparate_mistreatment])


@generators
def test_common_shape(check_bunch, make):
    bunch = make(random_state=0)
    check_bunch(bunch)
    assert bunch.data.shape == (4000, 2)
    assert set(bunch.sensitive_features["group"]) == {0, 1}


@generators
@settings(max_examples=20, derandomize=True, deadline=None)
@given(n_samples=st.integers(4, 60), seed=st.integers(0, 1000))
def test_any_size_is_balanced_and_follows_the_seed(make, n_samples, seed):
    frame = make(n_samples, random_state=seed).frame
    assert len(frame) == n_samples
    assert frame["label"].sum() == n_samples // 2
    pd.testing.assert_frame_equal(frame, make(n_samples, random_state=seed).frame)
    assert not frame.equals(make(n_samples, random_state=seed + 1).frame)


@pytest.mark.parametrize(("angle", "p_percent"), [(np.pi / 4, 45), (np.pi / 8, 24)])
def test_disparate_impact_gives_the_papers_unconstrained_figures(angle, p_percent):
    bunch = make_disparate_impact(40_000, angle, random_state=0)
    decisions = LogisticRegression().fit(bunch.data, bunch.target).predict(bunch.data)
    rates = pd.Series(decisions).groupby(bunch.sensitive_features["group"]).mean()
    assert (decisions == bunch.target).mean() == pytest.approx(0.87, abs=0.01)
    assert 100 * rates[0] / rates[1] == pytest.approx(p_percent, abs=4)


@pytest.mark.parametrize(
    ("group", "label", "mean", "cov"),
    [
        (0, 1, [1, 2], [[5, 2], [2, 5]]),
        (1, 1, [2, 3], [[10, 1], [1, 4]]),
        (0, 0, [0, -1], [[7, 1], [1, 7]]),
        (1, 0, [-5, 0], [[5, 1], [1, 5]]),
    ],
)
def test_disparate_mistreatment_draws_the_authors_clusters(group, label, mean, cov):
    frame = make_disparate_mistreatment(200_000, random_state=0).frame
    points = frame.loc[(frame["group"] == group) & (frame["label"] == label), ["x1", "x2"]]
    assert len(points) == 50_000
    np.testing.assert_allclose(points.mean(), mean, atol=0.06)
    np.testing.assert_allclose(points.cov(), cov, atol=0.25)


@generators
@pytest.mark.parametrize(("n_samples", "error"), [(1, ValueError), (10.5, TypeError)])
def test_bad_size_is_named(make, n_samples, error):
    with pytest.raises(error, match="n_samples"):
        make(n_samples)


@pytest.mark.parametrize(("angle", "error"), [(np.nan, ValueError), ("pi/4", TypeError)])
def test_bad_angle_is_named(angle, error):
    with pytest.raises(error, match="angle"):
        make_disparate_impact(angle=angle)

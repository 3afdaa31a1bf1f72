"""score_difference, against SciPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrain.metrics import score_difference
from tests.regression.rows import largest_ks


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 5), st.integers(0, 3), st.sampled_from([1e-14, 1, -1e9]))
def test_it_is_the_largest_ks_statistic_with_ties_weights_and_any_scale(seed, n, digits, scale):
    rng = np.random.default_rng(seed)
    groups, weight = rng.integers(n, size=150), rng.integers(4, size=150)
    scores = scale * rng.normal(groups / 3, 1 + groups % 2).round(digits)
    assert score_difference(scores, sensitive_features=groups) == pytest.approx(
        largest_ks(scores, groups)
    )
    found = score_difference(scores, sensitive_features=groups, sample_weight=0.3 * weight)
    assert found == pytest.approx(largest_ks(scores.repeat(weight), groups.repeat(weight)))


def test_the_rules_on_groups_hold():
    rng = np.random.default_rng(0)
    groups = pd.DataFrame(rng.integers(2, size=(300, 2)), columns=["a", "b"])
    scores = rng.normal(groups.a + groups.b / 2)
    apart = score_difference(scores, sensitive_features=groups, intersectional=False)
    assert apart == pytest.approx(max(largest_ks(scores, groups[x]) for x in "ab"))
    joint = score_difference(scores, sensitive_features=groups)
    assert joint == pytest.approx(largest_ks(scores, 2 * groups.a + groups.b))
    expected = pytest.approx(largest_ks(scores[5:], groups.a[5:]))
    for other, rule in [(7, {"min_group_size": 6}), (None, {"missing_groups": "ignore"})]:
        some = [other] * 5 + list(groups.a[5:])
        assert score_difference(scores, sensitive_features=some, **rule) == expected


def test_a_constant_has_no_gap_and_bad_scores_are_refused():
    assert score_difference([3, 3, 3], sensitive_features=list("aab")) == 0
    for scores, message in [([1, np.nan, 2], "missing"), (np.eye(3), "several"), ([1, 2], "rows")]:
        with pytest.raises(ValueError, match=message):
            score_difference(scores, sensitive_features=list("aab"))

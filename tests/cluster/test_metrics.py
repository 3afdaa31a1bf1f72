import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrain.metrics import group_rates, parity_difference, parity_ratio


@pytest.mark.parametrize("weight", [None, "count", "survey"])
def test_the_parity_metrics_are_the_same(frame, table, weight):
    def measured(rows, metric, **options):
        options["sample_weight"] = weight and rows[weight]
        groups = rows[["sex", "race"]]
        return metric(rows["y"], 1 * (rows["income"] > 55), sensitive_features=groups, **options)

    pd.testing.assert_frame_equal(*(measured(rows, group_rates) for rows in (table, frame)))
    for metric in (parity_difference, parity_ratio):
        options = {"criterion": "equalized_odds", "intersectional": False}
        found, expected = (measured(rows, metric, **options) for rows in (table, frame))
        assert found == pytest.approx(expected, abs=1e-12)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 60), max_size=12), st.integers(0, 100))
def test_any_chunks_give_the_rates_that_pandas_counts(cuts, seed):
    rng = np.random.default_rng(seed)
    y, said, group = rng.integers(2, size=60), rng.integers(2, size=60), rng.integers(4, size=60)
    group = np.where(group == 3, np.nan, group)
    chunks = (tuple(np.diff([0, *sorted(cuts), 60]).tolist()),)
    lazy = [da.from_array(x, chunks=chunks) for x in (y, said, group)]
    rates = group_rates(*lazy[:2], sensitive_features=lazy[2], missing_groups="ignore")
    np.testing.assert_allclose(rates["selection_rate"], pd.Series(said).groupby(group).mean())

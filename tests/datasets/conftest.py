import re

import pandas as pd
import pytest


@pytest.fixture
def check_bunch():
    """The shape that every loader and generator promises."""

    def check(bunch):
        assert set(bunch) == {"data", "target", "sensitive_features", "frame", "DESCR"}
        frame = bunch.frame
        for part in (bunch.data, bunch.target, bunch.sensitive_features, frame):
            pd.testing.assert_index_equal(part.index, pd.RangeIndex(len(frame)), exact=True)
        parts = pd.concat([bunch.data, bunch.sensitive_features, bunch.target], axis=1)
        assert parts.columns.is_unique
        pd.testing.assert_frame_equal(parts, frame[parts.columns])
        assert bunch.target.dtype.kind == "i"
        assert set(bunch.target) == {0, 1}
        assert bunch.sensitive_features.notna().all(axis=None)
        assert all(re.fullmatch(r"[a-z][a-z0-9_]*", name) for name in frame)
        for _, column in frame.select_dtypes(exclude="number").items():
            assert set(column.cat.categories) == set(column.dropna())
        assert bunch.DESCR.strip()

    return check

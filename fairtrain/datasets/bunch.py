"""The one shape in which every data set is returned."""

from collections.abc import Sequence

import pandas as pd
from sklearn.utils import Bunch


def make_bunch(
    frame: pd.DataFrame,
    *,
    target: str,
    sensitive: Sequence[str],
    frame_only: Sequence[str] = (),
    description: str,
) -> Bunch:
    """Split a table by the role of its columns. Those given no role are the features."""
    frame = frame.reset_index(drop=True)
    # A level that a subset has emptied would show up as an empty group or an all-zero dummy.
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.remove_unused_categories()
    return Bunch(
        data=frame.drop(columns=[target, *sensitive, *frame_only]),
        target=frame[target].copy(),
        sensitive_features=frame[list(sensitive)].copy(),
        frame=frame,
        DESCR=description,
    )

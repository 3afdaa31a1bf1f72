import dask.dataframe as dd
import pandas as pd
import pytest

from fairtrain import Parity, audit
from tests.cluster.tables import computing_nothing

POLICY = [Parity(by="race", within="job", min_ratio=0.8), Parity("equalized_odds", by="sex")]


@pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")
@pytest.mark.parametrize(
    ("weight", "options"),
    [
        (None, {"favorable_label": 0}),
        ("count", {"weights_are_counts": True}),
        ("survey", {"constraints": POLICY, "min_group_size": 100}),
    ],
)
def test_the_audit_is_the_same(frame, weight, options):
    frame = frame.assign(said=1 * (frame["income"] > 55), race=frame["race"].mask(frame.debt > 2))
    found, expected = (
        audit(
            rows["y"],
            rows["said"],
            sensitive_features=rows[["sex", "race", "job"]],
            sample_weight=weight and rows[weight],
            missing_groups="ignore",
            **options,
        )
        for rows in (dd.from_pandas(frame, 3), frame)
    )
    names = ["table", "impact", "gaps", "four_fifths"]
    for name in names + ["requirements", "within"] * ("constraints" in options):
        pd.testing.assert_frame_equal(getattr(found, name), getattr(expected, name), rtol=1e-9)
    assert (found.notes, str(found)) == (expected.notes, str(expected))


def test_decisions_alone(frame, table):
    found, expected = (audit(None, x["owner"], sensitive_features=x["sex"]) for x in (table, frame))
    pd.testing.assert_frame_equal(found.table, expected.table)


def test_scores_and_amounts_are_refused(table):
    with computing_nothing(), pytest.raises(ValueError, match="need all rows"):
        audit(table["y"], y_score=table["income"], sensitive_features=table["sex"])
    with pytest.raises(ValueError, match="need all rows"):
        audit(table["income"], table["survey"], sensitive_features=table["sex"])

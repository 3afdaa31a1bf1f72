"""The script that writes the bundled files, on invented rows."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

build = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "datasets" / "build.py")))


def test_missing_or_altered_originals_are_refused(tmp_path):
    with pytest.raises(SystemExit, match=r"adult\.data is missing"):
        build.check_originals(tmp_path)
    (tmp_path / "adult.data").write_text("altered")
    with pytest.raises(SystemExit, match=r"adult\.data is not the original"):
        build.check_originals(tmp_path)


def test_written_bytes_do_not_depend_on_the_clock(monkeypatch, tmp_path):
    path = tmp_path / "table.csv.gz"
    table = pd.DataFrame({"count": [1, 2]})
    build.write_table(table, path)
    first = path.read_bytes()
    monkeypatch.setattr("time.time", lambda: 1e9)
    build.write_table(table, path)
    assert path.read_bytes() == first
    pd.testing.assert_frame_equal(pd.read_csv(path), table)


def test_compas_is_filtered_and_stripped_of_other_columns(tmp_path):
    original = pd.DataFrame(
        {
            **dict.fromkeys(build.COMPAS_COLUMNS, 0),
            "name": "private",
            "days_b_screening_arrest": [-30, 30, 31, None, 0, 0, 0],
            "is_recid": [0, 1, 0, 0, -1, 0, 0],
            "c_charge_degree": ["F", "M", "F", "F", "F", "O", "F"],
            "score_text": ["Low"] * 6 + ["N/A"],
        }
    )
    original.to_csv(tmp_path / "compas-scores-two-years.csv", index=False)
    compas = build.build_compas(tmp_path)
    assert compas["passes_filter"].tolist() == [True] * 2 + [False] * 5
    assert "private" not in compas.to_csv()

import warnings

import pandas as pd
import pytest

from experiments import __main__ as runner
from experiments import propublica


@pytest.fixture
def results(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRTRAIN_RESULTS", str(tmp_path))
    return tmp_path


def test_a_run_ends_in_one_page(results, capsys):
    assert runner.main(["propublica", "--jobs", "1"]) == 0
    printed = capsys.readouterr()
    _, line, last = printed.out.splitlines()
    assert line.startswith("propublica") and line.endswith(str(results / "propublica"))
    assert last.endswith(str(results / "index.html"))
    assert printed.err == ""
    page = (results / "index.html").read_text(encoding="utf-8")
    assert "44.85%" in page and "data:image/png" in page
    assert len(pd.read_csv(results / "propublica" / "calibration.csv")) == 20


def test_a_failure_is_reported_and_hides_earlier_results(results, monkeypatch, capsys):
    propublica.main()
    monkeypatch.setattr(propublica, "main", lambda: 1 / 0)
    assert runner.main(["propublica", "--jobs", "1"]) == 1
    assert "ZeroDivisionError" in capsys.readouterr().out
    assert "44.85%" not in (results / "index.html").read_text(encoding="utf-8")


def test_warnings_are_kept_in_a_file(results, monkeypatch, capsys):
    def main():
        warnings.warn("Everyone gets the same decision.", stacklevel=1)
        propublica.publish("propublica", "A title")

    monkeypatch.setattr(propublica, "main", main)
    assert runner.main(["propublica", "--jobs", "1"]) == 0
    assert "(see warnings.txt)" in capsys.readouterr().out
    assert "same decision" in (results / "propublica" / "warnings.txt").read_text(encoding="utf-8")


def test_long_experiments_run_only_when_asked(monkeypatch):
    monkeypatch.setattr(propublica, "LONG", True, raising=False)
    assert "propublica" not in runner.discover(include_long=False)
    assert "propublica" in runner.discover(include_long=True)
    assert "common" not in runner.discover(include_long=True)

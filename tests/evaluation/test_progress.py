import sys

import pytest

from fairtrain.utils.notices import progress_bar


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize("place", ["terminal", "notebook", "log"])
def test_bars_stay_out_of_logs(place, enabled, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", object())
    with progress_bar(2, "Fitting", enabled) as bar:
        bar.refresh()  # draws without waiting for the delay
    assert ("Fitting" in capsys.readouterr().err) == (enabled and place != "log")

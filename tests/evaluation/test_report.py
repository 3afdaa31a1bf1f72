"""Pages, plots and exports, with names that try to be markup, mathematics or formulas."""

import base64
import csv
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib.style
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

from fairtrain import (
    Parity,
    audit,
    audit_change,
    compare,
    fairness_frontier,
    find_proxies,
    flip_test,
)

NAMES = ["<script>alert(1)</script>", "$x^2$", "=1+1", r"$\frac$", "_private", "東京", "long " * 60]
rng = np.random.default_rng(0)
CODES = rng.integers(len(NAMES), size=1400)
GROUPS = pd.Series(np.array(NAMES)[CODES], name="@<b>")
SCORES = rng.random(1400)
Y = rng.random(1400) < SCORES
X = pd.DataFrame({"=1+1": SCORES, "<script>alert(1)</script>": CODES, "$x^2$": rng.random(1400)})


def chosen_frontier():
    options = {"sensitive_features": GROUPS, "param_name": "C", "param_range": [1e-3, 1], "cv": 2}
    frontier = fairness_frontier(LogisticRegression(), X, Y, **options)
    frontier.select(max_accuracy_loss=0)
    return frontier


class ByGroup:
    def predict(self, X, sensitive_features):
        return np.asarray(sensitive_features == "=1+1")


RESULTS = {
    "audit": lambda: audit(Y, SCORES > 0.5, sensitive_features=GROUPS, y_score=SCORES),
    "monitoring": lambda: audit(
        None,
        y_score=SCORES,
        sensitive_features=pd.DataFrame({"g": GROUPS, "$t$": GROUPS[::-1].to_numpy()}),
        constraints=Parity(within="$t$"),
    ),
    "change": lambda: audit_change(
        ByGroup(), LogisticRegression().fit(X, Y), X, Y, sensitive_features=GROUPS
    ),
    "frontier": chosen_frontier,
    "compare": lambda: compare(
        dict.fromkeys(NAMES, LogisticRegression()), X, Y, sensitive_features=GROUPS, cv=2
    ),
    "proxies": lambda: find_proxies(X, sensitive_features=CODES > 3),
    "flips": lambda: flip_test(ByGroup(), X, sensitive_features=GROUPS),
}


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.text = set(), [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)

    def text_in_figures(self):
        images = [link.partition(",")[2] for link in self.links if link.startswith("data:")]
        figures = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
        return " ".join(text for figure in figures for text in figure.itertext())


@pytest.mark.parametrize("kind", RESULTS)
def test_pages_are_self_contained_and_names_stay_text(kind, tmp_path):
    result = RESULTS[kind]()
    result.to_html(tmp_path / "page.html", title="<i>Loans</i>")
    page = Page((tmp_path / "page.html").read_text(encoding="utf-8"))
    for shown in (page, Page(result._repr_html_())):
        assert not shown.tags & {"script", "b", "i", "link"}
        assert set(NAMES[:3]) <= set(shown.text)
    assert "img" in page.tags
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert any("fairtrain 0." in text for text in page.text)
    assert page.text.count("\n") < 3000  # aggregates, not 1,400 rows
    if kind != "frontier":
        assert all(name in page.text_in_figures() for name in NAMES[1:3])
    if kind not in ("frontier", "change"):
        result.to_csv(tmp_path / "table.csv")
        with open(tmp_path / "table.csv", encoding="utf-8-sig", newline="") as file:
            cells = {cell for row in csv.reader(file) for cell in row}
        assert "'=1+1" in cells
        assert not any(cell.startswith(("=", "@")) for cell in cells)


UNUSUAL = {
    "text.usetex": True,
    "text.parse_math": False,
    "axes.formatter.use_mathtext": True,
    "svg.fonttype": "path",
    "savefig.transparent": True,
    "savefig.bbox": "tight",
    "figure.dpi": 300,
    "figure.autolayout": True,
    "font.size": 30,
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", RESULTS)
def test_a_page_is_the_same_under_other_settings(kind, tmp_path):
    result = RESULTS[kind]()
    result.to_html(tmp_path / "default.html")
    with matplotlib.style.context(["dark_background", UNUSUAL]):
        before = dict(matplotlib.rcParams)
        result.to_html(tmp_path / "unusual.html")
        assert dict(matplotlib.rcParams) == before
    default, unusual = (
        Page((tmp_path / f"{name}.html").read_text(encoding="utf-8"))
        for name in ("default", "unusual")
    )
    assert unusual.links == default.links


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("kind", RESULTS)
def test_plots_need_no_tex_and_show_on_a_dark_background(kind):
    with matplotlib.style.context(["dark_background", UNUSUAL | {"font.size": 10}]):
        ax = RESULTS[kind]().plot()
        ax.figure.canvas.draw()
    assert not any("$" in label.get_text() for label in ax.get_xticklabels())
    if kind == "compare":  # the seventh series is black on white
        assert not {line.get_color() for line in ax.lines} & {"black", "#000000"}


def test_csv_keeps_negative_numbers_as_numbers(tmp_path):
    result = flip_test(LogisticRegression().fit(X, Y), X, sensitive_columns=NAMES[0])
    result.to_csv(tmp_path / "table.csv")
    changes = pd.read_csv(tmp_path / "table.csv")["probability_change"]
    assert changes.min() < 0
    np.testing.assert_allclose(changes, result.table["probability_change"])


def test_the_frontier_plot_shows_the_table_on_the_given_axes():
    frontier, ax = chosen_frontier(), Figure().add_subplot()
    assert frontier.plot(ax, gap="difference") is ax
    (line,) = (line for line in ax.lines if line.get_label().startswith("LogisticRegression"))
    expected = frontier.pareto.sort_values("difference")[["difference", "accuracy"]]
    np.testing.assert_array_equal(line.get_xydata(), expected)
    assert "chosen (used for selection)" in ax.get_legend_handles_labels()[1]


def test_many_small_groups_are_cut_in_plots_but_not_in_tables(tmp_path):
    groups = np.arange(1400) % 70
    result = audit(Y, SCORES > 0.5, sensitive_features=groups, y_score=SCORES, n_bins=500)
    assert result.plot().get_title("right") == "The 30 largest of 70 groups"
    assert RESULTS["flips"]().plot().get_title("right") == "The 30 largest of 42"
    assert len(result.table) == 70
    assert result.calibration.empty
    result.to_html(tmp_path / "page.html")


def test_control_characters_do_not_reach_the_terminal():
    groups = pd.Series(np.where(CODES > 2, "a\x1b[2J", "b"), name="c\x1b[2J")
    result = audit(Y, Y, sensitive_features=groups)
    assert "\x1b" not in str(result)
    assert r"a\x1b[2J" in str(result)

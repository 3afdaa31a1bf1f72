"""Every Python example in the docs runs, and every link between the pages leads somewhere."""

import re
from pathlib import Path

import matplotlib
import pytest

from docs.build_reference import PAGE, reference

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("datasets/*.md")])


def name(page):
    return page.relative_to(ROOT).as_posix()


def anchors(page):
    """The fragments that GitHub gives the page's headings."""
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name)
def test_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files_and_headings(page):
    for file, fragment in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not fragment or fragment in anchors(target), f"{file}#{fragment}"


def test_the_readme_shows_a_rule_that_only_the_bound_meets():
    (example,) = examples(ROOT / "README.md")
    for bound, verdict in (("min_ratio=0.9", "met"), ("min_ratio=0", "not met")):
        namespace = {}
        exec(example.replace("min_ratio=0.9", bound), namespace)
        assert namespace["report"].four_fifths_verdict == verdict


def test_the_index_lists_every_study():
    index = ROOT / "docs" / "studies" / "README.md"
    studies = {page.name for page in index.parent.glob("*.md")} - {index.name}
    assert studies <= set(re.findall(r"\]\((\w+\.md)", index.read_text("utf-8")))


def test_the_reference_matches_the_docstrings():
    assert PAGE.read_text("utf-8") == reference(), "run python docs/build_reference.py"

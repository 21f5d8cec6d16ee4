"""The code in the docs runs, and prints what the docs say it does."""

import re

import pytest

from helpers import ROOT, output_of, run_python

EXAMPLE = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        pytest.param(*example, id=page.name)
        for page in PAGES
        for example in EXAMPLE.findall(page.read_text())
    ],
)
def test_example(code, printed, tmp_path):
    assert output_of(run_python("-c", code, cwd=tmp_path)).split() == printed.split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)[^)]*\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []

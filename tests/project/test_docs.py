"""The code in the docs runs, and prints what the docs say it does."""

import re

import pytest

from helpers import ROOT, output_of, run_python

EXAMPLE = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
README, TRANSLATION = ROOT / "README.md", ROOT / "README.zh-CN.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [README, *MANUAL]


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        pytest.param(*example, id=page.name)
        for page in PAGES
        for example in EXAMPLE.findall(page.read_text())
    ],
)
def test_example(code, printed, tmp_path):
    calls = "".join(f"{name}()\n" for name in re.findall(r"^def (test_\w+)", code, re.MULTILINE))
    assert output_of(run_python("-c", code + calls, cwd=tmp_path)).split() == printed.split()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def exists(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", [*sorted(ROOT.glob("*.md")), *MANUAL], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)]+)\)", page.read_text())
    assert [link for link in links if not exists(page, link)] == []


@pytest.mark.parametrize("readme", [README, TRANSLATION], ids=lambda page: page.name)
def test_the_readme_lists_every_page(readme):
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in readme.read_text()] == []


def code_blocks_of(page, language=r"\w*"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_translation_has_the_same_commands_and_code():
    assert code_blocks_of(TRANSLATION) == code_blocks_of(README) != []


def test_the_contributors_examples_are_real_code():
    def squeezed(text):
        return "".join(text.split())

    files = (path for path in ROOT.glob("csrc/**/*") if path.suffix in (".h", ".cpp", ".inc"))
    source = "".join(squeezed(path.read_text()) for path in files)
    examples = code_blocks_of(ROOT / "CONTRIBUTING.md", "cpp")
    assert examples
    assert [example for example in examples if squeezed(example) not in source] == []

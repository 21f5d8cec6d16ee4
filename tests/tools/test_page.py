"""`--report FILE.html`. `make page` also opens it in Chromium."""

import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

HOSTILE = "<img src=x onerror=document.write(1)>&amp;'\"\x1b.py"
# It takes and frees memory at 2,000 lines, and many of those are refused.
PROGRAM = (
    """
import torch
x = torch.ones(2**12, dtype=torch.bfloat16).npu()
x.exp()  # </pre><script>document.title = "ran"</script>
held = [torch.empty(2**20, device="npu") for _ in range(9)]
"""
    + "for _ in range(20): x.sin()\n" * 2000
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def file(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(HOSTILE).write_text(PROGRAM)
    options = "--memory=38MiB", "--report=npu.html"
    assert command("on", "a2,310p", *options, sys.executable, HOSTILE)[0] == 3
    return tmp_path / "npu.html"


def assert_is_the_report(html):
    page = Page(html)
    assert {"svg", "path", "table"} <= page.tags
    assert not page.tags & {"script", "img", "a", "link"}
    assert not page.attributes & {"src", "href", "onerror"}
    for words in (
        HOSTILE.replace("\x1b", "\\x1b") + ":4",
        PROGRAM.splitlines()[3],
        "REFUSED (1 cause)",
        "fits atlas_a2 (38 MiB) and atlas_inference (38 MiB)",
        "1,996 more places",
    ):
        assert words in page.text


def test_the_page_is_small_and_users_text_stays_text(file):
    assert_is_the_report(file.read_text())
    assert file.stat().st_size < 30_000


@pytest.mark.browser
def test_in_chromium(file, tmp_path):
    options = (
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--enable-logging=stderr",
    )
    words = [
        "chromium",
        *options,
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        file.as_uri(),
    ]
    shown = subprocess.run(words, capture_output=True, text=True, timeout=120, check=True)
    assert_is_the_report(shown.stdout)
    assert re.search("<title>npu-emu: ", shown.stdout)
    assert "CONSOLE" not in shown.stderr

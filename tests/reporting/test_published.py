"""The manual's figures are those of the committed results, and Git holds no other generated file."""

import re
import runpy

import pytest

from support import ROOT, sh

REFRESH = runpy.run_path(str(ROOT / "docs/refresh.py"))


@pytest.mark.parametrize("page", REFRESH["PAGES"], ids=lambda page: page.name)
def test_a_page_is_current(page):
    text = page.read_text(encoding="utf-8")
    assert REFRESH["refresh_page"](text) == text
    assert not re.search("^<!--=", text, re.MULTILINE)  # Markdown would end the paragraph there.
    assert text.count("<!--=") == 2 * len(REFRESH["FIGURE"].findall(text))


def test_a_stale_figure_is_replaced():
    text = 'It gets <!--= accuracy("orl", "one-photo", "cnr", 1) -->stale<!--=-->%.'
    assert re.search(r"-->\d\d\.\d<!--=-->%", REFRESH["refresh_page"](text))


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a checkout")
def test_git_holds_what_the_manual_shows_and_nothing_that_varies():
    tracked = sh(ROOT, "git ls-files reports dvc.lock").split()
    assert len(tracked) <= 60
    assert sh(ROOT, "git ls-files --cached --ignored --exclude-standard reports") == ""
    pages = "".join(page.read_text(encoding="utf-8") for page in REFRESH["PAGES"])
    assert set(re.findall(r"(?:<!-- |\]\((?:\.\./)?)(reports/[^\s)]+)", pages)) <= set(tracked)
    default = [
        "report.html",
        "results.csv",
        "provenance.json",
        "plots/a.png",
        "tables/a.md",
        "fingerprints/data",
    ]
    assert sh(ROOT / "reports", f"git check-ignore {' '.join(default)}").split() == default

"""Tests of `fewface docs`, and of the pointers that lead into the manual."""

import re

from click.testing import CliRunner

import fewface
from fewface.cli import main

from support import ROOT


def docs(*arguments):
    return CliRunner().invoke(main, ["docs", *arguments]).output


def test_a_page_is_listed_and_shown_by_its_name_or_its_path():
    assert re.search(r"^glossary +Glossary$", docs(), re.MULTILINE)
    assert docs("glossary") == docs("docs/glossary.md")
    assert (ROOT / "docs/glossary.md").read_text("utf-8") in docs("glossary")
    assert "Did you mean 'tutorial'" in docs("tutorail")


def test_every_page_that_the_source_names_exists():
    files = [
        *ROOT.glob("src/**/*.py"),
        *ROOT.glob("src/**/*.yaml"),
        *ROOT.glob("benchmarks/*.py"),
        ROOT / "params.yaml",
    ]
    text = "".join(file.read_text("utf-8") for file in files)
    named = re.findall(r"docs/([a-z-]+)\.md", text) + re.findall(r"`fewface docs ([a-z-]+)`", text)
    assert {name for name in named if not (ROOT / f"docs/{name}.md").is_file()} == set()


def test_the_api_page_has_every_public_name():
    listed = re.findall(r":: fewface\.(\w+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == dir(fewface)

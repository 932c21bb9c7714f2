"""The pages that map the two papers to the code name only functions and rules that exist."""

import pkgutil
import re

import pytest

from support import ROOT

pytestmark = pytest.mark.parametrize("page", ["cnr-paper.md", "dmlann-paper.md"])


def read(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def test_every_dotted_name_can_be_imported(page):
    names = re.findall(r"\bfewface(?:\.\w+)+", read(page))
    assert names
    for name in names:
        pkgutil.resolve_name(name)


def test_every_named_rule_exists(page):
    """A page names a rule in a table's last column, headed "rule", or in a sentence, as "rule `name`"."""
    text = read(page)
    rows = "".join(re.findall(r"\| rule \|\n((?:\|.*\n)+)", text)).splitlines()
    in_tables = {name for row in rows for name in re.findall(r"\w+", row.split("|")[-2])}
    in_sentences = set(re.findall(r"\b[Rr]ule\s+`(\w+)`", text))
    workflow = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("rules/*.smk"))
    assert in_tables
    assert in_tables | in_sentences <= set(re.findall(r"^rule (\w+):", workflow, re.MULTILINE))

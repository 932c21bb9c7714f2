import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from fewface.reporting.document import Table
from fewface.reporting.tables.formats import to_csv, to_markdown, to_text


def table(name):
    return Table("t", "caption", [{"name": name, "gain": "-1.5"}])


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r")))
def test_any_text_survives_csv_and_is_no_formula(text):
    cell = list(csv.reader(io.StringIO(to_csv(["a", "b"], [[f"{text}x", 1]]))))[1][0]
    assert cell in (f"{text}x", f"'{text}x")
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))


def test_markup_in_a_name_is_escaped():
    assert r"\<b\>a\|b \[x\](y) \_a_b\_" in to_markdown(table("<b>a|b [x](y) _a_b_"))
    assert "\x1b" not in to_text(table("\x1b[2J"), 80)


def test_each_group_has_a_bold_best_value_unless_it_has_only_one():
    cells = [(1, "9.5 (9–10)", 3), (1, "10.0 (1–20)", 2), (1, "not run", 2), (2, "5", 9)]
    rows = [dict(zip(("size", "gain", "ms"), row, strict=True)) for row in cells]
    grouped = Table("t", "", rows, bold_highest=("gain",), bold_lowest=("ms",), group_by=("size",))
    assert (grouped.bold_cells, grouped.group_starts) == ({(1, 1), (1, 2), (2, 2)}, {3})
    assert "**10.0 (1–20)**" in to_markdown(grouped)


def test_terminal_headings_wrap_only_if_the_table_is_too_wide():
    wide = Table("t", "", [{"method": "cnr", "best on the test set %": "74.0"}])
    assert len(to_text(wide, 80).splitlines()) == 3
    lines = to_text(wide, 26).splitlines()
    assert max(map(len, lines)) <= 26
    assert [line.split() for line in lines[:2]] == [["best", "on", "the"], ["method", "test", "set", "%"]]

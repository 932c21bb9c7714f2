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
    assert "\x1b" not in to_text(table("\x1b[2J"))


def test_each_group_has_its_own_best_and_a_lone_figure_is_none():
    cells = [(1, "9.5 (9–10)", 3), (1, "10.0 (1–20)", 2), (1, "not run", 2), (2, "5", 9)]
    rows = [dict(zip(("size", "gain", "ms"), row, strict=True)) for row in cells]
    own = Table("t", "", rows, best=("gain",), least=("ms",), within=("size",))
    assert (own.bold, own.breaks) == ({(1, 1), (1, 2), (2, 2)}, {3})
    assert "**10.0 (1–20)**" in to_markdown(own)

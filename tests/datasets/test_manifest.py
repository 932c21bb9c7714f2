import csv

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from fewface.datasets.faces import load_faces
from fewface.errors import InputError

CLEAN = "path,person,role,tags\na/1.png,Zoë,gallery,\na/2.png,Zoë,probe,dark|hat\nb/1.png,007,,\n"
EXPECTED = [
    ("b/1.png", "007", None, ()),
    ("a/1.png", "Zoë", "gallery", ()),
    ("a/2.png", "Zoë", "probe", ("dark", "hat")),
]


@pytest.fixture
def read(listed, write, tmp_path):
    write(tmp_path, ["a/1.png", "a/2.png", "b/1.png"])

    def rows(content=None, name="list.csv"):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [(r.name, r.person, r.role, r.tags) for r in listed(name).records]

    return rows


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").replace("/", "\\"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("|", ", "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("path,person", "File Name,LABEL").replace("gallery", "Train"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("a/", "./a/"),
        "Staff photos, by person\n\n" + CLEAN,
        CLEAN + CLEAN,
    ],
    ids=range(12),
)
def test_a_manifest_reads_the_same_however_it_was_saved(content, read):
    assert read(content) == EXPECTED


def test_a_workbook_reads_as_it_is_shown(read, tmp_path):
    book = Workbook()
    book.active.append(["About these photos"])
    sheet = book.create_sheet()
    for row in csv.reader(["Title", "", *CLEAN.splitlines()]):
        sheet.append(row)
    sheet["B6"], sheet["B6"].number_format = 7, "000"
    book.save(tmp_path / "list.xlsx")
    assert read(name="list.xlsx") == EXPECTED


def test_absolute_paths_become_relative_and_load(read, listed, tmp_path):
    (tmp_path / "lists").mkdir()
    rows = read(CLEAN.replace("a/", f"{tmp_path}/a/").replace("b/", "../b/"), "lists/list.txt")
    assert [name for name, *_ in rows] == ["../b/1.png", "../a/1.png", "../a/2.png"]
    assert load_faces(listed("lists/list.txt"), "none", tmp_path / "cache").images.shape == (3, 30, 24)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    st.text(st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from(' ,;"é'), min_size=1)
    .map(str.strip)
    .filter(bool),
    st.sampled_from(",;\t"),
)
def test_any_label_is_kept_exactly(read, tmp_path, label, separator):
    with (tmp_path / "list.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [("path", "person"), ("a/1.png", label), ("b/1.png", f"not {label}")]
        csv.writer(file, delimiter=separator).writerows(rows)
    assert {person for _, person, *_ in read()} == {label, f"not {label}"}


@pytest.mark.parametrize("other", ["zoë", "Zoe\u0308", "Zo\u00a0ë", "Zoë\u200b"])
def test_names_that_look_alike_are_pointed_out(other, read, listed):
    read(CLEAN.replace("007", other))
    assert "look alike" in listed("list.csv").notes[-1].summary


def test_all_bad_rows_are_named_at_once(read):
    bad = "a/9.png,Zoë\nb/1.png,\nb/1.png,Bo,galery\nb/1.png,Ng, Bo,probe,hat\nb/1.png,Bo,,all\n"
    with pytest.raises(InputError) as error:
        read(CLEAN + bad)
    expected = ["no file 'a/9.png'", "person is empty", "Did you mean 'gallery'", "quotes", "'all'"]
    for number, (line, part) in enumerate(zip(str(error.value).splitlines()[1:], expected, strict=True), 5):
        assert f"row {number}:" in line
        assert part in line


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (CLEAN.encode("cp1252"), "list.csv", r"UTF-8 encoding \(see line 2\)"),
        ("", "list.csv", "no header row"),
        ("a/1.png,Zoë\nb/1.png,Bo\n", "list.csv", "no header row"),
        ("path,person\n", "list.csv", "fewer than two people"),
        ("path,person,Person\n", "list.csv", "two columns headed 'person'"),
        (CLEAN, "list.xlsx", "not a readable workbook"),
    ],
)
def test_an_unusable_manifest_names_the_cause(content, name, cause, read):
    with pytest.raises(InputError, match=cause):
        read(content, name)

import csv
import io
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from capped import capped
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from fewface.errors import InputError
from fewface.recognition.preprocessing.dataset import load_faces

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


@pytest.mark.parametrize(
    "content",
    [
        "a/1.png 7\nb/1.png 12\n",
        "a/1.png   7 \r\nb/1.png  12\r\n".encode("utf-16"),
        "a/1.png,7\nb/1.png,12\n",
        "PATH,SUBJECT_ID,template_id\na/1,7,70\nb/1,12,71\n",
    ],
    ids=range(4),
)
def test_celebas_and_bobs_lists_are_manifests(content, read):
    assert read(content, "list.txt") == [("a/1.png", "7", None, ()), ("b/1.png", "12", None, ())]


@pytest.mark.parametrize(("name", "photos"), [("identity.txt", "aligned"), ("Anno/id.txt", "Img/aligned")])
def test_photos_are_found_in_the_one_nearby_folder_that_has_them(listed, write, tmp_path, name, photos):
    write(tmp_path, {name: b"01.png 7\n02.png 12\n"})
    write(tmp_path / photos, ["01.png", "02.png"])
    listing = listed(name)
    assert [record.name.removeprefix("../") for record in listing.records] == [
        f"{photos}/01.png",
        f"{photos}/02.png",
    ]
    assert "another folder" in listing.notes[0].summary
    write(tmp_path / f"{photos}-2", ["01.png"])
    with pytest.raises(InputError, match="several folders"):
        listed(name)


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


@pytest.mark.parametrize("other", ["zoë", "Zo\u00a0ë", "Zoë\u200b"])
def test_names_that_look_alike_are_pointed_out(other, read, listed):
    read(CLEAN.replace("007", other))
    assert "look alike" in listed("list.csv").notes[-1].summary


@pytest.mark.parametrize("other", ["Zoe\u0308 Ng", "Zoë\u00a0Ng", "Zoë  Ng", "Zoë Ng\0", '"Zoë\nNg"'])
def test_spellings_that_are_typed_alike_are_one_person(other, read):
    rows = read(f"path,person\na/1.png,Zoë Ng\na/2.png,{other}\nb/1.png,Bo")
    assert [person for _, person, *_ in rows] == ["Bo", "Zoë Ng", "Zoë Ng"]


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
        ("img,age\na/1.png,30\nb/1.png,40\n", "list.csv", "no header row"),
        ("a/1.png a/2.png\n", "list.txt", "no header row"),
        ("a/1.png 1\nb/1.png 2 3\n", "list.txt", "row 2: '3' is under no heading"),
        ("path,person\n", "list.csv", "fewer than two people"),
        ("path,person,Person\n", "list.csv", "two columns headed 'person'"),
        (CLEAN, "list.xlsx", "not a readable workbook"),
    ],
)
def test_an_unusable_manifest_names_the_cause(content, name, cause, read):
    with pytest.raises(InputError, match=cause):
        read(content, name)


def test_strangers_need_no_name_and_never_take_a_known_persons_name(listed, write, tmp_path):
    write(tmp_path, "abcd")
    (tmp_path / "list.csv").write_text(
        "path,person,role\na,unknown/c,train\nb,Bo,train\nc,,unknown\nd,,Strangers\n"
    )
    records = listed("list.csv").records
    assert [(r.role, r.stranger) for r in records] == [("gallery", False)] * 2 + [("probe", True)] * 2
    assert len({r.person for r in records}) == 4


def test_the_labelled_digest_follows_labels_and_not_paths(read, listed, tmp_path):
    def digests(content, name="list.csv"):
        read(content, name)
        return listed(name).digest, listed(name).labelled_digest

    edits = [("", ""), ("007", "008"), ("gallery", "probe"), ("hat", "cap"), ("007,", "007,gallery")]
    plain, labelled = zip(*(digests(CLEAN.replace(*edit)) for edit in edits), strict=True)
    assert (len(set(plain)), len(set(labelled))) == (1, len(edits))
    (tmp_path / "a").rename(tmp_path / "moved")
    assert digests(CLEAN.replace("a/", "moved/"), "other.csv")[1] == labelled[0]


def test_far_cells_cost_nothing_and_huge_tables_are_refused(read, tmp_path):
    def workbook(name, edit=lambda xml: xml, **cells):
        book = Workbook()
        for row in csv.reader(CLEAN.splitlines()):
            book.active.append(row)
        for place, value in cells.items():
            book.active[place], book.active[place].number_format = value, "0.0"
        book.save(plain := io.BytesIO())
        with ZipFile(plain) as old, ZipFile(tmp_path / name, "w", ZIP_DEFLATED) as new:
            for part in old.namelist():
                new.writestr(part, edit(old.read(part)) if "worksheets" in part else old.read(part))

    end = b"</sheetData>"
    merged = b'<mergeCells><mergeCell ref="F9:XFD1048576"/></mergeCells>'
    workbook("far.xlsx", Z1048576=None, XFD2="x", F1048575="checked")
    workbook("merged.xlsx", lambda xml: xml.replace(end, end + merged))
    workbook("beyond.xlsx", lambda xml: xml.replace(end, b'<row r="99999999999"/>' + end))
    workbook("bomb.xlsx", lambda xml: xml.replace(end, b"<row>" + b"<c/>" * 3_000_000 + b"</row>" + end))
    (tmp_path / "long.csv").write_text("path,person\n" + "a,b\n" * 500_001)
    (tmp_path / "wide.csv").write_text("," * 20_000_000)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(65_000_000)
    expected = {
        **dict.fromkeys(["far.xlsx", "merged.xlsx", "beyond.xlsx"], "['b/1.png', 'a/1.png', 'a/2.png']"),
        "bomb.xlsx": "50 times its own size",
        "long.csv": "500,000 rows",
        "wide.csv": "1,000,000 characters",
        "huge.csv": "64 MB",
    }
    outcomes = capped(
        "import openpyxl; from fewface.datasets.catalog import list_dataset",
        "[r.name for r in list_dataset(path.name, path.parent, path.parent).records]",
        [tmp_path / name for name in expected],
        megabytes=150,
    )
    for line, part in zip(outcomes, expected.values(), strict=True):
        assert part in line

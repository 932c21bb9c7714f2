"""Pair files and score files in the forms that people save them in, and LFW's own list of pairs."""

import gzip
import hashlib
import tarfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from fewface.datasets import catalog
from fewface.datasets.catalog import SNAPSHOTS_FOLDER, MissingDataset, list_dataset
from fewface.datasets.listing.records import Listing, Record
from fewface.datasets.readers import score_file
from fewface.datasets.readers.pair_file import is_official_pair_list, read_pairs
from fewface.datasets.readers.score_file import read_scores
from fewface.datasets.snapshot import write_snapshot
from fewface.errors import InputError
from fewface.files.atomic import write_if_changed

NAMES = [f"{person}/{person}_{n:04d}.jpg" for person in ("Ann_Lee", "Zoë") for n in (1, 2)]
A1, A2, Z1, Z2 = NAMES
LFW = "2\t1\nAnn_Lee\t1\t2\nAnn_Lee\t1\tZoë\t1\nZoë\t1\t2\nZoë\t2\tAnn_Lee\t2\n"
TABLE = f"path1,path2,same,fold\n{A1},{A2},1,a\n{A1},{Z1},0,a\n{Z1},{Z2},1,b\n{Z2},{A2},0,b\n"
PAIRS = [(0, 1, 0), (0, 2, 0), (2, 3, 1), (3, 1, 1)]
SCORES = (
    "probe_subject_id,bio_ref_subject_id,probe_key,score\nZoë,Zoë,z/1,0.5\nZoë,7,z/1,-1.25e-3\n7,7,7/2,nan\n"
)


def workbook(text, path):
    book = Workbook()
    for line in text.replace("\t", ",").splitlines():
        book.active.append([int(cell) if cell.isdigit() else cell for cell in line.split(",")])
    book.save(path)


SAVED = {
    "plain": lambda text: text.encode(),
    "bom-crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "semicolons": lambda text: text.replace(",", ";").replace("\t", ";").encode(),
    "title-and-gaps": lambda text: ("My list\n\n" + text.replace("\n", "\n\n")).encode(),
    "windows": lambda text: text.replace("/", "\\").replace("ë", "e\u0308").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "excel": None,
}


@pytest.fixture(params=SAVED)
def save(request, tmp_path):
    def write(text):
        path = tmp_path / ("file.txt" if SAVED[request.param] else "file.xlsx")
        path.write_bytes(SAVED[request.param](text)) if SAVED[request.param] else workbook(text, path)
        return path

    return write


def pairs_in(path):
    (path.parent / "photos").mkdir(exist_ok=True)
    records = tuple(Record(name, name.partition("/")[0], "") for name in NAMES)
    return read_pairs(path.name, path.parent, Listing("mine", path.parent / "photos", records, False))


@pytest.mark.parametrize("text", [LFW, TABLE])
def test_pairs_read_alike_however_they_are_saved(save, text):
    assert pairs_in(save(text)) == PAIRS


def test_two_lines_make_a_pair_in_calfws_format(save):
    rows = [(A1, 3), (A2, 3), (Z2, 0), (A1, 0)]
    text = "".join(f"{name.partition('/')[2]}\t{flag}\n" for name, flag in rows)
    assert pairs_in(save(text)) == [(0, 1, -1), (3, 0, -1)]


@pytest.mark.parametrize(
    "text",
    [
        "Ann_Lee 1 Zoë 2",
        f"{A1},{Z2}",
        f"{A1} {Z2} 0",
        f"image_b,image_a\n{Z2},{A1}",
        f"one,other\nphotos/{A1},/elsewhere/{Z2}",
        "1,Ann_Lee_0001.jpg,Zoë_0002.jpg",
    ],
)
def test_other_ways_to_name_a_pair(tmp_path, text):
    (tmp_path / "p.csv").write_text(text, "utf-8")
    assert pairs_in(tmp_path / "p.csv") == [(0, 3, -1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LFW.rpartition("Zoë\t2")[0], "announcing 4 pairs, and lists 3"),
        (f"no.jpg,nor.jpg\n{A1},{A2}", "row 1: the dataset has no photo 'no.jpg'"),
        (f"{A1},{A1}", "paired with itself"),
        (TABLE.replace(",1,b", ",0,b"), "row 4: it says '0'"),
        (TABLE.replace(",1,b", ",1,"), "only some of its pairs a fold"),
        (f"{A1} 1\n{A2} 1\n{Z1} 0", "row 3: two rows make a pair"),
        (f"{A1} 1\n{Z1} 0", "only one has the flag 0"),
        (f"{A1} 1\n{Z1} 1", "row 1: it says 'genuine'"),
        (f"{A1} 1\n{A2}", "row 2: this is not a photo and a flag"),
        ("hello", "lists no pair"),
    ],
)
def test_bad_pairs_are_named(tmp_path, text, message):
    (tmp_path / "p.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match=message):
        pairs_in(tmp_path / "p.csv")


@pytest.mark.parametrize("read", [pairs_in, read_scores])
@pytest.mark.parametrize(
    ("name", "pack"), [("lfw.bin", bytes), ("lfw.txt", bytes), ("lfw.gz", gzip.compress)]
)
def test_a_pickle_is_never_loaded(tmp_path, read, name, pack):
    (tmp_path / name).write_bytes(pack(b"\x80\x04."))
    with pytest.raises(InputError, match="is a pickle"):
        read(tmp_path / name)


def test_scores_read_alike_however_they_are_saved(save):
    table = read_scores(save(SCORES))
    np.testing.assert_array_equal(table.scores, [0.5, -1.25e-3, np.nan])
    texts = {name: [column.values[code] for code in column.codes] for name, column in table.columns.items()}
    assert list(texts.values()) == [["Zoë", "Zoë", "7"], ["Zoë", "7", "7"], ["z/1", "z/1", "7/2"]]
    assert read_scores(save("0.5\n-2\n")).scores.tolist() == [0.5, -2]


@given(values=st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=5), mark=st.sampled_from(".,"))
def test_numbers_survive_either_decimal_mark(tmp_path_factory, values, mark):
    path, texts = (
        tmp_path_factory.getbasetemp() / "s.txt",
        [repr(v).replace(".", mark) for v in [0.5, *values]],
    )
    for text in ("Run 2\n{}", "label;score\n1;{}"):
        path.write_text(text.format(("\n1;" if "label" in text else "\n").join(texts)))
        assert read_scores(path).scores.tolist() == [0.5, *values]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SCORES.replace("0.5", "0,5"), "row 2: there are 5 cells under 4"),
        (SCORES[:-5], "row 4: there are 3 cells"),
        (SCORES.replace("0.5", "high"), "row 2: 'high' is not a number"),
        (SCORES.replace("\n7", "\n"), "row 4: probe_subject_id is empty"),
        ("1,234\n15", "decimal comma or thousands"),
        ("0.5\n0,25", "row 2: '0,25' is not written as the other"),
        ("label,score\nmaybe,1", "'maybe' does not say"),
        ("a,b\nc,d", "holds no scores"),
        ("1\n" * 11, "limit of 10 scores"),
    ],
)
def test_bad_scores_are_named(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(score_file, "MAX_COMPARISONS", 10)
    (tmp_path / "s.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match=message):
        read_scores(tmp_path / "s.csv")


def test_lfw_pairs_come_from_the_full_archive_and_survive_a_snapshot(tmp_path, monkeypatch):
    for name in [*NAMES, "Bob/Bob_0001.jpg"]:
        (tmp_path / "full" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "full" / name).write_text(name, "utf-8")
    with tarfile.open(tmp_path / "lfw.tgz", "w:gz") as archive:
        archive.add(tmp_path / "full", "lfw")
    monkeypatch.setenv("FEWFACE_DATA", str(tmp_path))
    with pytest.raises(MissingDataset, match=r"no copy of pairs\.txt"):
        list_dataset("lfw-pairs", tmp_path, tmp_path / "cache", download=False)
    monkeypatch.setattr(catalog, "download_file", lambda url, sha256, path: write_if_changed(path, LFW))
    fetched = list_dataset("lfw-pairs", tmp_path, tmp_path / "another cache")
    (tmp_path / "pairs.txt").write_text(LFW, "utf-8")
    listing = list_dataset("lfw-pairs", tmp_path, tmp_path / "cache", download=False)
    assert [record.name for record in listing.records] == NAMES
    assert fetched == listing
    write_snapshot(listing, tmp_path / "project" / SNAPSHOTS_FOLDER / "lfw-pairs.zip")
    monkeypatch.delenv("FEWFACE_DATA")
    again = list_dataset("lfw-pairs", tmp_path / "project", tmp_path / "cache", download=False)
    assert read_pairs("pairs.txt", tmp_path / "project", again) == PAIRS
    assert is_official_pair_list(list(map(list, PAIRS)), again)
    assert not is_official_pair_list(list(map(list, PAIRS[1:])), again)


def test_the_real_pairs_are_ten_folds_of_different_people(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("FEWFACE_DATA", str(real_data))
    listing = list_dataset("lfw-pairs", Path(), tmp_path, download=False)
    assert hashlib.sha256(listing.pairs.encode()).hexdigest().startswith("ea42330c")
    assert (len(listing.records), listing.digest[:8]) == (7701, "905926bc")
    pairs = np.array(read_pairs("pairs.txt", tmp_path, listing))
    people = np.array([record.person for record in listing.records])[pairs[:, :2]]
    assert np.bincount(pairs[:, 2], people[:, 0] == people[:, 1]).tolist() == [300] * 10
    assert sum(len(np.unique(people[pairs[:, 2] == fold])) for fold in range(10)) == 4281

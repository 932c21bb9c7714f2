import hashlib
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from fewface.datasets import builtin, catalog
from fewface.datasets.catalog import BUILTIN_DATASETS, MissingDataset
from fewface.datasets.listing.records import Listing
from fewface.datasets.snapshot import write_snapshot
from fewface.errors import InputError
from fewface.recognition.preprocessing.dataset import load_faces

ORL = [f"s{person}/{shot}.pgm" for person in (1, 2, 10) for shot in (1, 2, 10)]


def names(listing):
    return [record.name for record in listing.records]


def test_listing_imports_nothing_heavy():
    code = (
        "import sys, fewface.datasets.catalog;"
        "print(*{'numpy', 'cv2', 'pandas', 'pooch', 'PIL', 'scipy', 'openpyxl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_an_unknown_name_gets_the_nearest(listed):
    with pytest.raises(InputError, match="Did you mean 'yaleb'"):
        listed("yale-b")


def test_a_missing_set_says_what_to_put_where(listed, data):
    with pytest.raises(MissingDataset, match=r"CroppedYale\.zip") as error:
        listed("yaleb")
    assert str(data) in str(error.value)


@pytest.mark.parametrize("form", ["folder", "loose", "zip", "gztar"])
def test_packed_and_unpacked_copies_list_and_load_alike(form, listed, data, write, picture, tmp_path):
    folder = {"folder": data / "ATT_Faces", "loose": data}.get(form, tmp_path / "packed" / "wrapper")
    write(folder, [*reversed(ORL), "README", "s1/._1.pgm", "__MACOSX/s3/1.pgm", "s10/target.jpg"])
    if form in ("zip", "gztar"):
        shutil.make_archive(data / "orl", form, folder.parent)
    listing = listed("orl")
    hashes = sorted(hashlib.sha256(picture(name)).hexdigest() for name in ORL)
    assert names(listing) == ORL
    assert listing.digest == hashlib.sha256(("\n".join(hashes) + "\n").encode()).hexdigest()
    assert "(3 people, 9 images) differs" in listing.notes[0].summary
    assert Listing.from_json(listing.to_json()) == listing
    assert load_faces(listing, "none", tmp_path).images.shape == (9, 30, 24)


def test_an_archive_writes_nothing(listed, data, picture, tmp_path):
    with zipfile.ZipFile(data / "orl.zip", "w") as archive:
        for name in (*ORL, "../s7/1.pgm"):
            archive.writestr(name, picture(name))
    listing = listed("orl")
    load_faces(listing, "none", tmp_path / "cache")
    assert names(listing) == ORL
    assert not list(tmp_path.rglob("*.pgm"))


def test_a_damaged_archive_is_named(listed, data):
    (data / "orl.zip").write_bytes(b"PK\3\4 cut short")
    with pytest.raises(InputError, match=r"orl\.zip is not a complete"):
        listed("orl")


def test_yaleb_has_its_frontal_light_first_and_lighting_subsets(listed, data, write):
    lights = ["A-130E+20", "A+050E-40", "A+035E+40", "A+025E+00", "A-005E+10", "A+000E-20", "A+000E+00"]
    files = [f"{light}.pgm" for light in lights] + ["_Ambient.pgm", "A+010E+00.pgm.bad", ".info"]
    write(data / "CroppedYale", [f"yaleB01/yaleB01_P00{file}" for file in files])
    records = listed("yaleb").records
    assert records[0].name.endswith("A+000E+00.pgm")
    assert {record.name[-13:-4]: record.tags for record in records} == {
        light: (f"subset-{number}",) for light, number in zip(lights, [5, 4, 3, 2, 1, 2, 1], strict=True)
    }


def test_ar_has_the_papers_four_subsets_from_the_first_day(listed, data, write):
    write(data / "AR", [f"{person}-{shot:02}.bmp" for person in ("W-050", "M-001") for shot in range(1, 27)])
    records = listed("ar").records
    assert [record.person for record in records] == ["M-001"] * 26 + ["W-050"] * 26
    shots = {}
    for shot, record in enumerate(records[:26], start=1):
        for tag in record.tags:
            shots.setdefault(tag, []).append(shot)
    assert shots == {
        "expression": [2, 3, 4],
        "illumination": [5, 6, 7],
        "occlusion": [8, 11],
        "illumination-occlusion": [9, 10, 12, 13],
        "day-1": list(range(1, 14)),
        "day-2": list(range(14, 27)),
    }


def test_essex_takes_labels_from_folders_and_leaves_out_other_files(listed, data, write):
    files = [
        "male/bob/other.1.jpg",
        "female/ann/ann.1.jpg",
        "female/gotone/ann.jpg",
        "male/bob/.xvpics/b.jpg",
    ]
    write(data / "faces94", files)
    assert [record.person for record in listed("faces94").records] == ["ann", "bob"]


def test_the_full_lfw_is_reduced_to_the_same_selection(listed, data, write, tmp_path):
    counts = {"Ann_A": 12, "Bob_B": 9, "Cy_C": 10}
    write(tmp_path / "all/lfw", [f"{p}/{p}_{i + 1:04}.jpg" for p, n in counts.items() for i in range(n)])
    shutil.make_archive(data / "lfw", "gztar", tmp_path / "all")
    whole = listed("lfw")
    assert names(whole) == [f"{p}/{p}_{i + 1:04}.jpg" for p in ("Ann_A", "Cy_C") for i in range(6)]
    write_snapshot(whole, data / "lfw-158x6.zip")
    (data / "lfw.tar.gz").unlink()
    assert listed("lfw").records == whole.records


def test_orl_sample_comes_with_the_installation_and_survives_a_snapshot(listed, tmp_path):
    listing = listed("orl-sample")
    assert len(listing.records) == 398
    assert not {"s8/10.pgm", "s9/8.pgm"} & set(names(listing))
    assert listing.notes == ()
    snapshot = tmp_path / "data/snapshots/orl-sample.zip"
    write_snapshot(listing, snapshot)
    again = listed("orl-sample")
    assert again == replace(listing, location=snapshot)
    write_snapshot(again, tmp_path / "second.zip")
    assert (tmp_path / "second.zip").read_bytes() == snapshot.read_bytes()
    assert np.array_equal(*(load_faces(each, "none", tmp_path).images for each in (listing, again)))


@pytest.mark.parametrize(
    ("name", "people", "images"),
    [
        ("orl", 40, 400),
        ("yaleb", 38, 2414),
        ("faces94", 152, 3040),
        ("faces96", 151, 3016),
        ("lfw", 158, 948),
    ],
)
def test_real_sets_have_their_known_content(name, people, images, listed, real_data, monkeypatch):
    monkeypatch.setenv("FEWFACE_DATA", str(real_data))
    listing = listed(name)
    assert (len({record.person for record in listing.records}), len(listing.records)) == (people, images)
    assert listing.digest == BUILTIN_DATASETS[name].digest
    if name == "yaleb":
        subsets = Counter(record.tags for record in listing.records)
        assert [subsets[tags] for tags in sorted(subsets)] == [263, 456, 455, 526, 714]


def test_orl_sample_is_repaired_to_nearly_the_real_pixels(listed, real_data, monkeypatch, tmp_path):
    monkeypatch.setenv("FEWFACE_DATA", str(real_data))
    sample, real = listed("orl-sample"), listed("orl")
    real = replace(real, records=tuple(r for r in real.records if r.name in names(sample)))
    repaired, original = (load_faces(each, "none", tmp_path).images for each in (sample, real))
    assert (repaired == original).all(axis=(1, 2)).sum() == 295
    assert set(zip(repaired[repaired != original], original[repaired != original], strict=True)) == {(10, 13)}


def test_a_new_benchmark_is_one_file(tmp_path, monkeypatch):
    (tmp_path / "another.py").write_text(
        "from fewface.datasets.benchmark import Benchmark\nIT = Benchmark('another', '', '', '', '', '')"
    )
    monkeypatch.setattr(builtin, "__path__", [*builtin.__path__, str(tmp_path)])
    order = ["orl-sample", "orl", "yaleb", "ar", "faces94", "faces96", "lfw"]
    assert list(BUILTIN_DATASETS)[:7] == order
    assert "another" in list(catalog._discover_benchmarks())[7:]

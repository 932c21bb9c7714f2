"""Photos with several faces, the Python API, and the commands around `identify`."""

import csv
import io
import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from fewface import Gallery
from fewface.cli import main
from fewface.recognition.cohort import portraits

from support import dlib_weights, sh, write_code, write_orl, write_params

ADA, BOB, CY, STRANGER = 1, 4, 5, 12  # of ORL


def row_of(*heads, photo=0):
    """Return ORL's heads side by side, each with a margin around it."""
    return np.hstack(
        [np.pad(portraits()[photo, who], [(30, 30), (30, 30), (0, 0)], constant_values=70) for who in heads]
    )


def save(rgb, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rgb).save(path)


def run(*arguments):
    return CliRunner().invoke(main, list(arguments), catch_exceptions=False)


@pytest.fixture(scope="module")
def saved_gallery(tmp_path_factory):
    gallery, path = Gallery(), tmp_path_factory.mktemp("everyday") / "g"
    people = {"Ada": ADA, "=Bob é": BOB, "Cy": CY}
    gallery.enroll({name: row_of(who) for name, who in people.items()}, method="robust-cnr", crop="detect")
    gallery.save(path)
    return path


@pytest.fixture
def here(saved_gallery, empty):
    shutil.copy(saved_gallery, "g")
    save(row_of(ADA, STRANGER, BOB), "new/group.png")
    return empty


def test_every_face_gets_its_box_and_name(here, fewface):
    (main_face,), faces = fewface.identify("new/group.png"), fewface.identify("new/group.png", "--all-faces")
    assert (main_face, main_face["label"], main_face["n_faces"]) == (faces[0], None, 3)
    faces.sort(key=lambda face: face["box"])
    assert [face["label"] for face in faces] == ["Ada", None, "=Bob é"]
    assert [face["box"][0] + face["box"][2] / 2 for face in faces] == pytest.approx([76, 228, 380], abs=20)
    assert "the main one of 3 faces" in fewface("identify", "new/group.png")


def test_a_box_is_in_the_upright_pixels_of_a_large_file(here):
    page, exif = Image.new("L", (5000, 1200), 70), Image.Exif()
    page.paste(Image.fromarray(portraits()[0, ADA]).resize((552, 672)), (3000, 200))
    exif[274] = 6
    page.transpose(Image.Transpose.ROTATE_90).save("large.jpg", exif=exif)
    answer = Gallery.open("g").identify("large.jpg")
    assert answer["label"] == "Ada"
    assert answer["box"] == pytest.approx([3000, 290, 552, 552], abs=70)


def test_a_path_bytes_and_arrays_get_the_commands_answer(here, fewface):
    save(rgb := row_of(ADA, photo=2), "ada.png")
    (expected,), gallery = fewface.identify("ada.png"), Gallery.open("g")
    assert gallery.identify(Path("ada.png")) == expected
    for image in (Path("ada.png").read_bytes(), rgb, rgb[..., 0], np.asfortranarray(rgb)):
        assert gallery.identify(image) == expected | {"image": None}


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((9, 9, 3)), "float64"),
        (np.zeros((3, 9, 9), np.uint8), r"shape \(3, 9, 9\)"),
        (np.zeros((0, 9), np.uint8), "shape"),
        (np.zeros(9, np.uint8), "shape"),
        (None, "not None"),
        (b"text", "not in a known image format"),
        ("absent.png", "absent.png cannot be read"),
    ],
)
def test_what_is_no_photo_is_named(image, cause, saved_gallery):
    gallery = Gallery.open(saved_gallery)
    with pytest.raises(ValueError, match=cause):
        gallery.identify(image)
    with pytest.raises(ValueError, match=cause):
        gallery.add("Dee", image)
    assert len(gallery.people) == 3


def test_a_folder_is_answered_as_a_table_and_a_broken_file_costs_only_itself(here):
    save(row_of(BOB), "new/deeper/10.png")
    save(row_of(BOB)[:20], "new/deeper/9.png")
    Path("new/broken.jpg").write_bytes(b"\xff\xd8\xff")
    Path("new/notes.txt").write_text("not a photo")
    result = run("identify", "new", "--gallery", "g", "--csv")
    assert (result.exit_code, result.stderr.count("broken.jpg")) == (1, 1)
    rows = list(csv.DictReader(io.StringIO(result.stdout_bytes.decode("utf-8-sig"))))
    assert [(Path(row["image"]).name, row["status"], row["label"]) for row in rows] == [
        ("broken.jpg", "unreadable", ""),
        ("9.png", "no face", ""),
        ("10.png", "named", "'=Bob é"),
        ("group.png", "unknown", ""),
    ]


def test_marked_copies_replace_only_each_other_and_stay_out_of_git(here, fewface):
    save(row_of(ADA), "other/group.png")
    save(row_of(CY), "out/group-faces.jpg")
    users_file = Path("out/group-faces.jpg").read_bytes()
    sh(here, "git init -q; git add out")
    for _ in range(2):
        fewface("identify", "new", "other", "--all-faces", "--mark", "out")
    assert sorted(path.name for path in here.glob("out/*")) == [
        f"group-faces{n}.jpg" for n in ("-2", "-3", "")
    ]
    assert Path("out/group-faces.jpg").read_bytes() == users_file
    assert np.ptp(np.array(Image.open("out/group-faces-2.jpg")), axis=2).max() > 80  # the photo is grey
    assert "??" not in sh(here, "git status --porcelain out")


@pytest.mark.parametrize("matcher", ["patches", "dlib"])
def test_of_several_faces_enroll_takes_the_one_that_matches_or_none(matcher, empty, fewface, monkeypatch):
    if matcher == "dlib":
        monkeypatch.setenv("FEWFACE_DLIB", dlib_weights())
    for name, who in {"Ada": ADA, "Bob": BOB}.items():
        save(row_of(who), f"photos/{name}/alone.png")
        save(row_of(ADA, STRANGER, BOB, photo=2), f"photos/{name}/party.png")
    save(row_of(CY, STRANGER), "photos/Cy/couple.png")
    output = fewface("enroll", "photos", "--method", matcher.replace("patches", "lbp"))
    assert "Of the 3 faces in Bob/party.png, the one that matches Bob was used" in output
    assert "Left out Cy/couple.png: it is unclear which of its 2 faces is Cy" in output
    assert "no photo is left of them: Cy" in output
    gallery = Gallery.open("g")
    assert (gallery.people, gallery.describe()["detector"]) == (
        {"Ada": 2, "Bob": 2},
        matcher.replace("patches", "haar"),
    )
    faces = sorted(gallery.identify_all("photos/Ada/party.png"), key=lambda face: face["box"])
    assert [face["label"] for face in faces] == ["Ada", None, "Bob"]


def test_enroll_points_out_mixed_up_labels_and_changes_nothing(empty, fewface):
    write_orl(empty / "photos", "abcdef", photos=range(3))
    quick = ("--method", "lbp", "--crop", "none")
    assert "Nothing was changed" not in fewface("enroll", "photos", *quick)
    write_orl(empty / "more", ["b again"], photos=[3, 4, 5], first=2)
    write_orl(empty / "more", ["a"], photos=[3], first=6)
    output = fewface("enroll", "more")
    assert "1 photo matches another person far better than its own: a/3.png looks like f." in output
    assert "two names: b = b again." in output
    assert Gallery.open("g").people["a"] == 4


def test_a_gallery_is_built_edited_and_saved_from_python(empty):
    gallery = Gallery()
    with pytest.raises(ValueError, match="empty"):
        gallery.identify(row_of(ADA))
    gallery.enroll({"Ada": np.stack([row_of(ADA), row_of(ADA, photo=1)])}, method="lbp", crop="detect")
    gallery.add("Bob", row_of(BOB))
    gallery.add("Cy", row_of(CY))
    assert gallery.identify(row_of(BOB))["label"] == "Bob"
    gallery.remove("bob")
    assert gallery.identify(row_of(BOB))["label"] is None
    assert not list(empty.iterdir())

    Path("notes").write_text("mine")
    with pytest.raises(ValueError, match="not a fewface gallery"):
        gallery.save("notes")
    gallery.save("g")
    other = Gallery.open("g")
    assert (other.people, other.caveats()) == ({"Ada": 2, "Cy": 1}, [])
    other.remove("Cy")
    other.save()
    with pytest.raises(ValueError, match="has changed since it was opened"):
        gallery.save()
    assert "1 person in 2 photos:\n  Ada (2)\nMethod: lbp" in run("show", "--gallery", "g").stdout
    assert json.loads(run("show", "--gallery", "g", "--json").stdout) == other.describe()


@pytest.mark.parametrize("moved", ["project", "project/out"])
def test_a_gallery_finds_its_code_after_a_move_with_or_without_it(moved, empty, monkeypatch):
    project = write_orl(empty / "project/photos", "ab", photos=[0]).parent
    write_code(project, mine="def rows(faces): return faces[:, ::4, ::4] - 128.0")
    method = {"estimator": "fewface.CosineClassifier", "input": "features"}
    write_params(project, inputs={"features": {"function": "mine.py:rows"}}, methods={"m": method})
    with chdir(project):
        assert run("enroll", "photos", "--params", "params.yaml", "--gallery", "out/g").exit_code == 0
    del sys.modules["mine"]
    photo = (project / "photos/b/0.png").read_bytes()
    (empty / "far").mkdir()
    (path,) = Path(shutil.move(moved, empty / "far/away")).glob("**/g")
    monkeypatch.chdir("far")
    with pytest.raises(ValueError, match="trust"):
        Gallery.open(path).identify(photo)
    assert Gallery.open(path, trust_code=True).identify(photo, closed_set=True)["label"] == "b"


def test_verify_is_symmetric_and_needs_two_faces(empty):
    for name, rgb in {
        "a": row_of(BOB),
        "b": row_of(BOB, photo=2),
        "c": row_of(ADA),
        "wall": row_of(ADA)[:25],
    }.items():
        save(rgb, f"{name}.png")
    ab, ba, ac = (
        json.loads(run("verify", f"{x}.png", f"{y}.png", "--json").stdout) for x, y in ("ab", "ba", "ac")
    )
    assert (ab, ab["same"], ac["same"]) == (ba, True, False)
    assert "Same person" in run("verify", "a.png", "a.png").stdout
    assert "No face was found in wall.png" in run("verify", "a.png", "wall.png").stderr


@pytest.mark.parametrize("closed_set", [False, True])
def test_of_several_faces_that_match_one_person_only_the_best_gets_the_name(saved_gallery, closed_set):
    photo = np.hstack([row_of(ADA, photo=2), row_of(ADA, photo=4), row_of(ADA)])
    faces = sorted(Gallery.open(saved_gallery).identify_all(photo, closed_set), key=lambda face: face["box"])
    assert [face["label"] for face in faces] == [None, None, "Ada"]
    assert faces[0]["runners_up"][0]["label"] == "Ada"

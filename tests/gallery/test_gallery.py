"""Enrolling, identifying and removing."""

import shutil
import threading

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from fewface.files.guard import locked
from fewface.gallery.storage.file import read_gallery

from support import sh, write_orl, write_params, write_photos

NAMES = ["Zoë, 李", "007", "<b>$(x)", "dee", "eve", "fay"]
QUICK = ("--method", "lbp", "--crop", "none")


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory, fewface):
    folder = tmp_path_factory.mktemp("enrolled")
    write_orl(folder / "photos", NAMES)
    write_orl(folder / "later", NAMES, photos=[4, 5])
    write_orl(folder / "strangers", "abcdefghij", photos=[0, 1], first=11)
    assert "6 people in 24 photos" in fewface("enroll", folder / "photos", "--gallery", folder / "g", *QUICK)
    return folder


@pytest.fixture
def here(enrolled, empty):
    return shutil.copytree(enrolled, empty, dirs_exist_ok=True)


def write_scenery(folder):
    rng = np.random.default_rng(1)
    images = [photo[y : y + 110, 300:396] for photo in load_sample_images().images for y in range(0, 300, 60)]
    images += [np.full((300, 900), 90, np.uint8), rng.integers(0, 256, (112, 92), np.uint8)]
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / f"scenery-{number}.png")
    return sorted(folder.glob("scenery-*"))


def test_known_people_are_identified_correctly_and_strangers_and_scenery_are_not(here, fewface):
    probes, strangers = sorted(here.glob("later/*/*")), sorted(here.glob("strangers/*/*"))
    answers = fewface.identify(*probes)
    assert [answer["image"] for answer in answers] == list(map(str, probes))
    assert list(answers[0]) == [
        "image",
        "label",
        "score",
        "threshold",
        "face_found",
        "runners_up",
        "box",
        "n_faces",
        "status",
    ]
    assert sum(a["label"] == probe.parent.name for a, probe in zip(answers, probes, strict=True)) >= 9
    assert all(answer["score"] >= answer["runners_up"][0]["score"] for answer in answers)
    assert fewface.labels(*strangers).count(None) >= 19
    assert set(fewface.labels(*strangers, "--closed-set")) <= set(NAMES)
    assert set(fewface.labels(*write_scenery(here))) == {None}


def test_two_people_with_one_photo_each_make_a_useful_gallery(empty, fewface):
    write_orl(empty / "two", "ab", photos=[0])
    assert "Method: robust-cnr" in fewface("enroll", "two")
    probes = sorted(write_orl(empty / "later", "ab", photos=range(5)).glob("*/*"))
    assert sum(map(str.__eq__, "aaaaabbbbb", map(str, fewface.labels(*probes)))) >= 6
    strangers = write_orl(empty / "strangers", list(map(str, range(38))), photos=[8], first=3)
    assert fewface.labels(*strangers.glob("*/*")).count(None) >= 37


def test_bad_files_are_all_named(here, fewface):
    (here / "cut.png").write_bytes((here / "later/dee/4.png").read_bytes()[:900])
    message = fewface("identify", "cut.png", "absent.png", fails=True)
    assert "cut.png" in message
    assert "absent.png" in message


def test_whole_photos_are_aligned_in_colour_and_grey_alike_and_scenery_is_no_face(empty, fewface):
    for photo in write_orl(empty / "photos", "abc", photos=[0]).glob("*/*"):
        page = Image.new("L", (260, 220), 60)
        page.paste(Image.open(photo), (80, 50))
        page.save(photo)
    scenery = write_scenery(empty)
    shutil.copy(scenery[0], "photos/a/view.png")
    output = fewface("enroll", "photos", "--method", "lbp")
    assert "Faces are found and aligned" in output
    assert "Left out a/view.png: no face was found" in output
    assert fewface.labels(*scenery[:3], "--closed-set") == [None] * 3
    Image.open("photos/b/0.png").crop((70, 45, 182, 170)).convert("RGB").save("close.png")
    assert fewface.labels("close.png") == ["b"]
    assert "new gallery" in fewface("enroll", "photos", "--crop", "none", fails=True)


def test_the_alignment_of_a_params_file_counts_and_its_detector_is_foreign_code(here, fewface):
    (here / "exp").mkdir()
    for name in ("exp/mine.py", "other.py"):
        (here / name).write_text("def box(rgb):\n    return [(0, 10, 92, 92)]\n")
    datasets = {"mine": {"source": "../later", "detector": "mine.py:box"}}
    write_params(here / "exp", datasets=datasets, methods={"c": {"estimator": "fewface.CosineClassifier"}})
    options = ("--gallery", "own")
    assert "aligned by mine.py:box" in fewface("enroll", "later", *options, "--params", "exp/params.yaml")
    assert "--trust-code" in fewface("identify", "later/dee/4.png", *options, fails=True)
    options += ("--trust-code",)
    assert fewface.identify("later/dee/4.png", *options)[0]["score"] == pytest.approx(1)
    assert "new gallery" in fewface("enroll", "photos", *options, "--detector", "other.py:box", fails=True)
    assert "36 photos" in fewface("enroll", "photos", *options, "--detector", "exp/mine.py:box")


def test_roles_say_who_is_enrolled_and_the_figure_is_what_identify_gives(empty, fewface):
    write_orl(empty / "set/Gallery", "abcd", photos=[0])
    probes = sorted(write_orl(empty / "set/probe", "abcd", photos=range(1, 6)).glob("*/*"))
    strangers = sorted(write_orl(empty / "set/unknown", "xy", photos=[0], first=20).glob("*/*"))
    for cache in empty.glob("set/orl-cache"):
        shutil.rmtree(cache)
    output = fewface("enroll", "set", *QUICK)
    assert "4 people in 4 photos" in output
    assert "never enrolled" in output
    labels = fewface.labels(*probes)
    accuracy = np.mean([label == probe.parent.name for label, probe in zip(labels, probes, strict=True)])
    assert 0 < accuracy < 1
    assert (
        f"{accuracy:.0%} to be identified correctly and {labels.count(None) / 20:.0%} to be rejected"
        in output
    )
    assert fewface.labels(*strangers) == [None, None]


def test_a_pattern_reads_a_flat_folder_and_vectors_are_refused(here, fewface):
    (here / "flat").mkdir()
    for name in ("dee", "eve"):
        shutil.copy(f"photos/{name}/0.png", f"flat/{name}.first.png")
    fewface("enroll", "flat", "--pattern", "{person}.*", "--gallery", "flat.gallery", *QUICK)
    assert read_gallery(here / "flat.gallery").people == ["dee", "eve"]
    np.savez("rows.npz", X=np.random.default_rng(0).normal(size=(4, 7)), y=[1, 1, 2, 2])
    assert "holds vectors" in fewface("enroll", "rows.npz", fails=True)


def test_adding_and_removing_a_person_leaves_no_trace(here, fewface):
    before, files = dict(np.load("g")), set(here.iterdir())
    write_orl(here / "new", ["Gus"], first=20)
    write_orl(here / "new", ["g\u200bUS"], first=20, photos=[7])
    for _ in range(2):
        assert "8 people in 29 photos" in fewface("enroll", "new")
    assert fewface.labels("new/Gus/0.png") == ["Gus"]
    shutil.copy("g", ".g.0123abcd.tmp")  # as a killed enroll leaves it
    assert "Did you mean 'dee'" in fewface("remove", "de", "gus", fails=True)
    np.testing.assert_equal(dict(np.load("g")), before)
    assert set(here.iterdir()) - files == {here / "new"}
    assert "needs two people" in fewface("remove", *NAMES[1:])
    assert "needs two people" in fewface("identify", "new/Gus/0.png", fails=True)
    fewface("remove", NAMES[0])
    assert not (here / "g").exists()


def test_a_picture_is_not_enrolled_under_a_second_name(here, fewface):
    shutil.copytree("photos/dee", "again/other")
    assert "enrolled already, as dee" in fewface("enroll", "again", fails=True)


def test_a_rate_is_kept_even_if_nobody_can_be_accepted_at_it(here, fewface):
    assert "can identify nobody" in fewface("enroll", "--false-positive-rate", 0.0001)
    assert "rate of 0.01%" in fewface("remove", *NAMES[:3])
    assert fewface.labels("photos/dee/0.png") == [None]
    assert "0.001 or more" in fewface("identify", "photos/dee/0.png")
    assert fewface.labels("photos/dee/0.png", "--closed-set") == ["dee"]
    fewface("enroll", "--false-positive-rate", 0.001)
    assert fewface.labels("photos/dee/0.png") == ["dee"]


def test_an_enroll_that_is_killed_while_writing_leaves_the_old_gallery(here):
    before = (here / "g").read_bytes()
    (here / "die.py").write_text(
        "import os\nos.fsync = lambda _: os.kill(os.getpid(), 9)\nfrom fewface.cli import main\nmain()"
    )
    sh(here, "git init -q; python die.py remove dee --gallery g", fails=True)
    assert len(list(here.glob(".g.*.tmp"))) == 1
    assert (here / "g").read_bytes() == before
    assert (here / "g").stat().st_mode & 0o077 == 0
    assert sh(here, "git status --porcelain -- g '.g.*.tmp'") == ""


def test_a_second_edit_waits_for_the_first(here):
    taken = threading.Event()

    def edit():
        with locked(here / "photos/../g"):
            taken.set()

    with locked(here / "g"):
        (second := threading.Thread(target=edit)).start()
        assert not taken.wait(0.2)
    second.join()
    assert taken.is_set()


@pytest.mark.parametrize("content", [b"", b"notes", None])
def test_another_file_is_never_overwritten(here, fewface, content):
    content = (here / "g").read_bytes()[:5000] if content is None else content
    (here / "g").write_bytes(content)
    assert "not a fewface gallery" in fewface("enroll", "photos", fails=True)
    assert (here / "g").read_bytes() == content


def test_one_person_in_fifty_without_a_photo_does_not_stop_the_others(empty, fewface):
    write_photos(empty / "photos", [f"p{number}" for number in range(49)], each=1)
    shutil.copytree("photos/p0", "photos/twin")
    assert "Not enrolled, since no photo is left of them: twin" in fewface("enroll", "photos", *QUICK)
    shutil.rmtree("photos/p1")
    assert "Nothing was enrolled" in fewface("enroll", "photos", "--gallery", "h", *QUICK, fails=True)

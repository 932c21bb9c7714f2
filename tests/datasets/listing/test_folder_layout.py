import re
from collections import Counter
from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewface.datasets.listing.folder_layout import label_photos
from fewface.datasets.listing.pattern import Pattern
from fewface.errors import InputError


def labels(photos, pattern=None, min_people=2):
    entries, _ = label_photos(sorted(photos), pattern and Pattern(pattern), min_people)
    return {entry.name: (entry.person, entry.role) for entry in entries}


def under(folders, people=("ada", "bo")):
    return [f"{folder}/{person}/1.png" for folder in folders for person in people]


@pytest.mark.parametrize("pattern", [None, "{person}/*", "*/{person}/*"])
@pytest.mark.parametrize(
    "folders", [("train", "test"), ("Gallery", "PROBES"), ("training", "query"), ("train", "val")]
)
def test_top_folders_may_be_roles(folders, pattern, listed, write, tmp_path):
    listing = listed(write(tmp_path / "set", under(folders)), pattern=pattern)
    assert {(r.name, r.person, r.role) for r in listing.records} == {
        (f"{folder}/{person}/1.png", person, role)
        for folder, role in zip(folders, ("gallery", "probe"), strict=True)
        for person in ("ada", "bo")
    }
    assert listing.notes == ()


def test_validation_and_other_folders_stay_out_of_the_test(listed, write, tmp_path):
    listing = listed(write(tmp_path / "set", [*under(["train", "test", "val"]), "figures/1.png"]))
    assert sorted(r.name for r in listing.records) == under(["test", "train"])
    assert [note.details for note in listing.notes] == ["figures/1.png", ""]
    assert "2 validation photos were left out" in str(listing.notes[1])


def test_strangers_never_share_a_name_with_a_known_person(listed, write, tmp_path):
    strangers = ["Unknown/ada.png", "Unknown/bo/1.png", "Unknown/bo/2.png", "probe/unknown/1.png"]
    listing = listed(write(tmp_path / "set", under(["gallery", "probe"]) + strangers))
    stranger_records = [r for r in listing.records if r.stranger]
    assert sorted(r.name for r in stranger_records) == strangers
    assert {r.role for r in stranger_records} == {"probe"}
    assert sorted(Counter(r.person for r in stranger_records).values()) == [1, 1, 2]
    assert not {r.person for r in stranger_records} & {"ada", "bo"}
    assert listing.notes[-1].details == "unknown/bo"


def test_people_may_be_called_like_roles_but_nobody_is_called_unknown():
    people = ["Ada", "Stranger", "Test", "Train"]
    labelled = labels(
        [f"{person}/{shot}.png" for person in [*people, "unknown"] for shot in ("1", "2", "old/3")]
    )
    assert {label for label in labelled.values() if label[1] != "unknown"} == {
        (person, None) for person in people
    }
    assert labelled["unknown/1.png"][1] == "unknown"
    assert labels(["Train/1.png", "Train/2.png"], min_people=1)["Train/1.png"] == ("Train", None)
    assert labels(["Train/1.png", "Test/1.png"], "{person}/*")["Test/1.png"] == ("Test", None)


def test_each_role_folder_may_have_its_own_layout():
    assert labels(["known/ada.png", "known/bo.png", "test/ada/1.png"]) == {
        "known/ada.png": ("ada", "gallery"),
        "known/bo.png": ("bo", "gallery"),
        "test/ada/1.png": ("ada", "probe"),
    }


@pytest.mark.parametrize(
    "people",
    [
        [f"p{number}" for number in range(20)],
        ["student_01", "student_02", "student_03"],
        ["Ada Lovelace", "Ada Byron", "Alan Turing", "J. Smith", "Win", "Imogen"],
        ["john_smith", "john_doe", "mary_major", "li_wei"],
        ["1042 Ada", "1043 Bo"],
    ],
)
def test_a_flat_folder_of_names_has_a_person_for_each_file(people):
    labelled = labels([f"{person}.JPG" for person in people] + ["IMG_0001.jpg"])
    assert labelled == {f"{person}.JPG": (person, None) for person in people}


@pytest.mark.parametrize(
    "names",
    [
        ["IMG_0001", "IMG_0002", "IMG_0003"],
        ["PXL_20240101_1201", "PXL_20240101_1305", "PXL_20240102_0900", "PXL_20240102_0901"],
        ["P1010001", "P1010002"],
        ["10423", "10871"],
        ["ada1", "ada2", "bo1", "bo2"],
        ["ada", "ada (2)", "bo", "cy"],
    ],
)
def test_names_that_may_not_be_peoples_are_refused_until_the_user_says_so(names):
    photos = [f"{name}.jpg" for name in names]
    with pytest.raises(InputError, match=r"(?s)no subfolder.*'\{person\}'") as error:
        labels(photos)
    assert "--pattern" not in str(error.value)
    assert {person for person, _ in labels(photos, "{person}").values()} == set(names)


@pytest.mark.parametrize(
    ("template", "people", "pattern"),
    [
        ("{group}/{person}/{n}.png", ["p1", "p2", "p3"], "*/{person}/*"),
        ("{person}/{n}/photo.png", ["ada", "bo", "cy", "di"], "{person}/*/*"),
        ("all/{person}/{n}.png", ["ada", "bo"], "*/{person}/*"),
        ("all/{person}_{n}.png", ["ada", "bo"], "*/{person}_*"),
        ("{person}.shot{n}", ["p1", "p2"], "{person}.*"),
        ("{person}.{mood}.gif", ["subject01", "subject02"], "{person}.*"),
        ("{person}_{n:04}.jpg", ["George_Bush", "George_W_Bush", "Al_Gore"], "{person}_*"),
        ("{person}_{n}.pgm", ["1", "2"], "{person}_*"),
        ("{person}-{n:02}.bmp", ["M-001", "M-002", "W-001"], "{person}-*"),
        ("{person} ({n}).jpg", ["Ada Lovelace", "Bo"], "{person} (*"),
        ("{person} {mood}.jpg", ["Ada", "Bo"], "{person} *"),
        ("2024-01-0{n}_{person}.jpg", ["ada", "bo"], "*_{person}"),
        ("{role}/{person}_{n}.png", ["ada", "bo"], "{person}_*"),
        ("{role}/{group}/{person}/{n}.png", ["p1", "p2", "p3"], "*/{person}/*"),
    ],
)
def test_the_suggested_pattern_reads_the_folder(template, people, pattern):
    truth = {
        template.format(person=person, n=n, mood=mood, group="ns"[number % 2], role=role): person
        for number, person in enumerate(people)
        for n, mood, role in [(1, "happy", "train"), (2, "sad", "test"), (3, "wink", "test")]
    }
    with pytest.raises(InputError) as error:
        labels(truth)
    suggested = re.search("--pattern '(.*?)'", str(error.value))[1]
    assert suggested == pattern
    labelled = labels(truth, suggested)
    assert {name: person for name, (person, _) in labelled.items()} == truth
    assert {role for _, role in labelled.values()} == ({"gallery", "probe"} if "role" in template else {None})


def test_flat_probes_must_be_of_someone_in_the_gallery():
    with pytest.raises(InputError, match=r"'\{person\}_\*' reads all the photos, as 2 people: ada; bo"):
        labels(["gallery/ada.png", "gallery/bo.png", "probe/ada_hat.png", "probe/bo_dark.png"])


def test_role_folders_further_down_are_pointed_to():
    with pytest.raises(InputError, match="Give its subfolder 'data'"):
        labels(under(["data/train", "data/test"]))


def test_what_a_pattern_misses_is_noted_or_shown():
    photos = ["a_1.png", "b_1.png", "c.png", "old/a_2.png"]
    _, (note,) = label_photos(photos, Pattern("{person}_*"), 2)
    assert note.details == "c.png; old/a_2.png"
    with pytest.raises(InputError, match=r"pattern '\{person\}-\*'\. Its paths look like 'a_1\.png'"):
        labels(photos, "{person}-*")


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("", "once"),
        ("{name}.*", "once"),
        ("{person}/{person}_*", "once"),
        ("{role}/{person}/*", "braces"),
        ("**/{person}/*", "each level"),
        ("{person}*", "text between"),
        ("/{person}/*", "inside"),
        ("../{person}/*", "inside"),
        ("{person}" + "_*" * 200, "200 characters"),
    ],
)
def test_a_bad_pattern_is_explained(pattern, cause):
    with pytest.raises(InputError, match=cause):
        Pattern(pattern)


def test_a_pattern_is_for_folders(listed, tmp_path):
    (tmp_path / "list.csv").touch()
    for source in ("orl-sample", "list.csv"):
        with pytest.raises(InputError, match="A pattern is for a folder"):
            listed(source, pattern="{person}")


def test_many_stars_do_not_backtrack():
    stars = "a*" * 30
    assert Pattern(f"{stars}b/{{person}}").person("a" * 250 + "/x") is None
    assert Pattern(f"{stars}b{{person}}b*{stars}").person("a" * 250) is None


GLOBS = st.lists(st.sampled_from(["a", "_", "*a", "*_"]), max_size=3).map("".join)


@settings(max_examples=300)
@given(GLOBS, GLOBS, st.text("a_", max_size=7))
def test_the_person_is_the_longest_that_fits(before, after, name):
    after = after[::-1]
    fits = [
        name[start:end]
        for end in range(len(name) + 1)
        for start in range(end)
        if fnmatchcase(name[:start], before) and fnmatchcase(name[end:], after)
    ]
    assert Pattern(f"{before}{{person}}{after}").person(name) == max(fits, key=len, default=None)

import os

import pytest

from fewface.datasets import file_memo
from fewface.errors import InputError


def test_labels_are_kept_exactly_and_order_is_natural(listed, write, tmp_path):
    people = ["007", "7", "10", "$(echo x)", "<b>x", "=1+1", "Ng, Zoë", "李 小龍"]
    files = [f"{person}/{shot}" for person in people for shot in ("2.JPG", "10.png")]
    listing = listed(write(tmp_path / "photos", reversed(files)))
    assert [record.name for record in listing.records] == files
    assert [record.person for record in listing.records[::2]] == people
    assert listing.notes == ()


def test_photos_are_recognized_by_content_and_system_files_are_ignored(listed, write, picture, tmp_path):
    kinds = ["BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP"]
    photos = {f"a/{kind}": picture(kind, kind) for kind in kinds} | {
        "b/1.happy": picture("1"),
        "b/2": picture("2"),
    }
    system_files = [".DS_Store", "a/._x.jpg", "a/Thumbs.db", "__MACOSX/a/x.jpg", ".hidden/x.jpg"]
    folder = write(write(tmp_path / "photos", photos), system_files)
    write(folder, {"notes.txt": b"hello", "a/notes": b"BMW P5 ", "c/clip.mp4": b"\0\0\0\x18ftypmp42"})
    (folder / "empty").mkdir()
    (folder / "a/loop").symlink_to(folder)
    listing = listed(folder)
    assert [record.name for record in listing.records] == list(photos)
    assert listing.notes == ()


def test_unexpected_files_and_folders_are_noted(listed, write, picture, tmp_path):
    folder = write(tmp_path / "photos", ["a/1.jpg", "a/2020/2.jpg", "a/3.NEF", "solo/1.jpg", "group.jpg"])
    write(folder, {"a/again.jpg": picture("a/1.jpg")})
    notes = listed(folder).notes
    expected = ["left out: group.jpg", "person: a/2020", "a/3.NEF", "no probe: solo", "a/1.jpg = a/again.jpg"]
    assert all(part in str(note) for part, note in zip(expected, notes, strict=True))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["1.jpg", "2.jpg"], "no subfolder"),
        (["a/1.jpg", "a/2.jpg"], "only one person"),
        ([".x"], "no photos"),
    ],
)
def test_a_wrong_layout_shows_the_right_one(files, cause, listed, write, tmp_path):
    with pytest.raises(InputError, match=rf"(?s){cause}.*photos/\n +Ada Lovelace/"):
        listed(write(tmp_path / "photos", files))


def test_a_broken_link_is_named(listed, write, tmp_path):
    folder = write(tmp_path / "photos", ["a/1.jpg", "b/1.jpg"])
    (folder / "b/2.jpg").symlink_to("gone.jpg")
    with pytest.raises(InputError, match=r"b/2\.jpg: .*link to nothing"):
        listed(folder)


def test_a_name_that_is_not_text_is_named(listed, write, tmp_path):
    folder = write(tmp_path / "photos", {"a/1.jpg": b"", os.fsdecode(b"Zo\xeb/1.jpg"): b""})
    with pytest.raises(InputError, match="not valid UTF-8"):
        listed(folder)


def test_one_photo_is_not_a_dataset(listed, write, tmp_path):
    with pytest.raises(InputError, match="is not a dataset"):
        listed(write(tmp_path, ["me.jpg"]) / "me.jpg")


def test_summaries_name_nobody_and_only_the_memo_is_kept(listed, write, picture, tmp_path, monkeypatch):
    monkeypatch.setattr(file_memo, "SETTLE_NS", 0)
    files = [
        "train/Qq/1.jpg",
        "train/qq/qq/1.jpg",
        "train/qq/2.jpg",
        "train/qq.jpg",
        "test/qqq/1.jpg",
        "qq.jpg",
    ]
    folder = write(tmp_path / "photos", [*files, "unknown/qq/1.jpg", "qq.nef"])
    notes = listed(write(folder, {"train/qq/3.jpg": picture(files[0])})).notes
    assert sum("qq" in note.details.lower() for note in notes) == 9
    assert not any("qq" in note.summary.lower() for note in notes)
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["memo"]

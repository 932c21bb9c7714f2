import os

import pytest

from fewface.datasets import file_memo


@pytest.fixture
def recall(tmp_path):
    """Return a function that gives one file's text through a memo. Its `reads` counts the real reads."""
    path = tmp_path / "file"
    path.write_text("old")

    def read(path):
        recall_text.reads += 1
        return path.read_text()

    def recall_text():
        return file_memo.memoized_per_file(read, [path], tmp_path, tmp_path / "cache")[0]

    recall_text.reads, recall_text.path = 0, path
    return recall_text


@pytest.fixture
def settled(monkeypatch):
    monkeypatch.setattr(file_memo, "SETTLE_NS", 0)


def test_an_unchanged_file_is_read_once(recall, settled):
    assert (recall(), recall(), recall.reads) == ("old", "old", 1)


def test_a_file_just_written_is_not_trusted(recall, monkeypatch):
    monkeypatch.setattr(file_memo, "SETTLE_NS", 10**12)
    assert (recall(), recall(), recall.reads) == ("old", "old", 2)


def test_a_change_that_keeps_size_and_date_is_seen(recall, settled):
    recall()
    before = recall.path.stat()
    while recall.path.stat().st_ctime_ns == before.st_ctime_ns:
        recall.path.write_text("new")
    os.utime(recall.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert recall() == "new"


def test_a_truncated_memo_is_rebuilt(recall, settled, tmp_path):
    recall()
    (file,) = (tmp_path / "cache").rglob("*.json")
    file.write_bytes(file.read_bytes()[:20])
    assert (recall(), recall(), recall.reads) == ("old", "old", 2)

import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fewface.errors import InputError
from fewface.files.guard import KnownFiles, locked


def test_threads_take_turns_and_the_holder_may_lock_again(tmp_path):
    path = tmp_path / "count"
    path.write_text("0")

    def increment(_):
        with locked(path):
            with locked(path):
                count = int(path.read_text())
            time.sleep(0.005)
            path.write_text(str(count + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(12)))
    assert path.read_text() == "12"


FORK = """
import os, sys, time
from pathlib import Path
from fewface.files.guard import locked

path = Path(sys.argv[1])

def append(word):
    with locked(path), path.open("a") as file:
        file.write(word)

with locked(path):
    child = os.fork()
    if child:
        time.sleep(0.3)
        append("parent ")
    elif sys.argv[2] == "inside":
        append("child")
        os._exit(0)
if not child:
    append("child")
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This platform cannot fork.")
@pytest.mark.parametrize("child_locks", ["inside", "after"])
def test_a_forked_child_waits_for_the_lock_that_its_parent_holds(tmp_path, child_locks):
    subprocess.run([sys.executable, "-c", FORK, tmp_path / "log", child_locks], check=True, timeout=60)
    assert (tmp_path / "log").read_text() == "parent child"


def test_every_recorded_file_is_checked_under_any_of_its_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second, link = Path("first"), Path("second"), Path("link")
    first.write_text("ann")
    link.symlink_to(first)
    known = pickle.loads(pickle.dumps(KnownFiles().including(first).including(second)))
    assert link in known
    assert Path("other") not in known
    first.write_text("ann")
    assert not any(map(known.has_changed, [first, second, Path("other")]))
    first.write_text("bob")
    second.touch()
    assert not known.including(first).has_changed(link)
    for path in (tmp_path / first, link, second):
        with pytest.raises(InputError, match="has changed since"):
            known.require_unchanged(path)
    first.unlink()
    assert known.has_changed(first)


@pytest.mark.parametrize(("content", "delay"), [("Xbcdef", 0), ("abcdeX", 0), ("abXdef", 2), ("abcddef", 0)])
def test_a_change_anywhere_in_a_large_file_is_noticed(tmp_path, monkeypatch, content, delay):
    monkeypatch.setattr("fewface.files.guard._HASHED_BYTES_PER_END", 2)
    path = tmp_path / "large"
    path.write_text("abcdef")
    os.utime(path, (1000, 1000))
    known = KnownFiles().including(path)
    assert not known.has_changed(path)
    path.write_text(content)
    os.utime(path, (1000, 1000 + delay))
    assert known.has_changed(path)

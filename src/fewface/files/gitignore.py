"""Keeping what fewface writes out of Git, without changing a file of the user's."""

import glob
import os
import subprocess
from pathlib import Path

from fewface.files.atomic import write_if_changed


def is_ours(folder: Path) -> bool:
    """Whether a folder is ignored whole, as one that `keep_from_git` has made is."""
    return (folder / ".gitignore").is_file() and (folder / ".gitignore").read_bytes().strip() == b"*"


def keep_from_git(folder: Path, *patterns: str) -> Path:
    """Make a folder that Git ignores. In one that the user had already, only `patterns` are ignored."""
    if not folder.is_dir() or not any(folder.iterdir()):
        write_if_changed(folder / ".gitignore", "*\n")
    elif not is_ours(folder):
        ignore(folder, *patterns or ["*"])
    return folder


def ignore(folder: Path, *patterns: str) -> None:
    """Like `exclude`. Where there is no repository yet, leave a new .gitignore for one that is made later."""
    if not exclude(folder, *patterns) and not os.path.lexists(folder / ".gitignore"):
        write_if_changed(folder / ".gitignore", "".join(f"/{pattern}\n" for pattern in patterns))


def exclude(folder: Path, *patterns: str) -> bool:
    """Add glob patterns for a folder's entries to the private exclude list of its repository, if any."""
    command = ["git", "rev-parse", "--show-prefix", "--git-path", "info/exclude"]
    try:
        asked = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    except (FileNotFoundError, subprocess.CalledProcessError):
        return False
    prefix, name = os.fsdecode(asked.stdout).splitlines()
    lines = [os.fsencode(f"/{glob.escape(prefix)}{pattern}") for pattern in patterns]
    append_lines(folder / name, lines)
    return True


def append_lines(path: Path, lines: list[bytes]) -> None:
    """Add the lines that a file lacks, and leave all its bytes as they are."""
    present = path.read_bytes() if path.is_file() else b""
    if absent := [line for line in lines if line not in present.splitlines()]:
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(b"\n" * (present[-1:] not in b"\n") + b"".join(line + b"\n" for line in absent))

"""Keeping fewface's output out of Git, without editing a .gitignore that the user wrote."""

import glob
import os
import subprocess
from pathlib import Path

from fewface.files.atomic import write_if_changed


def is_ignored_folder(folder: Path) -> bool:
    """Return whether a folder's .gitignore is just ``*``, as `make_ignored_folder` writes it."""
    return (folder / ".gitignore").is_file() and (folder / ".gitignore").read_bytes().strip() == b"*"


def make_ignored_folder(folder: Path, *patterns: str) -> Path:
    """Create and return a folder that Git ignores.

    If the folder exists and holds files of the user, only `patterns` are ignored, or everything if none is
    given.
    """
    if not folder.is_dir() or not any(folder.iterdir()):
        write_if_changed(folder / ".gitignore", "*\n")
    elif not is_ignored_folder(folder):
        ignore_in_git(folder, *(patterns or ["*"]))
    return folder


def ignore_in_git(folder: Path, *patterns: str) -> None:
    """Make Git ignore a folder's entries that match glob patterns.

    Inside a repository this uses its private exclude list. Elsewhere it writes a .gitignore, if there is
    none, for a repository that is created later.
    """
    if not add_to_git_exclude(folder, *patterns) and not os.path.lexists(folder / ".gitignore"):
        write_if_changed(folder / ".gitignore", "".join(f"/{pattern}\n" for pattern in patterns))


def add_to_git_exclude(folder: Path, *patterns: str) -> bool:
    """Add glob patterns for a folder's entries to .git/info/exclude. Return False outside a repository."""
    command = ["git", "rev-parse", "--show-prefix", "--git-path", "info/exclude"]
    try:
        result = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    except (FileNotFoundError, subprocess.CalledProcessError):
        return False
    prefix, exclude_file = os.fsdecode(result.stdout).splitlines()
    lines = [os.fsencode(f"/{glob.escape(prefix)}{pattern}") for pattern in patterns]
    append_lines(folder / exclude_file, lines)
    return True


def append_lines(path: Path, lines: list[bytes]) -> None:
    """Append the lines that a file lacks, and leave its existing bytes as they are."""
    present = path.read_bytes() if path.is_file() else b""
    if absent := [line for line in lines if line not in present.splitlines()]:
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            if present and not present.endswith(b"\n"):
                absent.insert(0, b"")  # This ends the file's last line.
            file.write(b"".join(line + b"\n" for line in absent))

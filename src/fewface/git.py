"""Keeping what fewface writes out of Git, without changing a file of the user's."""

import glob
import subprocess
from contextlib import suppress
from pathlib import Path

from fewface.files import write_if_changed


def keep_from_git(folder: Path, *patterns: str) -> Path:
    """Make a folder that Git ignores. In one that the user had already, only `patterns` are ignored."""
    ignore = folder / ".gitignore"
    if not folder.is_dir() or not any(folder.iterdir()):
        write_if_changed(ignore, "*\n")
    elif not (ignore.is_file() and ignore.read_bytes().strip() == b"*"):
        exclude(folder, *patterns or ["*"])
    return folder


def exclude(folder: Path, *patterns: str) -> None:
    """Add glob patterns for a folder's entries to the private exclude list of the repository around it."""
    with suppress(FileNotFoundError, subprocess.CalledProcessError):  # no Git, or no repository
        command = ["git", "rev-parse", "--show-prefix", "--git-path", "info/exclude"]
        asked = subprocess.run(command, cwd=folder, capture_output=True, check=True)
        prefix, name = asked.stdout.decode(errors="surrogateescape").splitlines()
        path = folder / name
        present = path.read_bytes().splitlines() if path.is_file() else []
        lines = (f"/{glob.escape(prefix)}{pattern}".encode(errors="surrogateescape") for pattern in patterns)
        if absent := [line for line in lines if line not in present]:
            write_if_changed(path, b"\n".join([*present, *absent, b""]))

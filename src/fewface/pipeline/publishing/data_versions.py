"""Finding out how Git and DVC treat the user's data."""

import os
import shlex
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML, YAMLError

from fewface.datasets.listing.records import Listing
from fewface.datasets.readers.manifest_file import find_label_file


def dataset_paths(listing: Listing) -> set[Path]:
    """Return a dataset's folder or file, with any file of labels and any files that it lists."""
    location = Path(os.path.abspath(listing.location))  # noqa: PTH100 (a link must stay a link)
    if location.is_dir():
        return {location}
    if location.suffix.lower() == ".npy":
        return {location, find_label_file(location)}
    listed = (Path(os.path.normpath(location.parent / record.name)) for record in listing.records)
    return {location, *filter(Path.is_file, listed)}


def unversioned_data_note(name: str, listing: Listing) -> str | None:
    """Return a line of advice if `git add` would take some of a dataset, and otherwise None."""
    listed = _git_files("--others", "--directory", "--no-empty-directory", "--", ":/")
    untracked = {Path(os.path.abspath(path)) for path in listed}  # noqa: PTH100
    if not untracked:
        return None
    paths = dataset_paths(listing)
    exposed = {path for path in paths if not untracked.isdisjoint([path, *path.parents])}
    exposed |= {path for path in paths if path.is_dir() and any(path in new.parents for new in untracked)}
    if not exposed:
        return None
    common = Path(os.path.commonpath(exposed))
    if common == Path.cwd():
        exposed = {Path(path.relative_to(common).parts[0]) for path in exposed}
    else:
        exposed = {Path(os.path.relpath(common))}
    shown = sorted(map(str, exposed))[:5]
    if not _git_files("--others", "--", *shown):  # Git ignores them inside an untracked folder.
        return None
    return (
        f"Note: Git would commit the faces of the dataset {name}. To keep them out, "
        f"run `dvc add {shlex.join(shown)}` or list them in .gitignore."
    )


def dvc_files_tracking(paths: Collection[Path]) -> list[str]:
    """Return the ``.dvc`` files whose data is, holds or lies in one of some absolute paths."""
    holders = {holder for path in paths for holder in (path, *path.parents)}
    return [
        file
        for file in sorted(set(_git_files("--cached", "--others", "--", "*.dvc")))
        if any(
            out in holders or any(folder in paths for folder in out.parents) for out in _outs_of(Path(file))
        )
    ]


def _outs_of(dvc_file: Path) -> Iterator[Path]:
    """Yield the absolute paths that a ``.dvc`` file tracks, and nothing if DVC could not read it either."""
    with suppress(OSError, YAMLError, KeyError, TypeError, AttributeError):
        fields = YAML(typ="safe").load(dvc_file)
        for out in fields["outs"]:
            yield Path(os.path.abspath(dvc_file.parent / fields.get("wdir", "") / out["path"]))  # noqa: PTH100


def _git_files(*arguments: str) -> list[str]:
    """Return what ``git ls-files`` lists, from the current folder, or nothing outside a repository."""
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "ls-files", "-z", "--exclude-standard", *arguments]
        listed = subprocess.run(command, capture_output=True, check=True).stdout
        return [os.fsdecode(name) for name in listed.split(b"\0") if name]
    return []

"""Choosing a params file's folder under ``reports/``, and copying its report there.

Each folder has a *claim*, a file that lists what fewface wrote there and for which params file. Only claimed
files are ever replaced or removed, so a user's own files are safe.
"""

import itertools
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fewface.config.selected import SELECTED_YAML, relocate_selected_yaml
from fewface.errors import InputError
from fewface.experiment.project import WORKFLOW
from fewface.files.atomic import write_if_changed
from fewface.files.gitignore import make_ignored_folder

PRIVATE = "private"  # The subfolder of a report that shows faces and names, which Git and MLflow never get.
MAIN_PARAMS = "params.yaml"  # The params file whose report goes into ``reports/`` itself.
_REPORTS = Path("reports")
_COMPARE_OWNER = "compare"  # It takes the place of a params file in the claim of `fewface compare`.
_CLAIM_FILE = ".fewface.json"
# The entries of the main report, after which no other report's folder may be named.
_RESERVED_NAMES = {
    "tables",
    "plots",
    "figures",
    PRIVATE,
    "fingerprints",
    "results.csv",
    "verification.csv",
    "report.html",
    "metrics.json",
    "provenance.json",
    SELECTED_YAML,
}


class FolderClaim(NamedTuple):
    """The files that fewface has written into a folder, and the `params_id` of their owner, if known."""

    params: str | None
    files: set[str]

    def save(self, folder: Path) -> None:
        fields = {"params": self.params, "files": sorted(self.files)}
        write_if_changed(folder / _CLAIM_FILE, json.dumps(fields, indent=1) + "\n")


def read_claim(folder: Path) -> FolderClaim | None:
    """Return the claim on a folder, or None if fewface has written nothing there.

    The files that ``provenance.json`` lists count too, since Git may have checked out another run's claim.
    """
    params = None
    files = set()
    required_keys = {_CLAIM_FILE: {"params"}, "provenance.json": {"seed", "versions", "data", "code"}}
    for list_file, keys in required_keys.items():
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):  # The file may be a user's.
            fields = json.loads((folder / list_file).read_bytes())
            if keys <= fields.keys():
                files |= set(filter(_stays_inside_folder, fields["files"]))
                params = params or fields.get("params")
    return FolderClaim(params, files | {"provenance.json"}) if files else None


def _stays_inside_folder(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts


def params_id(params: Path) -> str:
    """Return a params file's path from the project, by which claims name it.

    A file that comes with fewface gets the path that `fewface init` would give its copy.
    """
    path = params.parent.resolve() / params.name
    is_shipped = path.parent in (WORKFLOW, WORKFLOW / "experiments")
    return Path(os.path.relpath(path, WORKFLOW if is_shipped else Path.cwd())).as_posix()


def report_folders() -> list[Path]:
    """Return the folders that hold a report."""
    return [folder for folder in [_REPORTS, *sorted(_REPORTS.glob("*/"))] if read_claim(folder)]


def copy_report(source: Path, params: Path) -> Path:
    """Replace the report in a params file's folder with the one in `source`, and return the folder."""
    contents = _read_files(source)
    owner = params_id(params)
    folder = _choose_folder(owner, contents)
    if owner == MAIN_PARAMS and folder != _REPORTS and "DVC_ROOT" in os.environ:
        raise InputError(
            f"DVC looks for it in {_REPORTS}/, where other files have the same names. Move them."
        )
    if SELECTED_YAML in contents:
        contents[SELECTED_YAML] = relocate_selected_yaml(contents[SELECTED_YAML], Path(owner).parent, folder)
    _write_files(folder, owner, contents)
    return folder


def copy_comparison(source: Path, folder: Path | None) -> Path:
    """Copy the report of `fewface compare` to `folder`, or under ``reports/``, and return the folder."""
    contents = _read_files(source)
    folder = folder or _choose_folder(_COMPARE_OWNER, contents)
    claim = read_claim(folder)
    if claim and claim.params != _COMPARE_OWNER:
        claim = None  # A params file's report must not be replaced either.
    if conflicts := _conflicting_files(folder, contents, claim):
        raise InputError(
            f"{conflicts[0]} is not from `fewface compare`, and would be replaced. Choose another --out."
        )
    _write_files(folder, _COMPARE_OWNER, contents)
    return folder


def _choose_folder(owner: str, contents: dict[str, bytes]) -> Path:
    """Return the folder that `owner` has claimed, or else the first one that is free for these files."""
    if _REPORTS.is_file():
        raise InputError(f"{_REPORTS} is a file, and must be a folder. Rename it.")
    for folder in report_folders():
        claim = read_claim(folder)
        if claim and claim.params == owner:
            if conflicts := _conflicting_files(folder, contents, claim):
                raise InputError(f"{conflicts[0]} is not fewface's, and the report needs its name. Move it.")
            return folder
    return next(folder for folder in _candidate_folders(owner) if _is_free(folder, contents))


def _candidate_folders(owner: str) -> Iterator[Path]:
    """Yield without end the folders that a params file may get: for b/exp.yaml, exp, b-exp, b-exp-2, ..."""
    path = Path(owner)
    if path.name == MAIN_PARAMS and (owner == MAIN_PARAMS or not Path(MAIN_PARAMS).exists()):
        yield _REPORTS
    parents = [part for part in path.parent.parts[-2:] if part != ".."]
    long_name = "-".join([*parents, path.stem]).lstrip(".")
    numbered_names = (f"{long_name}-{number}" for number in itertools.count(2))
    for name in itertools.chain([path.stem, long_name], numbered_names):
        if name and not name.startswith(".") and name.casefold() not in _RESERVED_NAMES:
            yield _REPORTS / name


def _is_free(folder: Path, contents: dict[str, bytes]) -> bool:
    claim = read_claim(folder)
    has_owner = claim is not None and bool(claim.params)
    return not has_owner and not _conflicting_files(folder, contents, claim)


def _conflicting_files(folder: Path, contents: dict[str, bytes], claim: FolderClaim | None) -> list[Path]:
    """Return the unclaimed files that writing `contents` would change, or that block one of its folders."""
    conflicts = []
    for name, content in contents.items():
        path = folder / name
        is_claimed = claim is not None and name in claim.files
        if not is_claimed and os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content):
            conflicts.append(path)
    parents = {parent for name in contents for parent in (folder / name).parents}
    return conflicts + sorted(parent for parent in parents if parent.is_file())


def _read_files(source: Path) -> dict[str, bytes]:
    files = (path for path in sorted(source.rglob("*")) if path.is_file())
    return {path.relative_to(source).as_posix(): path.read_bytes() for path in files}


def _write_files(folder: Path, owner: str, contents: dict[str, bytes]) -> None:
    """Write a report's files, and remove the claimed files that it no longer has."""
    claim = read_claim(folder)
    old_files = claim.files if claim else set()
    # Old and new files are claimed first, so that a killed run leaves none that would pass for the user's.
    FolderClaim(owner, old_files | contents.keys()).save(folder)
    if private_files := [Path(name).name for name in contents if name.startswith(f"{PRIVATE}/")]:
        make_ignored_folder(folder / PRIVATE, *private_files, ".*.tmp")
    for name in old_files - contents.keys():
        (folder / name).unlink(missing_ok=True)
    for name, content in contents.items():
        write_if_changed(folder / name, content)
    FolderClaim(owner, set(contents)).save(folder)

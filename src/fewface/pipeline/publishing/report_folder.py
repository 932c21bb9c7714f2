"""Choosing a params file's folder under ``reports/``, and copying its report there.

Each folder has a *claim*, a file that lists what fewface wrote there and for which params file. Only claimed
files are ever replaced or removed, so a user's own files are safe.
"""

import itertools
import json
import os
from collections.abc import Iterator, Mapping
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
REPORTS = Path("reports")
_COMPARE_OWNER = "compare"  # It takes the place of a params file in the claim of `fewface compare`.
_CLAIM_FILE = ".fewface.json"
# The files that every report has, which are the outputs of rule `publish`. Snakemake deletes those before the
# rule runs, so provenance.json, which backs the claim up, is not among them.
MAIN_FILES = ("report.html", "results.csv", "verification.csv", "metrics.json", "timings.json", SELECTED_YAML)
SUBFOLDERS = ("tables", "plots", "figures", "curves", PRIVATE)
REPORT_ENTRIES = (*MAIN_FILES, *SUBFOLDERS, "provenance.json")
_KNOWN_FILES = (*MAIN_FILES, "provenance.json", f"{PRIVATE}/faces.html")
# No other report's folder may be named after an entry of the main report.
_RESERVED_NAMES = {*REPORT_ENTRIES, "fingerprints"}

# The files of a report. None stands for content that is not yet known.
_Contents = Mapping[str, bytes | None]


class FolderClaim(NamedTuple):
    """The files that fewface has written into a folder, and the `params_id` of their owner, if known."""

    params: str | None
    files: set[str]

    def save(self, folder: Path) -> None:
        fields = {"params": self.params, "files": sorted(self.files)}
        write_if_changed(folder / _CLAIM_FILE, json.dumps(fields, indent=1) + "\n")


def read_claim(folder: Path) -> FolderClaim | None:
    """Return the claim on a folder, or None if fewface has written nothing there.

    Git or DVC may have checked out another run's claim, and left some of the files. So those count too that
    ``provenance.json`` lists, or the claim inside ``private/``, which neither tool holds.
    """
    params = None
    files = set()
    required_keys = {
        _CLAIM_FILE: {"params"},
        "provenance.json": {"seed", "versions", "data", "code"},
        f"{PRIVATE}/{_CLAIM_FILE}": {"params"},
    }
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
    return [folder for folder in [REPORTS, *sorted(REPORTS.glob("*/"))] if read_claim(folder)]


def report_folder_for(params: Path) -> Path:
    """Return the folder for a params file's report. Raise `InputError` if a user's file is in the way."""
    owner = params_id(params)
    folder = _choose_folder(owner, dict.fromkeys(_KNOWN_FILES))
    if owner == MAIN_PARAMS and folder != REPORTS and "DVC_ROOT" in os.environ:
        raise InputError(
            f"DVC looks for the report in {REPORTS}/, where other files have the same names. Move them."
        )
    return folder


def is_users_file(folder: Path, name: str) -> bool:
    """Return whether a report's folder has a file of this name that fewface did not write."""
    return bool(_conflicting_files(folder, {name: None}, read_claim(folder)))


def is_published(source: Path, params: Path, folder: Path) -> bool:
    """Return whether `folder` holds exactly the report in `source`."""
    contents = _report_contents(source, params, folder)
    claim = read_claim(folder)
    return (
        claim == FolderClaim(params_id(params), set(contents))
        and all((folder / name).is_dir() for name in SUBFOLDERS)
        and all(_has_content(folder / name, content) for name, content in contents.items())
    )


def copy_report(source: Path, params: Path, folder: Path) -> None:
    """Replace the report in a params file's folder with the one in `source`."""
    contents = _report_contents(source, params, folder)
    _require_no_conflict(folder, contents)
    _write_files(folder, params_id(params), contents)
    for name in SUBFOLDERS:  # DVC expects them, even if a study has no plot.
        (folder / name).mkdir(exist_ok=True)


def refresh_private_files(source: Path, folder: Path) -> None:
    """Make a report's pages with faces and names those in `source`, or remove them if that has none."""
    claim = read_claim(folder)
    if claim and claim.params:
        contents = {name: content for name, content in _read_files(source).items() if _is_private(name)}
        if not _conflicting_files(folder, contents, claim):
            _write_private_files(folder, claim.params, contents, set(filter(_is_private, claim.files)))


def _report_contents(source: Path, params: Path, folder: Path) -> dict[str, bytes]:
    contents = _read_files(source)
    if SELECTED_YAML in contents:
        origin = Path(params_id(params)).parent
        contents[SELECTED_YAML] = relocate_selected_yaml(contents[SELECTED_YAML], origin, folder)
    return contents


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


def _choose_folder(owner: str, contents: _Contents) -> Path:
    """Return the folder that `owner` has claimed, or else the first one that is free for these files."""
    if REPORTS.is_file():
        raise InputError(f"{REPORTS} is a file, and must be a folder. Rename it.")
    for folder in report_folders():
        claim = read_claim(folder)
        if claim and claim.params == owner:
            _require_no_conflict(folder, contents)
            return folder
    return next(folder for folder in _candidate_folders(owner) if _is_free(folder, contents))


def _require_no_conflict(folder: Path, contents: _Contents) -> None:
    if conflicts := _conflicting_files(folder, contents, read_claim(folder)):
        raise InputError(f"{conflicts[0]} is not fewface's, and the report needs its name. Move it.")


def _candidate_folders(owner: str) -> Iterator[Path]:
    """Yield without end the folders that a params file may get: for b/exp.yaml, exp, b-exp, b-exp-2, ..."""
    path = Path(owner)
    if path.name == MAIN_PARAMS and (owner == MAIN_PARAMS or not Path(MAIN_PARAMS).exists()):
        yield REPORTS
    parents = [part for part in path.parent.parts[-2:] if part != ".."]
    long_name = "-".join([*parents, path.stem]).lstrip(".")
    numbered_names = (f"{long_name}-{number}" for number in itertools.count(2))
    for name in itertools.chain([path.stem, long_name], numbered_names):
        if name and not name.startswith(".") and name.casefold() not in _RESERVED_NAMES:
            yield REPORTS / name.replace("{", "(").replace("}", ")")  # Snakemake would see a wildcard.


def _is_free(folder: Path, contents: _Contents) -> bool:
    claim = read_claim(folder)
    has_owner = claim is not None and bool(claim.params)
    return not has_owner and not _conflicting_files(folder, contents, claim)


def _conflicting_files(folder: Path, contents: _Contents, claim: FolderClaim | None) -> list[Path]:
    """Return the unclaimed files that writing `contents` would change, or that block one of its folders."""
    conflicts = []
    for name, content in contents.items():
        path = folder / name
        is_claimed = claim is not None and name in claim.files
        if not is_claimed and os.path.lexists(path) and not _has_content(path, content):
            conflicts.append(path)
    parents = {parent for name in contents for parent in (folder / name).parents}
    parents |= {folder / name for name in SUBFOLDERS}
    return conflicts + sorted(parent for parent in parents if parent.is_file())


def _has_content(path: Path, content: bytes | None) -> bool:
    return content is not None and path.is_file() and path.read_bytes() == content


def _is_private(name: str) -> bool:
    return name.startswith(f"{PRIVATE}/")


def _read_files(source: Path) -> dict[str, bytes]:
    """Return the files under a folder by their relative paths, without the hidden one that Snakemake adds."""
    files = (path for path in sorted(source.rglob("[!.]*")) if path.is_file())
    return {path.relative_to(source).as_posix(): path.read_bytes() for path in files}


def _write_files(folder: Path, owner: str, contents: dict[str, bytes]) -> None:
    """Write a report's files, and remove the claimed files that it no longer has."""
    claim = read_claim(folder)
    old_files = claim.files if claim else set()
    # Old and new files are claimed first, so that a killed run leaves none that would pass for the user's.
    FolderClaim(owner, old_files | contents.keys()).save(folder)
    private = {name: content for name, content in contents.items() if _is_private(name)}
    public = {name: content for name, content in contents.items() if name not in private}
    old_private_files = set(filter(_is_private, old_files))
    _write_private_files(folder, owner, private, old_private_files)
    _replace_files(folder, public, old_files - old_private_files)
    FolderClaim(owner, set(contents)).save(folder)


def _write_private_files(folder: Path, owner: str, contents: dict[str, bytes], old_files: set[str]) -> None:
    if contents or (folder / PRIVATE).is_dir():
        make_ignored_folder(folder / PRIVATE, *(Path(name).name for name in contents), _CLAIM_FILE, ".*.tmp")
        FolderClaim(owner, old_files | contents.keys()).save(folder / PRIVATE)
        _replace_files(folder, contents, old_files)
        FolderClaim(owner, set(contents)).save(folder / PRIVATE)


def _replace_files(folder: Path, contents: dict[str, bytes], old_files: set[str]) -> None:
    for name in old_files - contents.keys():
        (folder / name).unlink(missing_ok=True)
    for name, content in contents.items():
        write_if_changed(folder / name, content)

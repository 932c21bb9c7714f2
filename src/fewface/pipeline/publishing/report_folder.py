"""Where a params file's report lies. Only what fewface wrote there for that file is ever replaced."""

import itertools
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fewface.config.selected import SELECTED, relocated
from fewface.errors import InputError
from fewface.experiment.project import WORKFLOW
from fewface.files.atomic import write_if_changed
from fewface.files.gitignore import keep_from_git

ROOT, PRIVATE = Path("reports"), "private"
MAIN = "params.yaml"
COMPARE = "compare"  # stands for a params file in the claim of `fewface compare`
CLAIM = ".fewface.json"
_PARTS_OF_MAIN = {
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
    SELECTED,
}


class Claim(NamedTuple):
    """The files that fewface has written into a folder, and the params file that they are for, if known."""

    params: str | None
    files: set[str]

    def save(self, folder: Path) -> None:
        fields = {"params": self.params, "files": sorted(self.files)}
        write_if_changed(folder / CLAIM, json.dumps(fields, indent=1) + "\n")


def claim_on(folder: Path) -> Claim | None:
    """A report's provenance lists its files too. It counts, as Git may have put another claim in place."""
    params, names = None, set()
    for index, keys in ((CLAIM, {"params"}), ("provenance.json", {"seed", "versions", "data", "code"})):
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            fields = json.loads((folder / index).read_bytes())
            if keys <= fields.keys():
                names |= {
                    name for name in fields["files"] if not Path(name).anchor and ".." not in Path(name).parts
                }
                params = params or fields.get("params")
    return Claim(params, names | {"provenance.json"}) if names else None


def identity(params: Path) -> str:
    """A params file's path from the project. A shipped file stands for the project's own of its name."""
    path = params.parent.resolve() / params.name
    shipped = path.parent in (WORKFLOW, WORKFLOW / "experiments")
    return Path(os.path.relpath(path, WORKFLOW if shipped else Path.cwd())).as_posix()


def _candidates(params: str) -> Iterator[Path]:
    path = Path(params)
    if path.name == MAIN and (params == MAIN or not Path(MAIN).exists()):
        yield ROOT
    longer = "-".join([*(part for part in path.parent.parts[-2:] if part != ".."), path.stem]).lstrip(".")
    for name in itertools.chain([path.stem, longer], (f"{longer}-{n}" for n in itertools.count(2))):
        if name and not name.startswith(".") and name.casefold() not in _PARTS_OF_MAIN:
            yield ROOT / name


def _in_the_way(folder: Path, contents: dict[str, bytes], claim: Claim | None) -> list[Path]:
    """The user's own files where the report's would go."""
    paths = {
        folder / name: content for name, content in contents.items() if not claim or name not in claim.files
    }
    taken = [
        path
        for path, content in paths.items()
        if os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content)
    ]
    return taken + sorted({up for name in contents for up in (folder / name).parents if up.is_file()})


def folder_for(params: str, contents: dict[str, bytes]) -> Path:
    """The folder that this params file has, or else the first that is free for these files."""
    if ROOT.is_file():
        raise InputError(f"{ROOT} is a file, and must be a folder. Rename it.")
    for folder in reports():
        if (claim := claim_on(folder)) and claim.params == params:
            if taken := _in_the_way(folder, contents, claim):
                raise InputError(f"{taken[0]} is not fewface's, and stands where a new file goes. Move it.")
            return folder
    free = (
        folder
        for folder in _candidates(params)
        if not ((claim := claim_on(folder)) and claim.params) and not _in_the_way(folder, contents, claim)
    )
    return next(free)


def reports() -> list[Path]:
    """The folders that hold a report."""
    return [folder for folder in [ROOT, *sorted(ROOT.glob("*/"))] if claim_on(folder)]


def _contents(source: Path) -> dict[str, bytes]:
    files = (path for path in sorted(source.rglob("*")) if path.is_file())
    return {path.relative_to(source).as_posix(): path.read_bytes() for path in files}


def copy_comparison(source: Path, folder: Path | None) -> Path:
    """Like `copy_report` for the report on some score files, in a folder that may be given."""
    contents = _contents(source)
    folder = folder or folder_for(COMPARE, contents)
    claim = claim_on(folder)
    if taken := _in_the_way(folder, contents, claim if claim and claim.params == COMPARE else None):
        raise InputError(
            f"{taken[0]} is not from `fewface compare`, and would be replaced. Choose another --out."
        )
    return _fill(folder, COMPARE, contents)


def copy_report(source: Path, params: Path) -> Path:
    """Give a params file's folder this report, and nothing of the one before it. Other files stay."""
    contents, owner = _contents(source), identity(params)
    folder = folder_for(owner, contents)
    if owner == MAIN and folder != ROOT and "DVC_ROOT" in os.environ:
        raise InputError(f"DVC looks for it in {ROOT}/, where other files of the same names are. Move them.")
    if SELECTED in contents:
        contents[SELECTED] = relocated(contents[SELECTED], Path(owner).parent, folder)
    return _fill(folder, owner, contents)


def _fill(folder: Path, owner: str, contents: dict[str, bytes]) -> Path:
    before = claim.files if (claim := claim_on(folder)) else set()
    Claim(owner, before | contents.keys()).save(folder)  # first, so that a killed run disowns no file
    if private := [Path(name).name for name in contents if name.startswith(f"{PRIVATE}/")]:
        keep_from_git(folder / PRIVATE, *private, ".*.tmp")
    for name in before - contents.keys():
        (folder / name).unlink(missing_ok=True)
    for name, content in contents.items():
        write_if_changed(folder / name, content)
    Claim(owner, set(contents)).save(folder)
    return folder

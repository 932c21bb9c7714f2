"""The kinds of things that a user's code can depend on, and the current state of each."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from fewface.datasets.file_memo import memoized_per_file
from fewface.errors import InputError
from fewface.experiment.project import PACKAGE
from fewface.files.atomic import sha256_of
from fewface.pipeline.cache import code_digest
from fewface.pipeline.cache.code_digest import library_folders, source_digest
from fewface.pipeline.cache.store import Store, digest
from fewface.pipeline.execution.environment import DEFAULT_VARIABLES

Kind = Literal["file", "listing", "folder", "data folder", "module", "variable", "environment"]
"""What counts of a dependency.

- file: its content, or that it is missing or is a folder.
- listing: the names of a folder's entries.
- folder: all files under a folder, apart from those that fewface and its tools keep there.
- data folder: the same without Python source and documents, which no compiled library takes as data.
- module: an installed module's size and time, or the source of one of fewface's.
- variable: the value of one environment variable.
- environment: the values of all of them.
"""
PATH_KINDS = ("file", "listing", "folder", "data folder")

MAX_FOLDER_FILES = 100_000
# Files count by their content up to these limits, and beyond them by their size and time, which is quicker.
_MAX_HASHED_FILES = 2000
_MAX_HASHED_BYTES = 100_000_000

_NOT_DATA = ("*.py", "*.ipynb", "*.md", "*.rst", "*.tex", "*.bib", "*.pdf", "*.html", "*.log", "*.out", "*~")
_TOOL_FILES = (".*", "__pycache__", "node_modules", "*.dvc", "*.gallery", "*.smk", "mlflow.db*")
# The entries of a project that fewface, Snakemake, DVC and MLflow write or read.
_PROJECT_ENTRIES = (
    "Snakefile",
    "data/results.zip",
    "data/snapshots",
    "dvc.lock",
    "dvc.yaml",
    "dvc_plots",
    "mlartifacts",
    "mlruns",
    "profiles",
    "reports",
    "scores",
    "work",
)
# These variables differ between calls or machines without the user changing anything.
_VOLATILE_VARIABLE = re.compile(
    r"_|OLDPWD|SHLVL|PYTHONPATH|TMPDIR|TE?MP|DVC_\w+|FEWFACE_(RUN\w*|FORK_SERVER|PYTHON|CORES)"
)


class Dependency(NamedTuple):
    """One thing that a user's code has read, in the state that it had then."""

    kind: Kind
    name: str  # A variable, a module's file from its import root, or a path from the params file's folder.
    state: str | None  # A digest, or None if the code looked for it and it was missing.
    absolute: str | None = None  # The same path as it was on this machine.
    entries: Mapping[str, str] = {}  # The state of each entry or variable, by which a change is named.


def environment_digests() -> dict[str, str]:
    """Return a digest of the value of each environment variable that a result may depend on."""
    return {name: digest(name, value) for name, value in os.environ.items() if not is_volatile(name)}


def is_volatile(variable: str) -> bool:
    """Return whether a variable is one that the shell, DVC or fewface sets."""
    return variable in DEFAULT_VARIABLES or bool(_VOLATILE_VARIABLE.fullmatch(variable))


def module_name(file: str) -> str:
    """Return the path of an installed module's file, or one of fewface's, from its import root."""
    roots = [root for root in _import_roots() if Path(file).is_relative_to(root)]
    return Path(file).relative_to(max(roots, key=len)).as_posix() if roots else file


def _import_roots() -> list[str]:
    return [*library_folders(), str(PACKAGE.parent)]


class StateReader:
    """Reads the current state of dependencies.

    `folder` is the params file's. `environment` is from `environment_digests`. `datasets` are the absolute
    paths of the datasets, which no folder's state covers, since the keys of the jobs do.
    """

    def __init__(
        self, store: Store, folder: Path, environment: Mapping[str, str], datasets: Iterable[str]
    ) -> None:
        self._store = store
        self._folder = folder
        self._environment = environment
        projects = {Path.cwd(), store.root.resolve().parent}
        self._skipped = {*datasets, *(str(root / name) for root in projects for name in _PROJECT_ENTRIES)}

    def read(self, kind: Kind, name: str) -> Dependency:
        """Return a dependency in its current state. For the `PATH_KINDS`, `name` is an absolute path."""
        if kind == "variable":
            return Dependency(kind, name, self._environment.get(name))
        if kind == "environment":
            return Dependency(kind, name, digest(self._environment), entries=self._environment)
        if kind == "module":
            return Dependency(kind, name, self._module_state(name))
        path = Path(name)
        state = None
        entries = {}
        with suppress(OSError):
            if kind == "file":
                state = self._file_state(path)
            elif kind == "listing":
                entries = {entry.name: "listed" for entry in self._kept_entries(path, _TOOL_FILES)}
                state = digest(entries)
            elif path.is_dir():
                entries = self._folder_entries(path, _NOT_DATA if kind == "data folder" else ())
                state = digest(entries)
        return Dependency(kind, os.path.relpath(path, self._folder), state, name, entries)

    def skip_alike(self, original: str, copy: str) -> None:
        """Leave out of the folder `original` the entries that are left out of its `copy` in this project."""
        inside = [Path(path).relative_to(copy) for path in self._skipped if Path(path).is_relative_to(copy)]
        self._skipped |= {str(original / path) for path in inside}

    def _file_state(self, path: Path) -> str | None:
        if path.is_dir():
            return "folder"
        return self._content_digests([path], path)[0] if path.is_file() else None

    def _content_digests(self, files: list[Path], owner: Path) -> list[str]:
        return memoized_per_file(_content_digest, files, owner, self._store.memos(_content_digest_code()))

    def _module_state(self, name: str) -> str | None:
        for root in _import_roots():
            if (file := Path(root, name)).is_file():
                return self._file_state(file) if file.is_relative_to(PACKAGE) else _size_and_time(file)
        return None

    def _folder_entries(self, folder: Path, skipped_names: Iterable[str]) -> dict[str, str]:
        """Return the state of each file under a folder, by its path from there."""
        files = []
        for file in self._walk(folder, [*_TOOL_FILES, *skipped_names], set()):
            files.append(file)
            if len(files) > MAX_FOLDER_FILES:
                raise InputError(
                    f"Your code may read any file in {folder}, which holds over {MAX_FOLDER_FILES:,}. "
                    "Move the code into a folder of its own, or list its files under `depends`."
                )
        states = {file: _size_and_time(file) for file in files}
        if len(files) <= _MAX_HASHED_FILES:
            small = [file for file in files if file.stat().st_size <= _MAX_HASHED_BYTES]
            states.update(zip(small, self._content_digests(small, folder), strict=True))
        return {file.relative_to(folder).as_posix(): state for file, state in states.items()}

    def _walk(self, folder: Path, skipped_names: list[str], visited: set[Path]) -> Iterator[Path]:
        """Yield the readable files under a folder. Links are followed, and environments are left out."""
        is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
        if is_environment or folder.resolve() in visited:
            return
        visited.add(folder.resolve())
        for entry in sorted(self._kept_entries(folder, skipped_names)):
            if entry.is_dir() and os.access(entry, os.R_OK | os.X_OK):
                yield from self._walk(entry, skipped_names, visited)
            elif entry.is_file() and os.access(entry, os.R_OK) and not _is_params_file(entry):
                yield entry

    def _kept_entries(self, folder: Path, skipped_names: Sequence[str]) -> Iterator[Path]:
        for entry in folder.iterdir():
            if str(entry) not in self._skipped and not any(fnmatch(entry.name, n) for n in skipped_names):
                yield entry


def _is_params_file(file: Path) -> bool:
    return file.suffix in (".yaml", ".yml") and bool(
        re.search(rb"(?m)^\W{0,3}methods\W?:", file.read_bytes())
    )


def _size_and_time(file: Path) -> str:
    status = file.stat()
    return digest(status.st_size, status.st_mtime_ns)


def _content_digest(path: Path) -> str:
    return source_digest(path) if path.suffix == ".py" else sha256_of(path)


@cache
def _content_digest_code() -> str:
    """Return a digest of the code behind `_content_digest`, to name the folder of its memos."""
    return digest(sys.version, source_digest(Path(__file__)), source_digest(Path(code_digest.__file__)))

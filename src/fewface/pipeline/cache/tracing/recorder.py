"""Recording, inside a job, what a user's code depends on.

Whatever Python sees the code read is a dependency. Compiled libraries and other programs read files unseen.
So code that may use them also depends on the other files in its folder, unless `depends` lists its files.
"""

import os
import sys
import sysconfig
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Literal

from fewface.experiment.project import PACKAGE
from fewface.pipeline.cache.code_digest import imported_names, is_keyed, is_library
from fewface.pipeline.cache.store import Store
from fewface.pipeline.cache.tracing import hooks
from fewface.pipeline.cache.tracing.dependencies import Dependency, Kind, is_volatile, module_name
from fewface.pipeline.cache.tracing.hooks import Access
from fewface.pipeline.cache.tracing.traces import (
    EDITED_DURING_RUN,
    TraceSubject,
    add_record,
    planned_state_reader,
)

Owner = Literal["python", "library", "fewface", "user"]

# Code that imports only these libraries and Python's own, apart from the exceptions, reads nothing unseen.
_TRANSPARENT_LIBRARIES = {"fewface", "numpy", "scipy", "sklearn", "pandas", "PIL", *sys.stdlib_module_names}
_OPAQUE_MODULES = ("concurrent", "ctypes", "dbm", "importlib", "multiprocessing", "shelve", "scipy.io")
_COMPILED_SUFFIXES = (".pyc", ".nbi", ".nbc")  # The caches of Python and Numba.
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
_PYTHON_PATHS = (
    str(_STANDARD_LIBRARY),
    str(_STANDARD_LIBRARY.with_name(f"python3{sys.version_info.minor}.zip")),
)
_KERNEL_FOLDERS = ("/proc", "/sys", "/dev")
# Libraries look into these folders, and at these variables, to learn about the machine.
_SYSTEM_FOLDERS = ("/usr", "/lib", "/lib64", "/bin", "/etc", "/System", sys.prefix, sys.base_prefix)
_SYSTEM_VARIABLES = ("HOME", "PATH", "TERM", "LANG", "USER")
_RECHECK_SECONDS = 1  # How often, at most, the recorded files are checked for edits.


def _is_under(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}{os.sep}".startswith(f"{folder}{os.sep}") for folder in folders)


@cache
def _owner_of(file: str) -> Owner:
    """Return whose code or data a file is."""
    path = os.path.realpath(file)
    if _is_under(path, [str(PACKAGE)]):
        return "fewface"
    if is_library(path):
        return "library"
    if file.startswith("<") or _is_under(path, _PYTHON_PATHS):
        return "python"
    return "user"


class ReadRecorder:
    """Collects the dependencies of the user's code in one job. `recording` makes one."""

    def __init__(self, store: Store, folder: Path, subject: TraceSubject, untraced: Iterable[Path]) -> None:
        self._store = store
        self._folder = folder
        self._subject = subject
        self._reader = planned_state_reader(store, folder)
        self._planned_ns = store.plan_stamp.stat().st_ctime_ns
        self._lock = threading.RLock()  # A detector runs on several threads.
        self._untraced = set(map(os.path.abspath, untraced))
        self._untraced_folders = [*_KERNEL_FOLDERS, str(store.root.resolve()), str(store.root.absolute())]
        self._modules_at_start = set(sys.modules)
        self._modules_seen: set[str] = set()
        self._code_folders: set[str] = set()
        self._may_read_unseen = False
        self._starts_programs = False
        self._existed: dict[tuple[Kind, str], bool] = {}  # Whether each existed when it was first accessed.
        self._opened: set[str] = set()
        self._written: set[str] = set()  # What the code has written before reading it is no input.
        self._dependencies: dict[tuple[Kind, str], Dependency] = {}
        self._saved: dict[str, list[Dependency]] = {}  # The last record of each trace.
        self._next_recheck = 0.0

    def on_access(self, access: Access, subject: str, frame: FrameType) -> None:
        """Note an access by the code in `frame`, unless it is the doing of fewface or of an import."""
        if access == "list" and "importlib" in frame.f_globals.get("__name__", ""):
            return  # An import lists all of `sys.path`.
        caller = self._caller(frame)
        if caller is None and access not in ("read", "write", "list"):
            return
        is_declared = self._subject.depends is not None
        with self._lock:
            if access == "variable":
                if not is_volatile(subject) and (caller == "user" or not _describes_machine(subject)):
                    self._note("variable", subject)
            elif access in ("environment", "program"):
                if caller == "user" and not is_declared:
                    self._starts_programs |= access == "program"
                    self._note("environment", "")
            elif not (access == "mention" and is_declared) and "\0" not in subject:
                self._on_path(access, _source_path(os.path.abspath(subject)), caller)  # noqa: PTH100

    def _caller(self, frame: FrameType | None) -> Owner | None:
        """Return "user" or "library", whichever made a call, or None if fewface or a library's import did."""
        caller: Owner | None = None
        while frame:
            if frame.f_globals.get("__name__", "").startswith("importlib.metadata"):
                return None  # It searches all installed distributions.
            owner = _owner_of(frame.f_code.co_filename)
            if owner == "user":
                return caller or "user"
            if owner == "fewface":
                return None if frame.f_code.co_name == "<module>" else caller
            if owner == "library":
                package = frame.f_globals.get("__name__", "").partition(".")[0]
                if package in self._subject.packages and package not in _TRANSPARENT_LIBRARIES:
                    return caller or "user"  # The user has installed their own package.
                if frame.f_code.co_name == "<module>":
                    return None
                caller = "library"
            frame = frame.f_back
        return caller

    def _on_path(self, access: Access, path: str, caller: Owner | None) -> None:
        if path in self._untraced or _is_under(path, self._untraced_folders) or _owner_of(path) != "user":
            return
        if access == "write":
            # Making a temporary file reports its folder, whose other files are not the code's output.
            if path not in self._opened and not Path(path).is_dir():
                self._written.add(path)
        elif access == "list":
            self._note("listing", path)
        elif access == "read":
            if not path.endswith(_COMPILED_SUFFIXES) and path not in self._written:
                self._opened.add(path)
                self._note("file", path)
        elif self._can_affect_result(access, path, caller):
            self._note("file", path)

    def _can_affect_result(self, access: Access, path: str, caller: Owner | None) -> bool:
        """Return whether it can matter to the result that the code has probed or mentioned a path."""
        in_project = _is_under(path, [str(self._folder)]) and not _is_under(path, [sys.prefix])
        if (
            caller == "library"
            and not in_project
            and (_is_under(path, _SYSTEM_FOLDERS) or Path(path).is_dir())
        ):
            return False
        if path.endswith(_COMPILED_SUFFIXES) or _is_under(str(self._folder), [path.rstrip(os.sep)]):
            return False  # Resolving any path probes the folders above the project.
        if access == "mention":
            return Path(path).is_file() or (bool(Path(path).suffix) and not Path(path).exists())
        return True

    def _note(self, kind: Kind, name: str) -> None:
        if (kind, name) not in self._existed:
            self._existed[kind, name] = kind in ("file", "listing") and os.path.exists(name)  # noqa: PTH110

    def save(self, trace: str | None) -> None:
        """Add all that has been read so far to a trace. Call it before storing what the code returned."""
        if trace is None:
            return
        with self._lock, hooks.paused():
            self._note_new_modules()
            if trace not in self._saved:
                self._note_named_paths(TraceSubject.load(self._store.root / trace))
            self._note_code_folders()
            for item in self._existed.keys() - self._dependencies.keys():
                self._dependencies[item] = self._checked_state(*item)
            if time.monotonic() >= self._next_recheck:
                self._recheck()
            self._write_record(trace)

    def finish(self) -> None:
        """Check once more for files that were edited while the code ran, and mark the traces if any was."""
        with self._lock, hooks.paused():
            self._recheck()
            for trace in self._saved:
                self._write_record(trace)

    def _write_record(self, trace: str) -> None:
        written_folders = [path for path in self._written if not os.path.isfile(path)]  # noqa: PTH113
        record = [
            dependency
            for (_, name), dependency in self._dependencies.items()
            if name not in self._written and not _is_under(name, written_folders)
        ]
        if record != self._saved.get(trace):
            add_record(self._store.root / trace, record)
            self._saved[trace] = record

    def _note_new_modules(self) -> None:
        for name in sys.modules.keys() - self._modules_seen:
            self._modules_seen.add(name)
            file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            package = name.partition(".")[0]
            if not isinstance(file, str) or package == "__main__" or not Path(file).is_file():
                continue
            is_new = name not in self._modules_at_start
            owner = _owner_of(file)
            if owner == "fewface" and is_new and is_keyed(name) and "__init__" not in file:
                self._note("module", module_name(file))
            elif owner == "library" and (package in self._subject.packages or (is_new and name == package)):
                self._note("module", module_name(file))  # A library's top file stands for its installation.
            elif owner == "user" and (is_new or package in self._subject.packages):
                self._note("file", os.path.abspath(file))  # noqa: PTH100
                self._code_folders.add(os.path.abspath(Path(file).parent))  # noqa: PTH100
                self._may_read_unseen |= not _is_transparent(Path(file))

    def _note_named_paths(self, subject: TraceSubject) -> None:
        """Note what `depends` lists, and the paths among the code's settings."""
        for entry in subject.depends or ():
            if entry.startswith("$"):
                self._note("variable", entry[1:])
            else:
                self._note("folder" if Path(entry).is_dir() else "file", entry)
        for path in subject.named_paths:
            if not Path(path).is_dir():
                self._note("file", path)
            elif subject.depends is None:
                self._note("data folder", path)

    def _note_code_folders(self) -> None:
        if self._subject.depends is None and (self._may_read_unseen or self._starts_programs):
            for folder in self._code_folders:
                if not _is_under(folder, self._code_folders - {folder}):
                    self._note("folder" if self._starts_programs else "data folder", folder)

    def _checked_state(self, kind: Kind, name: str) -> Dependency:
        """Return a dependency's state, which is invalid if the code may have seen it in another state."""
        dependency = self._reader.read(kind, name)
        if kind == "file":
            has_vanished = self._existed[kind, name] and dependency.state is None
            if has_vanished or self._is_edited(Path(name)):
                return dependency._replace(state=EDITED_DURING_RUN)
        elif kind in ("folder", "data folder"):
            return self._checked_folder(dependency, Path(name))
        return dependency

    def _checked_folder(self, folder: Dependency, path: Path) -> Dependency:
        for entry in folder.entries:
            if self._is_edited(path / entry):
                return Dependency("file", os.path.normpath(Path(folder.name, entry)), EDITED_DURING_RUN)
        return folder

    def _is_edited(self, file: Path) -> bool:
        """Return whether a file has changed since the run was planned."""
        with suppress(OSError):
            return file.is_file() and file.stat().st_ctime_ns > self._planned_ns
        return False

    def _recheck(self) -> None:
        for item, dependency in self._dependencies.items():
            if dependency.absolute and dependency.state != EDITED_DURING_RUN:
                current = self._checked_state(*item)
                if current.state == EDITED_DURING_RUN:
                    self._dependencies[item] = current
                elif current.state not in (dependency.state, "folder"):
                    self._dependencies[item] = current._replace(state=EDITED_DURING_RUN)
        self._next_recheck = time.monotonic() + _RECHECK_SECONDS


def _describes_machine(variable: str) -> bool:
    return variable in _SYSTEM_VARIABLES or variable.startswith("LC_") or variable.endswith("_THREADS")


def _is_transparent(file: Path) -> bool:
    """Return whether one of the user's modules imports nothing that may read files unseen by Python."""
    names = imported_names(file)
    if names is None:  # It is a compiled module.
        return False
    for name in names:
        package = name.partition(".")[0]
        package_file = getattr(sys.modules.get(package), "__file__", None)
        is_users = isinstance(package_file, str) and _owner_of(package_file) == "user"
        if f"{name}.".startswith(tuple(f"{module}." for module in _OPAQUE_MODULES)):
            return False
        if package in sys.modules and not (is_users or package in _TRANSPARENT_LIBRARIES):
            return False
    return True


def _source_path(path: str) -> str:
    """Map a file in ``__pycache__`` to its source, which an import need not open. Other paths stay."""
    with suppress(ValueError):
        return source_from_cache(path) if path.endswith(".pyc") else path
    return path


class _NoRecorder:
    """Stands in for a `ReadRecorder` in a job that runs only fewface's code."""

    def save(self, trace: str | None) -> None:
        pass


@contextmanager
def recording(
    store: Store, folder: Path, trace: str | None, untraced: Iterable[Path] = ()
) -> Iterator[ReadRecorder | _NoRecorder]:
    """Yield a recorder for a block in which a user's code is loaded and run.

    `trace` is one of the code's traces, or None if the job has no such code. `folder` is the params file's,
    and `untraced` are the files that the job itself reads.
    """
    if trace is None:
        yield _NoRecorder()
        return
    recorder = ReadRecorder(store, folder, TraceSubject.load(store.root / trace), untraced)
    try:
        with hooks.listening(recorder.on_access):
            yield recorder
    finally:
        recorder.finish()

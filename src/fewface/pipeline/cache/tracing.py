"""Recording the files that a user's code reads while it runs, as a compiler's dependency file does.

A *trace* is a folder of such records, and its name is part of the key of every result that the code gives.
The planner reuses a trace for as long as all its files are as recorded, and otherwise starts a new one.
"""

import ast
import json
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any, NamedTuple

from fewface.datasets.file_memo import memoized_per_file
from fewface.experiment.project import PACKAGE
from fewface.files.atomic import sha256_of, write_if_changed
from fewface.pipeline.cache import code_digest
from fewface.pipeline.cache.code_digest import is_keyed, source_digest
from fewface.pipeline.cache.store import Store, digest

# Opening a file in one of these folders is not recorded. Each path ends in a separator.
_SYSTEM_FOLDERS = tuple(
    os.path.join(os.path.realpath(folder), "")  # noqa: PTH118
    for folder in (sysconfig.get_path("stdlib"), PACKAGE, "/proc", "/sys", "/dev")
)
_COMPILED_SUFFIXES = (".pyc", ".nbi", ".nbc")  # The caches of Python and Numba.
# Files of these kinds are opened by Python itself, so they count when they are read and not when only named.
_TEXT_SUFFIXES = (".py", ".txt", ".log", ".csv", ".json", ".jsonl", ".md")
_AUDIT_EVENTS = ("open", "os.scandir", "os.listdir", "sqlite3.connect", "ctypes.dlopen")
_MAX_PATH_PARTS = 3  # How many string literals may be joined into a path, as in HERE / "models" / "net.onnx".
_INVALID_STATE = "changed during the run"  # No file has this state, so a trace with it is never reused.


class FileRead(NamedTuple):
    """A file or folder that a user's code has read."""

    absolute: str
    relative: str  # Its path from the params file's folder.
    state: str | None  # A digest of its content, or None if the code looked for it and it was missing.


def _is_library(path: str) -> bool:
    return "-packages" + os.sep in path


def _state_of(path: Path, store: Store) -> str | None:
    """Return a digest of a file's content or of a folder's entries, or None if there is neither."""
    with suppress(OSError):
        if path.is_dir():
            return digest(sorted(entry.name for entry in path.iterdir() if entry.name != "__pycache__"))
        if _is_library(str(path)):  # A package's top-level file stands for its installation.
            return digest(path.stat().st_size, path.stat().st_mtime_ns)
        if path.is_file():
            return str(
                memoized_per_file(_content_digest, [path], path, store.memos(_content_digest_code()))[0]
            )
    return None


def _content_digest(path: Path) -> str:
    return source_digest(path) if path.suffix == ".py" else sha256_of(path)


@cache
def _content_digest_code() -> str:
    """Return a digest of the code behind `_content_digest`, to name the folder of its memos."""
    return digest(sys.version, source_digest(Path(__file__)), source_digest(Path(code_digest.__file__)))


def _load_trace(trace: Path) -> set[FileRead]:
    """Return all the reads that jobs have recorded in a trace. A damaged record invalidates the trace."""
    reads = set()
    for record in trace.glob("*.json"):
        try:
            reads |= {FileRead(*fields) for fields in json.loads(record.read_bytes())}
        except (OSError, ValueError):
            reads.add(FileRead(str(record), str(record), _INVALID_STATE))
    return reads


def traced_files_digest(traces: Iterable[Path]) -> str:
    """Return a digest of the contents of the user's files in some traces, whatever their paths."""
    reads = (read for trace in traces for read in _load_trace(trace) if not _is_library(read.absolute))
    return digest(sorted({read.state for read in reads if read.state}))


class TraceSelector:
    """Chooses, for the planner, the trace of each piece of a user's code. `folder` is the params file's."""

    def __init__(self, store: Store, folder: Path) -> None:
        self._store = store
        self._folder = folder
        self._state_of = cache(lambda path: _state_of(path, store))
        self._selected: dict[str, str] = {}

    def select(self, key: str) -> str:
        """Return the trace for the code and settings with this key, as a path in the cache.

        It is an existing trace whose files are all unchanged if there is one, and else a new one.
        """
        if key not in self._selected:
            self._selected[key] = f"traces/{key}/{self._trace_name(key)}"
        return self._selected[key]

    def _trace_name(self, key: str) -> str:
        traces = {
            trace.name: _load_trace(trace) for trace in sorted(self._store.root.glob(f"traces/{key}/*"))
        }
        for name, reads in traces.items():
            if all(map(self._is_unchanged, reads)):
                return name
        states = [str(self._state_of(Path(read.absolute))) for reads in traces.values() for read in reads]
        return digest(list(traces), sorted(states))

    def _is_unchanged(self, read: FileRead) -> bool:
        """Return whether a file is as recorded. In a moved or copied project, both of its paths count."""
        paths = [Path(read.absolute)]
        if not _is_library(read.absolute):
            paths.append(self._folder / read.relative)
        return {self._state_of(path) for path in paths} - {None} == {read.state} - {None}


class ReadRecorder:
    """Collects, inside a job, the files and folders that the process reads. `recording` makes one.

    `folder` is the params file's. Files that the strings in `settings` name count as read.
    """

    def __init__(self, store: Store, folder: Path, settings: Any) -> None:
        self._store = store
        self._folder = folder
        self._modules_at_start = set(sys.modules)
        self._modules_seen: set[str] = set()
        self._opened: set[str] = set()  # Since the last `save`.
        self._setting_strings = set(_strings_in(settings))  # Only the first `save` needs them.
        self._reads: dict[str, FileRead] = {}
        self.ignored: set[str] = set()  # The absolute paths that the job itself reads, or the code writes.

    def on_audit_event(self, event: str, arguments: tuple[Any, ...], caller: str) -> None:
        """Note the path in one of Python's audit events, which the module named `caller` has raised."""
        is_import_search = event != "open" and "importlib" in caller  # An import lists all of `sys.path`.
        if is_import_search or not isinstance(arguments[0], str | bytes | os.PathLike):
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT):
            self.ignored.add(path)
        else:
            self._opened.add(path)

    def save(self, trace: str | None) -> None:
        """Add all that has been read so far to a trace. Call it before storing what the code returned."""
        if trace is None:
            return
        _active_recorders.remove(self)  # What this method reads must not be recorded.
        try:
            planned_ns = self._store.plan_stamp.stat().st_ctime_ns
            for path in set(self._new_paths(planned_ns)) - self._reads.keys() - self.ignored:
                is_edited = Path(path).is_file() and Path(path).stat().st_ctime_ns > planned_ns
                state = _INVALID_STATE if is_edited else _state_of(Path(path), self._store)
                self._reads[path] = FileRead(path, os.path.relpath(path, self._folder), state)
            reads = sorted(read for path, read in self._reads.items() if path not in self.ignored)
            write_if_changed(self._store.root / trace / f"{digest(reads)}.json", json.dumps(reads))
        finally:
            _active_recorders.append(self)

    def _new_paths(self, planned_ns: int) -> Iterator[str]:
        """Yield the paths that have been opened, named in settings or imported since the last call."""
        unrecorded_folders = (*_SYSTEM_FOLDERS, os.path.join(self._store.root.resolve(), ""))  # noqa: PTH118
        opened, self._opened = self._opened, set()
        for path in map(_source_path, opened):
            is_unrecorded = f"{os.path.realpath(path)}{os.sep}".startswith(unrecorded_folders)
            if not (is_unrecorded or _is_library(path) or path.endswith(_COMPILED_SUFFIXES)):
                yield path
        yield from self._files_named_by(self._setting_strings, self._folder, planned_ns)
        self._setting_strings = set()
        for name in sys.modules.keys() - self._modules_seen:
            self._modules_seen.add(name)
            yield from self._files_of_module(name, planned_ns)

    def _files_of_module(self, name: str, planned_ns: int) -> Iterator[str]:
        """Yield a loaded module's file if it counts and, for a user's module, the files that it names."""
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        top_level = name.partition(".")[0]
        if not isinstance(file, str) or top_level == "__main__":
            return
        is_new = name not in self._modules_at_start
        if top_level == "fewface":
            if is_new and is_keyed(name) and "__init__" not in file:
                yield file
        elif _is_library(file):
            if is_new and name == top_level:
                yield file
        elif Path(file).is_file() and not os.path.realpath(file).startswith(_SYSTEM_FOLDERS):
            yield os.path.abspath(file)  # noqa: PTH100
            yield from self._files_named_by(_string_literals(Path(file)), Path(file).parent, planned_ns)

    def _files_named_by(self, strings: set[str], source_folder: Path, planned_ns: int) -> Iterator[str]:
        """Yield the existing files whose paths can be put together from some strings.

        A compiled library opens files without an audit event, so a file counts as read if it is only named.
        """
        parts = {os.path.expanduser(text) for text in strings if text.strip("./")}  # noqa: PTH111
        folders = {Path(), self._folder, source_folder}
        for _ in range(_MAX_PATH_PARTS):
            paths = {folder / part for folder in folders for part in parts}
            folders = set(filter(os.path.isdir, paths)) - folders
            for file in filter(os.path.isfile, paths):
                if file.suffix not in _TEXT_SUFFIXES and file.stat().st_ctime_ns <= planned_ns:
                    yield os.path.abspath(file)  # noqa: PTH100


def _source_path(path: str) -> str:
    """Map a file in ``__pycache__`` to its source, which an import need not open. Other paths stay."""
    with suppress(ValueError):
        return source_from_cache(path) if path.endswith(".pyc") else path
    return path


def _strings_in(value: Any) -> Iterator[str]:
    """Yield the strings among the values of nested dictionaries and lists."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)


def _string_literals(file: Path) -> set[str]:
    with suppress(SyntaxError, ValueError):  # The module may be a compiled one.
        nodes = ast.walk(ast.parse(file.read_bytes()))
        return {
            node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)
        }
    return set()


_active_recorders: list[ReadRecorder] = []


@cache
def _install_audit_hook() -> None:
    """Pass audit events to the latest recorder. This runs only once, since a hook cannot be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _active_recorders and event in _AUDIT_EVENTS:
            caller = sys._getframe(1).f_globals.get("__name__", "")
            _active_recorders[-1].on_audit_event(event, arguments, caller)

    sys.addaudithook(hook)


@contextmanager
def recording(
    store: Store, folder: Path, settings: Any = None, has_user_code: bool = True
) -> Iterator[ReadRecorder]:
    """Yield a recorder of all that is read in the block, in which a user's code is to be loaded and run.

    The audit hook slows the process down, so it is installed only if the job `has_user_code`.
    """
    if has_user_code:
        _install_audit_hook()
    recorder = ReadRecorder(store, folder, settings)
    _active_recorders.append(recorder)
    try:
        yield recorder
    finally:
        _active_recorders.remove(recorder)

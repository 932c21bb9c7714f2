"""What a user's code really read while it ran, as a compiler's dependency file records it.

A *trace* is a folder of such records, and its name is part of the key of every result that the code gives.
The planner keeps to a trace for as long as all its files are as recorded, and otherwise starts a new one.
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

from fewface.datasets.file_memo import remembered
from fewface.experiment.project import PACKAGE
from fewface.files.atomic import sha256_of, write_if_changed
from fewface.pipeline.cache.code_digest import is_keyed, source_digest
from fewface.pipeline.cache.store import Store, digest

_SYSTEM = tuple(
    os.path.join(os.path.realpath(folder), "")  # noqa: PTH118 (it ends in a separator)
    for folder in (sysconfig.get_path("stdlib"), PACKAGE, "/proc", "/sys", "/dev")
)
_COMPILED = (".pyc", ".nbi", ".nbc")
_TEXT = (".py", ".txt", ".log", ".csv", ".json", ".jsonl", ".md")  # which Python opens, and so reports
_EVENTS = ("open", "os.scandir", "os.listdir", "sqlite3.connect", "ctypes.dlopen")
_DEPTH = 3  # strings that may join into a path, as in HERE / "models" / "net.onnx"
_CHANGING = "changed during the run"


class Read(NamedTuple):
    """A file or folder by its absolute path, its path from the params file's folder, and its state."""

    absolute: str
    relative: str
    state: str | None  # None if it was looked for and missing


def _is_library(path: str) -> bool:
    return "-packages" + os.sep in path


def _state(path: Path, store: Store) -> str | None:
    with suppress(OSError):
        if path.is_dir():
            return digest(sorted(entry.name for entry in path.iterdir() if entry.name != "__pycache__"))
        if _is_library(str(path)):  # a package's first file stands for its installation
            return digest(path.stat().st_size, path.stat().st_mtime_ns)
        if path.is_file():
            return str(remembered(_content, [path], path, store.root / "sources")[0])
    return None


def _content(path: Path) -> str:
    return source_digest(path) if path.suffix == ".py" else sha256_of(path)


def reads_of(trace: Path) -> set[Read]:
    """All that the jobs of a trace have recorded. A damaged record gives a read that never holds."""
    reads = set()
    for record in trace.glob("*.json"):
        try:
            reads |= {Read(*read) for read in json.loads(record.read_bytes())}
        except (OSError, ValueError):
            reads.add(Read(str(record), str(record), _CHANGING))
    return reads


def content_of(traces: Iterable[Path]) -> str:
    """A digest of the user's own files in some traces, wherever they lie."""
    reads = (read for trace in traces for read in reads_of(trace) if not _is_library(read.absolute))
    return digest(sorted({read.state for read in reads if read.state}))


class Traces:
    """The planner's side."""

    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._folder = store, folder
        self._state = cache(lambda path: _state(path, store))
        self._current: dict[str, str] = {}

    def current(self, key: str) -> str:
        """The trace that holds today for the code and settings with this key."""
        if key not in self._current:
            known = {
                trace.name: reads_of(trace) for trace in sorted(self._store.root.glob(f"traces/{key}/*"))
            }
            valid = (name for name, reads in known.items() if all(map(self._holds, reads)))
            today = sorted(
                str(self._state(Path(read.absolute))) for reads in known.values() for read in reads
            )
            self._current[key] = f"traces/{key}/{next(valid, None) or digest(list(known), today)}"
        return self._current[key]

    def _holds(self, read: Read) -> bool:
        """In a project that was moved or copied, the code may reach a file by either path."""
        places = [Path(read.absolute)] + [self._folder / read.relative] * (not _is_library(read.absolute))
        return {self._state(place) for place in places} - {None} == {read.state} - {None}


class Recorder:
    """A job's side. It hears of all that the process opens and lists, from `recording` on."""

    def __init__(self, store: Store, folder: Path, settings: Any) -> None:
        self._store, self._folder = store, folder
        self._before = set(sys.modules)
        self._opened: set[str] = set()
        self._named: set[str] = set(_strings(settings))
        self._modules: set[str] = set()
        self._reads: dict[str, Read] = {}
        self.ignored: set[str] = set()  # absolute paths: what the job itself reads, and what the code writes

    def hear(self, event: str, arguments: tuple[Any, ...], caller: str) -> None:
        is_search = event != "open" and "importlib" in caller  # every import lists the folders on the path
        if is_search or not isinstance(arguments[0], str | bytes | os.PathLike):
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT):
            self.ignored.add(path)
        else:
            self._opened.add(path)

    def save(self, trace: str | None) -> None:
        """Add all that has been read so far to a trace. Call it before storing what the code gave."""
        if trace is None:
            return
        _listening.remove(self)
        try:
            planned = self._store.planned.stat().st_ctime_ns
            for path in set(self._paths(planned)) - self._reads.keys() - self.ignored:
                edited = Path(path).is_file() and Path(path).stat().st_ctime_ns > planned
                state = _CHANGING if edited else _state(Path(path), self._store)
                self._reads[path] = Read(path, os.path.relpath(path, self._folder), state)
            reads = sorted(read for path, read in self._reads.items() if path not in self.ignored)
            write_if_changed(self._store.root / trace / f"{digest(reads)}.json", json.dumps(reads))
        finally:
            _listening.append(self)

    def _paths(self, planned: int) -> Iterator[str]:
        own = (*_SYSTEM, os.path.join(self._store.root.resolve(), ""))  # noqa: PTH118
        opened, self._opened = self._opened, set()
        for path in map(_source_of, opened):
            is_ours = f"{os.path.realpath(path)}{os.sep}".startswith(own)
            if not (is_ours or _is_library(path) or path.endswith(_COMPILED)):
                yield path
        yield from self._files_named(self._named, self._folder, planned)
        self._named = set()
        for name in sys.modules.keys() - self._modules:
            self._modules.add(name)
            file, top = getattr(sys.modules[name], "__dict__", {}).get("__file__"), name.partition(".")[0]
            if not isinstance(file, str) or top == "__main__":
                continue
            if top == "fewface":
                yield from [file] * (name not in self._before and is_keyed(name) and "__init__" not in file)
            elif _is_library(file):
                yield from [file] * (name not in self._before and name == top)
            elif Path(file).is_file() and not os.path.realpath(file).startswith(_SYSTEM):
                yield os.path.abspath(file)  # noqa: PTH100
                yield from self._files_named(_literals(Path(file)), Path(file).parent, planned)

    def _files_named(self, strings: set[str], beside: Path, planned: int) -> Iterator[str]:
        """Compiled libraries open files unheard, so a file that source or settings name counts too."""
        texts = {os.path.expanduser(text) for text in strings if text.strip("./")}  # noqa: PTH111
        folders = {Path(), self._folder, beside}
        for _ in range(_DEPTH):
            places = {folder / text for folder in folders for text in texts}
            folders = set(filter(os.path.isdir, places)) - folders
            for file in filter(os.path.isfile, places):
                if file.suffix not in _TEXT and file.stat().st_ctime_ns <= planned:
                    yield os.path.abspath(file)  # noqa: PTH100


def _source_of(path: str) -> str:
    """Importing a file that is compiled already opens only its copy in __pycache__."""
    with suppress(ValueError):
        return source_from_cache(path) if path.endswith(".pyc") else path
    return path


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _literals(file: Path) -> set[str]:
    with suppress(SyntaxError, ValueError):  # not source
        nodes = ast.walk(ast.parse(file.read_bytes()))
        return {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
    return set()


_listening: list[Recorder] = []


@cache
def _install_hook() -> None:
    """Once, since a hook cannot be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _listening and event in _EVENTS:
            _listening[-1].hear(event, arguments, sys._getframe(1).f_globals.get("__name__", ""))

    sys.addaudithook(hook)


@contextmanager
def recording(store: Store, folder: Path, settings: Any = None, needed: object = True) -> Iterator[Recorder]:
    """Listen while a user's code is loaded and run. The hook costs time, so it is only set where `needed`."""
    if needed:
        _install_hook()
    _listening.append(recorder := Recorder(store, folder, settings))
    try:
        yield recorder
    finally:
        _listening.remove(recorder)

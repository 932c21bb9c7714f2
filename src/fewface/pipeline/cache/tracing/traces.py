"""Storing traces, and choosing the one that is still valid for each piece of a user's code.

A trace is the folder ``work/traces/<key>/<name>``. The key stands for the code's import paths and settings,
and the name is random, so two traces never share one. Jobs add records to it, each a list of dependencies.
"""

import json
import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from fewface.errors import InputError
from fewface.files.atomic import write_if_changed
from fewface.pipeline.cache.store import KEY_LENGTH, Store, digest
from fewface.pipeline.cache.tracing.dependencies import (
    PATH_KINDS,
    Dependency,
    StateReader,
    environment_digests,
)

EDITED_DURING_RUN = "edited during the run"  # Nothing has this state, so a trace with it is never reused.


class TraceSubject(NamedTuple):
    """What the planner tells a job about the code whose trace it records."""

    packages: list[str]  # The top-level modules that the params file names.
    named_paths: list[str]  # The absolute paths of the files and folders that the code's settings name.
    depends: list[str] | None  # The user's `depends`, as absolute paths and as ``$NAME``.

    @staticmethod
    def file_for(trace: Path) -> Path:
        return trace.with_name("subject.json")

    @classmethod
    def load(cls, trace: Path) -> "TraceSubject":
        return cls(*json.loads(cls.file_for(trace).read_bytes()))


def planned_state_reader(store: Store, folder: Path) -> StateReader:
    """Return a reader, for a job, that sees the environment variables as the planner saw them.

    Snakemake and clusters change a job's variables, and the next plan can only compare with its own.
    """
    return StateReader(store, folder, *json.loads(store.lock_file("context").read_bytes()))


def add_record(trace: Path, dependencies: Iterable[Dependency]) -> None:
    """Add a record to a trace. Jobs that run at the same time write different files, or the same content."""
    record = sorted(dependencies, key=lambda dependency: dependency[:2])
    write_if_changed(trace / f"{digest(record)}.json", json.dumps(record))


def load_trace(trace: Path) -> list[Dependency]:
    """Return the distinct dependencies of all records. A damaged record invalidates the trace."""
    dependencies = []
    for record in sorted(trace.glob("*.json")):
        try:
            dependencies += [Dependency(*fields) for fields in json.loads(record.read_bytes())]
        except (OSError, ValueError, TypeError):
            dependencies.append(Dependency("file", str(record), EDITED_DURING_RUN))
    return list({dependency[:4]: dependency for dependency in dependencies}.values())


def traced_files_digest(traces: Iterable[Path]) -> str:
    """Return a digest of the states of the user's files and variables in some traces, without their paths."""
    dependencies = (dependency for trace in traces for dependency in load_trace(trace))
    return digest(sorted({item.state for item in dependencies if item.state and item.kind != "module"}))


class TraceSelector:
    """Chooses traces for the planner. `notes` says why any code cannot use its earlier results.

    `folder` is the params file's, and `datasets` are the paths of its datasets.
    """

    def __init__(self, store: Store, folder: Path, datasets: Iterable[Path]) -> None:
        self._store = store
        self._folder = folder
        self._context = environment_digests(), sorted(map(os.path.abspath, datasets))
        self._reader = StateReader(store, folder, *self._context)
        self._read = cache(self._reader.read)
        self._selected: dict[str, str] = {}
        self.notes: dict[str, str] = {}  # By the code's import paths.

    def select(
        self, import_paths: list[str], packages: list[str], settings: Any, depends: Sequence[str] | None
    ) -> str:
        """Return the trace of some code at some settings, as a path in the cache.

        It is an existing trace whose dependencies are all unchanged if there is one, and else a new one.
        """
        key = digest(import_paths, settings, depends)
        if key not in self._selected:
            area = self._store.make_area("traces")
            self._store.make_area("locks")
            write_if_changed(self._store.lock_file("context"), json.dumps(self._context))
            subject = TraceSubject(packages, named_paths(settings, self._folder), self._resolved(depends))
            trace = self._valid_trace(area / key, " and ".join(import_paths))
            trace.mkdir(parents=True, exist_ok=True)
            write_if_changed(TraceSubject.file_for(trace), json.dumps(subject))
            self._selected[key] = f"traces/{key}/{trace.name}"
        return self._selected[key]

    def _valid_trace(self, folder: Path, code: str) -> Path:
        """Return the latest trace in `folder` that is still valid, or else one without records."""
        traces = sorted(filter(Path.is_dir, folder.glob("*")), key=lambda trace: -trace.stat().st_mtime_ns)
        unused = [trace for trace in traces if not any(trace.glob("*.json"))]
        changes = []
        for trace in traces:
            if trace not in unused:
                change = next(filter(None, map(self._change_of, load_trace(trace))), None)
                if change is None:
                    return trace
                changes.append(change)
        if changes:
            self.notes.setdefault(code, f"{code} runs again, because {changes[0]}")
        return unused[0] if unused else folder / secrets.token_hex(KEY_LENGTH // 2)

    def _change_of(self, old: Dependency) -> str | None:
        """Return the end of a sentence that says how a dependency has changed, or None if it has not."""
        if old.state == EDITED_DURING_RUN:
            return f"{old.name} changed during its last run."
        names = {old.name}
        if old.kind in PATH_KINDS:  # In a moved or copied project, the code may mean either path.
            here = os.path.normpath(self._folder / old.name)
            names = {here, old.absolute or here}
            if old.absolute and old.entries:
                self._reader.skip_alike(old.absolute, here)
        current = [self._read(old.kind, name) for name in sorted(names)]
        if {new.state for new in current} - {None} == {old.state} - {None}:
            return None
        return _describe_change(old, next(new for new in current if new.state != old.state))

    def _resolved(self, depends: Sequence[str] | None) -> list[str] | None:
        """Return `depends` with absolute paths. Raise `InputError` for a path that does not exist."""
        if depends is None:
            return None
        resolved = []
        for entry in depends:
            if entry.startswith("$") and entry[1:].isidentifier():
                resolved.append(entry)
                continue
            resolved.append(_absolute(os.path.expandvars(entry).replace("\\", "/"), self._folder))
            if not Path(resolved[-1]).exists():
                raise InputError(
                    f"`depends` names {resolved[-1]}, which does not exist. "
                    "It takes files, folders, and environment variables as $NAME."
                )
        return resolved


def _describe_change(old: Dependency, new: Dependency) -> str:
    name, before, after = old.name, old.state, new.state
    advice = ""
    if old.entries or (old.absolute and new.entries):
        every_entry = old.entries.keys() | new.entries.keys()
        entry = min(entry for entry in every_entry if old.entries.get(entry) != new.entries.get(entry))
        name, before, after = (
            os.path.normpath(Path(name, entry)),
            old.entries.get(entry),
            new.entries.get(entry),
        )
        if old.kind != "listing":
            advice = " If it does not read that, list what it does read under `depends`."
    if old.kind in ("variable", "environment"):
        return f"the environment variable {name} has changed.{advice}"
    if before is None:
        return f"{name} is new.{advice}"
    if after is None:
        return f"{name} is gone.{advice}"
    return f"{name} has changed.{advice}"


def named_paths(settings: Any, folder: Path) -> list[str]:
    """Return the existing files and folders that any string in `settings` names, starting from `folder`."""
    paths = (_absolute(text, folder) for text in _strings_in(settings) if text.strip("./~"))
    return sorted(filter(os.path.exists, paths))


def _absolute(path: str, folder: Path) -> str:
    return os.path.normpath(folder / os.path.expanduser(path))  # noqa: PTH111 (it must not raise)


def _strings_in(value: Any) -> Iterator[str]:
    """Yield the strings among the values of nested dictionaries and lists."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)

"""The content-addressed cache, ``work/<step>/<key>``."""

import hashlib
import json
import os
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewface.errors import InputError
from fewface.files.atomic import write_if_changed
from fewface.files.gitignore import keep_from_git

MANIFEST = "done.json"
PARTIAL = "partial"  # a file that marks an output as good for this run only
KEY_PATTERN = "[0-9a-f]{20}"


def digest(*parts: Any) -> str:
    """A key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Store:
    """Job outputs are named ``<step>/<key>``, and hold files and, written last, their manifest."""

    root: Path

    def area(self, name: str) -> Path:
        """A folder that Git ignores. It may be the user's too, so all that we put in it starts with a key."""
        key = "[0-9a-f]" * 20
        return keep_from_git(self.root / name, f"{key}*", f".{key}*")

    def note(self, *subject: Any) -> Path:
        """A file in which to remember something that is slow to find out."""
        return self.root / "checks" / digest(*subject)

    def lock(self, name: str) -> Path:
        return self.root / "locks" / f"{digest(name)}.{name}"

    @property
    def sources(self) -> Path:
        """Where datasets keep their downloads, and what they remember of files."""
        for name in ("memo", "downloads"):
            keep_from_git(self.root / "sources" / name)
        return self.root / "sources"

    def manifest(self, output: str) -> Path:
        return self.root / output / MANIFEST

    def files(self, output: str) -> dict[str, int]:
        """The size of each file of a finished output."""
        return dict(json.loads(self.manifest(output).read_text()))

    def is_whole(self, output: str) -> bool:
        try:
            sizes = self.files(output)
            intact = all((self.root / output / name).stat().st_size == size for name, size in sizes.items())
            return intact and PARTIAL not in sizes
        except (OSError, ValueError):
            return False

    @contextmanager
    def writing(self, output: str) -> Iterator[Path]:
        """Give an empty folder, whose files become the output if the block succeeds."""
        with tempfile.TemporaryDirectory(prefix=f"{digest(output)}.", dir=self.area("tmp")) as name:
            yield (scratch := Path(name))
            self.require_planned_code()
            sizes = {}
            for file in sorted(path for path in scratch.rglob("*") if path.is_file()):
                relative = file.relative_to(scratch).as_posix()
                sizes[relative] = file.stat().st_size
                (self.root / output / relative).parent.mkdir(parents=True, exist_ok=True)
                file.replace(self.root / output / relative)
        write_if_changed(self.manifest(output), json.dumps(sizes))

    def result(self, key: str) -> Path:
        """The per-probe results of one grid point, which any number of sweeps may share."""
        return self.root / "results" / f"{key}.npz"

    def has_result(self, key: str) -> bool:
        return zipfile.is_zipfile(self.result(key))

    def failure(self, key: str) -> Path:
        """Why the job or result with this key could not be computed."""
        return self.root / "logs" / f"{key}.txt"

    def log(self, output: str) -> Path:
        step, key = output.split("/")
        return self.root / "logs" / f"{key}.{step}.log"

    def spec(self, key: str) -> Path:
        return self.root / "jobs" / f"{key}.json"

    @property
    def planned(self) -> Path:
        """A file as old as the current run's plan."""
        return self.lock("planned")

    def require_planned_code(self) -> None:
        """Refuse to store what was computed by source that has been edited since its key was made."""
        planned = self.planned.stat().st_ctime_ns
        for module in list(sys.modules.values()):
            file = getattr(module, "__dict__", {}).get("__file__") or ""
            with suppress(OSError):
                if file.endswith(".py") and "-packages" not in file and os.stat(file).st_ctime_ns > planned:  # noqa: PTH116 (there are hundreds, and a Path is slow to make)
                    raise InputError(f"{file} changed during the run. Run again.")

    def params_note(self, path: Path) -> Path:
        return self.root / "params" / digest(str(path))

    def remember_params(self, path: Path, report: str) -> None:
        """Note that a params file uses this cache, and the report that it last asked for."""
        self.area("params")
        write_if_changed(self.params_note(path), json.dumps([str(path), report]))

    def remembered_params(self) -> Iterator[tuple[Path, str]]:
        for note in sorted((self.root / "params").glob("[0-9a-f]*")):
            with suppress(ValueError):
                path, report = json.loads(note.read_bytes())
                yield Path(path), report

"""The layout of ``work/``, the cache in which every output is named by a hash of what it depends on."""

import hashlib
import json
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewface.files.atomic import write_if_changed
from fewface.files.gitignore import make_ignored_folder

MANIFEST = "done.json"  # The file that a job writes last. It holds the size of each of its other files.
PARTIAL = "partial"  # An output with a file of this name serves the current run, and the next one redoes it.
KEY_LENGTH = 20  # In hexadecimal digits.
JOB_KEY_LENGTH = 12  # A job's key ends the path of its output, which users read.
JOB_KEY_PATTERN = f"[0-9a-f]{{{JOB_KEY_LENGTH}}}"
_MAX_NAME_LENGTH = 48  # Of a name in a path. File systems allow 255 bytes, and a character takes up to four.


def digest(*parts: Any) -> str:
    """Return a key for any values that JSON can hold. Other values count by their `str`."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:KEY_LENGTH]


def key_of(output: str) -> str:
    """Return the key that ends an output's name.

    >>> key_of("distances/orl/one-photo/hog-3fa9c1d27b40")
    '3fa9c1d27b40'
    """
    return output[-JOB_KEY_LENGTH:]


def path_name(name: str) -> str:
    """Return a name from the params file as it stands in a path.

    >>> path_name("../Zoë's {photos}")
    'Zoë_s_photos'
    """
    return re.sub(r"[^\w.-]+", "_", name).strip("._-")[:_MAX_NAME_LENGTH] or "_"


@dataclass(frozen=True)
class Store:
    """The paths of the cache. A job's output is a folder ``<step>/<names>-<key>`` with a manifest."""

    root: Path

    def make_area(self, name: str) -> Path:
        """Make a top-level folder of the cache, keep its entries from Git, and return it.

        The user may have files in a folder of the same name, so the names of fewface's entries start or end
        with a key.
        """
        key_glob = "[0-9a-f]" * JOB_KEY_LENGTH
        patterns = f"{key_glob}*", f".{key_glob}*", f"**/*-{key_glob}", f"**/*-{key_glob}.log"
        return make_ignored_folder(self.root / name, *patterns)

    def check_file(self, *subject: Any) -> Path:
        """Return the file that caches the outcome of a slow check, which `subject` identifies."""
        return self.root / "checks" / digest(*subject)

    @property
    def code_analyses(self) -> Path:
        """Return the file in which a `CodeIndex` caches its analysis of each source file."""
        return self.check_file("code")

    def lock_file(self, name: str) -> Path:
        return self.root / "locks" / f"{digest(name)}.{name}"

    @property
    def plan_stamp(self) -> Path:
        """Return an empty file whose time is when the current run began to plan."""
        return self.lock_file("planned")

    @property
    def sources(self) -> Path:
        """Return the folder into whose ``downloads/`` the built-in datasets are downloaded."""
        make_ignored_folder(self.root / "sources" / "downloads")
        return self.root / "sources"

    def memos(self, code_digest: str) -> Path:
        """Return the folder for what the code with this digest has computed from files, such as hashes."""
        return self.root / "memos" / code_digest

    def manifest(self, output: str) -> Path:
        return self.root / output / MANIFEST

    def file_sizes(self, output: str) -> dict[str, int]:
        """Return the size in bytes of each file of a finished output, according to its manifest."""
        return dict(json.loads(self.manifest(output).read_text()))

    def is_complete(self, output: str) -> bool:
        """Return whether an output is finished, is not partial, and has all its files at their full size."""
        try:
            sizes = self.file_sizes(output)
            intact = all((self.root / output / name).stat().st_size == size for name, size in sizes.items())
            return intact and PARTIAL not in sizes
        except (OSError, ValueError):
            return False

    @contextmanager
    def writing(self, output: str) -> Iterator[Path]:
        """Yield an empty folder, whose files become the output if the block succeeds."""
        with tempfile.TemporaryDirectory(prefix=f"{digest(output)}.", dir=self.make_area("tmp")) as name:
            scratch = Path(name)
            yield scratch
            sizes = {}
            for file in sorted(path for path in scratch.rglob("*") if path.is_file()):
                relative = file.relative_to(scratch).as_posix()
                sizes[relative] = file.stat().st_size
                (self.root / output / relative).parent.mkdir(parents=True, exist_ok=True)
                file.replace(self.root / output / relative)
        write_if_changed(self.manifest(output), json.dumps(sizes))

    def result_file(self, key: str) -> Path:
        """Return the file of one grid point's per-probe results, which any number of sweeps may share."""
        return self.root / "results" / f"{key}.npz"

    def has_result(self, key: str) -> bool:
        """Return whether a result's file exists and is not truncated."""
        return zipfile.is_zipfile(self.result_file(key))

    def failure_file(self, key: str) -> Path:
        """Return the file that says why the job or result with this key could not be computed."""
        return self.root / "logs" / f"{key}.txt"

    def log_file(self, output: str) -> Path:
        return self.root / "logs" / f"{output}.log"

    def rule_log_file(self, name: str) -> Path:
        """Return the log of a rule that has no key of its own."""
        return self.root / "logs" / f"{name}-{'0' * JOB_KEY_LENGTH}.log"

    def job_file(self, output: str) -> Path:
        """Return the file in which the job with this output is saved."""
        return self.root / "jobs" / f"{digest(output)}.json"

    def last_run_file(self, params: Path) -> Path:
        return self.root / "params" / digest(str(params))

    def record_run(self, params: Path, report: str) -> None:
        """Record that a params file uses this cache, and the output of its report job, for `clean`."""
        self.make_area("params")
        write_if_changed(self.last_run_file(params), json.dumps([str(params), report]))

    def last_runs(self) -> Iterator[tuple[Path, str]]:
        """Yield each params file that has been run here, with the report output of its last run."""
        for file in sorted((self.root / "params").glob("[0-9a-f]*")):
            with suppress(ValueError):
                params, report = json.loads(file.read_bytes())
                yield Path(params), report

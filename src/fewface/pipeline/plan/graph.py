"""The graph of jobs that the planner builds, and the computation of each job's key."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fewface.files.atomic import write_if_changed
from fewface.loading import is_builtin, split_import_path
from fewface.pipeline.cache.code_digest import CodeIndex
from fewface.pipeline.cache.store import JOB_KEY_LENGTH, JOB_KEY_PATTERN, Store, digest, path_name
from fewface.pipeline.cache.tracing.traces import TraceSelector
from fewface.pipeline.job import Job
from fewface.pipeline.specs import SPECS, Output, Spec
from fewface.settings import Resources

# Unless the params file states a job's memory, it is estimated as a base for Python and the libraries, plus
# room for some copies of the job's largest array.
_BASE_MEMORY_MB = 1000
_ARRAY_COPIES = 3
_OUTPUT_IN_JSON = re.compile(rf'"(?:{"|".join(SPECS)})/[^"]+-({JOB_KEY_PATTERN})"')


def digest_without_names(*parts: Any) -> str:
    """Return a digest in which outputs count only by their keys, so that renaming changes no result's key."""
    return digest(_OUTPUT_IN_JSON.sub(r'"\1"', json.dumps(parts, sort_keys=True, default=str)))


class CodeVersion(NamedTuple):
    """The digest of some code and, if it is not fewface's, the trace of the files that it reads."""

    digest: str
    trace: str | None


class JobGraph:
    """A growing set of jobs. Adding the same work twice gives the same job.

    `jobs` holds them by output, each after those that it needs. `names` has each output with the values of
    its wildcards, and again for any other names under which the same work was added. `folder` is the params
    file's, and `datasets` are the paths of its datasets.
    """

    def __init__(self, store: Store, folder: Path, datasets: Iterable[Path]) -> None:
        self.store = store
        self.folder = folder
        store.make_area("checks")
        store.make_area("memos")
        self.index = CodeIndex(store.code_analyses)
        self.jobs: dict[Output, Job[Spec]] = {}
        self.names: dict[tuple[Output, tuple[str, ...]], None] = {}  # It serves as an ordered set.
        self.traces = TraceSelector(store, folder, datasets)
        self._outputs_by_key: dict[str, Output] = {}

    def step_digest(self, step: str) -> str:
        """Return the code digest of a module in `steps`."""
        return self.index.digest(f"fewface.pipeline.steps.{step}")

    def code_version(
        self,
        import_paths: Iterable[str],
        settings: Any = None,
        *,
        depends: Sequence[str] | None = None,
        fewface_modules: Iterable[str] = (),
    ) -> CodeVersion:
        """Return the version of the code behind a params file's import paths and some of fewface's modules.

        Outside code has a trace for each value of `settings`, since they may decide which files it reads.
        """
        located = {path: split_import_path(path, self.folder) for path in import_paths}
        digests = [self.index.digest(name, folders=folders) for name, folders in located.values()]
        code_digest = digest(digests, self.index.digest(*fewface_modules))
        if all(map(is_builtin, located)):
            return CodeVersion(code_digest, None)
        outside = [path for path in located if not is_builtin(path)]
        packages = sorted({located[path][0].partition(".")[0] for path in outside})
        return CodeVersion(code_digest, self.traces.select(outside, packages, settings, depends))

    def cached_check(self, subject: Any, check: Callable[[], Any]) -> Any:
        """Return the value of a slow check, which is not run again once it has passed for this `subject`."""
        file = self.store.check_file(subject)
        with suppress(OSError, ValueError):
            return json.loads(file.read_text())
        value = check()
        write_if_changed(file, json.dumps(value))
        return value

    def add(
        self,
        spec: Spec,
        names: Sequence[str],
        label: str,
        extra_key: Any = None,
        *,
        n_bytes: int = 0,
        resources: Resources | None = None,
        exclusive: bool = False,
    ) -> Output:
        """Add a job, and return its output.

        `names` has a value for each of the spec's `wildcards`. The job's key covers the spec, the step's code
        and `extra_key`, which stands for any other code or files that it uses. `n_bytes` is the rough size of
        its largest array. `resources` are from the params file.
        """
        keyed_fields = spec.model_dump(exclude=set(spec.unkeyed))
        resources = resources or Resources()
        step = spec.step()
        key = digest_without_names(step, keyed_fields, self.step_digest(step), extra_key)[:JOB_KEY_LENGTH]
        output = self._outputs_by_key.setdefault(key, f"{step}/{'/'.join(map(path_name, names))}-{key}")
        self.names[output, tuple(names)] = None
        job = Job(
            output=output,
            label=label,
            spec=spec,
            store=self.store,
            mem_mb=resources.mem_mb or _BASE_MEMORY_MB + _ARRAY_COPIES * n_bytes // 2**20,
            threads=None if spec.any_threads else resources.threads,
            gpu=resources.gpu,
            runtime=resources.runtime,
            can_fork=not (resources.gpu or any(spec.traces())),
        )
        job = self.jobs.setdefault(job.output, job)
        job.exclusive |= exclusive
        return job.output

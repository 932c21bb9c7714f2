"""A growing set of keyed jobs."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fewface.files.atomic import write_if_changed
from fewface.loading import is_builtin, locate
from fewface.pipeline.cache.code_digest import CodeIndex
from fewface.pipeline.cache.store import Store, digest
from fewface.pipeline.cache.tracing import Traces
from fewface.pipeline.job import Job
from fewface.pipeline.specs import Output, Spec
from fewface.settings import Resources

BASE_MEMORY_MB = 1000


class Code(NamedTuple):
    """A digest of some code's source and, if it is not fewface's own, the trace of what else it reads."""

    digest: str
    trace: str | None


class Graph:
    """Jobs by output, each after those that it needs. Asking twice for the same work gives the same job."""

    def __init__(self, store: Store, folder: Path) -> None:
        self.store, self.folder = store, folder
        store.area("checks")
        self.index = CodeIndex(store.note("code"))
        self.traces = Traces(store, folder)
        self.jobs: dict[Output, Job[Spec]] = {}

    def step_code(self, step: str) -> str:
        return self.index.digest(f"fewface.pipeline.steps.{step}")

    def code(self, paths: Iterable[str], settings: Any = None, *, own: Iterable[str] = ()) -> Code:
        """That of import paths from a params file, run with `settings`, and of our `own` modules."""
        located = {path: locate(path, self.folder) for path in paths}
        named = [self.index.digest(name, folders=folders) for name, folders in located.values()]
        source = digest(named, self.index.digest(*own))
        foreign = not all(map(is_builtin, located))
        return Code(source, self.traces.current(digest(source, list(located), settings)) if foreign else None)

    def once(self, subject: Any, check: Callable[[], Any]) -> Any:
        """What a check gives. One that imports an estimator is slow, so a passed one is remembered."""
        with suppress(OSError, ValueError):
            return json.loads(self.store.note(subject).read_text())
        write_if_changed(self.store.note(subject), json.dumps(found := check()))
        return found

    def add(
        self,
        spec: Spec,
        label: str,
        code: Any = None,
        *,
        n_bytes: int = 0,
        asked: Resources | None = None,
        alone: bool = False,
    ) -> Output:
        """Add a job that runs `code` besides its step's, and whose largest array has about `n_bytes`."""
        key = digest(
            spec.step(), spec.model_dump(exclude=set(spec.unkeyed)), self.step_code(spec.step()), code
        )
        asked = asked or Resources()
        mem_mb = asked.mem_mb or BASE_MEMORY_MB + 3 * n_bytes // 2**20
        threads = None if spec.any_threads else asked.threads
        job = Job(key, label, spec, self.store, mem_mb, threads, asked.gpu, asked.runtime)
        job.is_plain = not (asked.gpu or any(spec.traces()))
        job = self.jobs.setdefault(job.output, job)
        job.alone |= alone
        return job.output

"""A growing set of keyed jobs."""

from typing import Any

from fewface.pipeline.code import CodeIndex
from fewface.pipeline.job import Job
from fewface.pipeline.store import Store, digest

BASE_MEMORY_MB = 1000


class Graph:
    """Jobs by output. Asking twice for the same work gives the same job."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.code = CodeIndex(store.area("checks") / "code.json")
        self.jobs: dict[str, Job] = {}

    def step_code(self, step: str) -> str:
        return self.code.digest(f"fewface.pipeline.steps.{step}")

    def add(
        self,
        step: str,
        label: str,
        settings: dict[str, Any],
        inputs: dict[str, str],
        context: dict[str, Any] | None = None,
        n_bytes: int = 0,
    ) -> str:
        """Add a job whose largest array has about `n_bytes`, and give the name of its output."""
        key = digest(step, settings, inputs, self.step_code(step))
        mem_mb = BASE_MEMORY_MB + 3 * n_bytes // 2**20
        job = Job(step, key, label, settings, inputs, self.store, context or {}, mem_mb)
        return self.jobs.setdefault(job.output, job).output

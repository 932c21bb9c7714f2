"""One job of the workflow, as the planner hands it to a worker."""

import json
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Generic, TypeVar

from fewface.files.atomic import write_if_changed
from fewface.pipeline.cache.code_digest import require_unedited_code
from fewface.pipeline.cache.store import Store, key_of
from fewface.pipeline.specs import SPECS, DeploySpec, Output, Spec

S = TypeVar("S", bound=Spec, covariant=True)


@dataclass
class Job(Generic[S]):
    """A spec with the name of its output, and the resources that computing it needs."""

    output: Output
    label: str  # How progress lines and errors describe the job.
    spec: S
    store: Store
    mem_mb: int
    threads: int | None = 1  # For its arithmetic. None means as many as Snakemake grants.
    gpu: int = 0
    runtime: int | None = None  # In minutes. None means the rule's default.
    exclusive: bool = False  # Whether it is timed, so that no other job may run beside it.
    can_fork: bool = False  # Whether the fork server may run it: it uses only fewface's code, and no GPU.
    status: str = ""  # What it is doing at the moment, which a long job prints.

    @property
    def step(self) -> str:
        return self.spec.step()

    @property
    def key(self) -> str:
        return key_of(self.output)

    def result_keys(self) -> list[str]:
        """Return the keys of the results that the job computes or reports. A deploy job's is its own key."""
        return [self.key] if isinstance(self.spec, DeploySpec) else list(self.spec.result_keys())

    def path(self, name: str) -> Path:
        """Return the path of another job's output folder, or of any other name in the cache."""
        return self.store.root / name

    def import_step(self) -> ModuleType:
        return import_module(f"fewface.pipeline.steps.{self.step}")

    def run(self) -> None:
        """Compute the job's output in this process, and store it unless source was edited meanwhile."""
        with self.store.writing(self.output) as out:
            self.import_step().run(self, out)
            require_unedited_code(self.store)

    def save(self) -> None:
        """Write the job to ``work/jobs/``, from where a worker can load it without a plan."""
        fields = vars(self) | {"step": self.step, "spec": self.spec.model_dump(), "store": None}
        write_if_changed(self.store.job_file(self.output), json.dumps(fields, default=str))

    @staticmethod
    def load(store: Store, output: Output) -> "Job[Spec]":
        """Read the job that was saved for an output."""
        fields = json.loads(store.job_file(output).read_text())
        spec = SPECS[fields.pop("step")].model_validate(fields["spec"])
        return Job(**fields | {"spec": spec, "store": store})

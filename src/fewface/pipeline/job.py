"""One job of the workflow, as the planner hands it to a worker."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from fewface.files.atomic import write_if_changed
from fewface.pipeline.cache.store import Store
from fewface.pipeline.specs import SPECS, Output, Spec

S = TypeVar("S", bound=Spec, covariant=True)


@dataclass
class Job(Generic[S]):
    """Its arithmetic runs on `threads`, or on as many as it is granted if that is None."""

    key: str
    label: str
    spec: S
    store: Store
    mem_mb: int
    threads: int | None = 1
    gpu: int = 0
    runtime: int | None = None
    alone: bool = False  # it is timed, so no other job may run beside it
    is_plain: bool = False  # it runs only fewface's code, and on no GPU, so it may start in a fork
    status: str = ""  # what it is doing, which a long job shows

    @property
    def step(self) -> str:
        return self.spec.step()

    @property
    def output(self) -> Output:
        return f"{self.step}/{self.key}"

    def path(self, name: str) -> Path:
        """The folder of an upstream job, or another place in the cache."""
        return self.store.root / name

    def save(self) -> None:
        fields = vars(self) | {"step": self.step, "spec": self.spec.model_dump(), "store": None}
        write_if_changed(self.store.spec(self.key), json.dumps(fields, default=str))

    @staticmethod
    def load(store: Store, key: str) -> "Job[Spec]":
        fields = json.loads(store.spec(key).read_text())
        spec = SPECS[fields.pop("step")].model_validate(fields["spec"])
        return Job(**fields | {"spec": spec, "store": store})

"""One job of the workflow, as the planner hands it to a worker."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fewface.files import write_if_changed
from fewface.pipeline.store import Store


@dataclass(frozen=True)
class Job:
    """`settings`, `inputs` and the step's code make the key. `context` only says where things lie today."""

    step: str
    key: str
    label: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    store: Store
    context: dict[str, Any] = field(default_factory=dict)
    mem_mb: int = 1000

    @property
    def output(self) -> str:
        return f"{self.step}/{self.key}"

    def input(self, name: str) -> Path:
        """The folder of an upstream job."""
        return self.store.root / self.inputs[name]

    def save(self) -> None:
        fields = {name: value for name, value in vars(self).items() if name != "store"}
        write_if_changed(self.store.spec(self.key), json.dumps(fields))

    @classmethod
    def load(cls, spec: Path) -> "Job":
        return cls(store=Store(spec.parents[1]), **json.loads(spec.read_text()))

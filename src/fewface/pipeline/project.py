"""The folders of a user's project."""

import os
from dataclasses import dataclass
from pathlib import Path

from fewface.pipeline.cache.store import Store


@dataclass(frozen=True)
class Project:
    """The current folder. `home` holds the cache and the MLflow database.

    The two differ in a temporary or queued DVC experiment, which shares them with its parent repository.
    """

    home: Path

    @classmethod
    def here(cls) -> "Project":
        parent = os.environ.get("DVC_ROOT")
        if parent and Path.cwd().is_relative_to(Path(parent).resolve() / ".dvc" / "tmp"):
            return cls(Path(parent).resolve())
        return cls(Path())

    @property
    def is_experiment(self) -> bool:
        return self.home != Path()

    @property
    def store(self) -> Store:
        return Store(self.home / "work")

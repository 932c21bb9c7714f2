"""The folders of a user's project."""

import os
from dataclasses import dataclass
from pathlib import Path

from fewface.pipeline.cache.code_digest import CodeIndex
from fewface.pipeline.cache.store import Store


@dataclass(frozen=True)
class Project:
    """The project in the current folder.

    `home` holds the cache and the MLflow database. It is the current folder, except in a temporary or queued
    DVC experiment, which shares both with its parent repository.
    """

    home: Path

    @classmethod
    def here(cls) -> "Project":
        """Return the project of the current folder."""
        parent = os.environ.get("DVC_ROOT")
        if parent and Path.cwd().is_relative_to(Path(parent).resolve() / ".dvc" / "tmp"):
            return cls(Path(parent).resolve())
        return cls(Path())

    @property
    def is_dvc_experiment(self) -> bool:
        """Return whether this is DVC's copy of a project, made for a temporary or queued experiment."""
        return self.home != Path()

    @property
    def store(self) -> Store:
        return Store(self.home / "work")

    def listing_memos(self, index: CodeIndex | None = None) -> Path:
        """Return the folder in which `list_dataset` is to cache what it reads from a dataset's files.

        The folder is named after the code digest of `fewface.datasets`, so other code never reads its memos.
        Passing the caller's `index` saves analysing source files twice.
        """
        index = index or CodeIndex(self.store.code_analyses)
        self.store.make_area("memos")
        return self.store.memos(index.package_digest("datasets", include_unkeyed=True))

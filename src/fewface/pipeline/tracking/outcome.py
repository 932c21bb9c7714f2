"""What the report job leaves for rule `all`, besides the report's files."""

import json
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from fewface.pipeline.message import Message

_NAME = "outcome.json"


class DataInput(Message):
    """A dataset as a run's input. `about` names no person and no path."""

    name: str
    digest: str
    about: dict[str, str | int]


class Run(Message):
    """A run of a tracking server. Its `artifacts` are paths in the report."""

    level: Literal["execution", "method", "grid point"]
    key: str
    name: str
    description: str
    seconds: float
    params: dict[str, str] = Field(default_factory=dict)
    metrics: dict[str, float] = Field(default_factory=dict)
    tags: dict[str, str] = Field(default_factory=dict)
    data: list[DataInput] = Field(default_factory=list)
    artifacts: list[str] = Field(default_factory=list)
    children: list["Run"] = Field(default_factory=list)

    def by_level(self) -> list["Run"]:
        """This run, then its children, then theirs."""
        runs = [self]
        for run in runs:
            runs += run.children
        return runs


class Outcome(Message):
    summary: str
    tables: list[str]  # the files of results that hold any
    failures: list[str]
    execution: Run

    def save(self, folder: Path) -> None:
        (folder / _NAME).write_text(json.dumps(self.model_dump()))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate(json.loads((folder / _NAME).read_text()))

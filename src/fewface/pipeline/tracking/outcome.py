"""What a report job leaves for rule `all` besides the report: a summary, and the runs to log to MLflow."""

import json
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from fewface.pipeline.message import Message

_OUTCOME_FILE = "outcome.json"


class TrackedDataset(Message):
    """A dataset as the input of an MLflow run."""

    name: str
    digest: str
    profile: dict[str, str | int]  # Its size and origin, without any person's name or any path.


class TrackedRun(Message):
    """An MLflow run with its child runs, described without importing MLflow."""

    level: Literal["execution", "method", "grid point"]
    key: str  # It identifies the run among all executions, so that nothing is logged twice.
    name: str
    description: str  # In Markdown.
    seconds: float  # The duration that MLflow shows.
    params: dict[str, str] = Field(default_factory=dict)
    metrics: dict[str, float] = Field(default_factory=dict)
    tags: dict[str, str] = Field(default_factory=dict)
    datasets: list[TrackedDataset] = Field(default_factory=list)
    artifacts: list[str] = Field(default_factory=list)  # Paths within the report.
    selected: bool | None = None  # Whether a grid point is its method's selected setting.
    children: list["TrackedRun"] = Field(default_factory=list)

    def breadth_first(self) -> list["TrackedRun"]:
        """Return this run, then its children, and then theirs."""
        runs = [self]
        for run in runs:  # The list grows during the loop.
            runs += run.children
        return runs


class ReportOutcome(Message):
    """What rule `all` prints and logs about a report."""

    summary: str  # The text for the terminal.
    tables: list[str]  # Those of results.csv and verification.csv for which the study has cases.
    failures: list[str]  # A line for each group of missing results.
    execution: TrackedRun  # The root of the tree of runs.

    def save(self, folder: Path) -> None:
        (folder / _OUTCOME_FILE).write_text(json.dumps(self.model_dump()))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate(json.loads((folder / _OUTCOME_FILE).read_text()))

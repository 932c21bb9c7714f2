"""What the report job leaves for rule `all`, besides the report's files."""

import json
from pathlib import Path
from typing import NamedTuple

_NAME = "outcome.json"


class Run(NamedTuple):
    """A grid point, as a tracking server gets it."""

    key: str
    name: str
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]


class Outcome(NamedTuple):
    summary: str
    failures: list[str]
    runs: list[Run]

    def save(self, folder: Path) -> None:
        (folder / _NAME).write_text(json.dumps(self))

    @classmethod
    def load(cls, folder: Path) -> "Outcome":
        summary, failures, runs = json.loads((folder / _NAME).read_text())
        return cls(summary, failures, [Run(*run) for run in runs])

"""One line a job, in place of Snakemake's dozen."""

import logging
from collections.abc import Callable
from typing import Any

from fewface.pipeline.job import Job

QUIET_EVENTS = {"job_started", "job_finished", "progress", "resources_info", "job_error"}
QUIET_MESSAGES = (
    "Assuming ",
    "Building DAG",
    "Using shell",
    "Provided ",
    "Select jobs",
    "Complete log",
    "Elapsed time",
    "Shutting down",
    "Reasons:",
    "    (check individual",
    "Submitted job",
    "Job ",
)


class Progress(logging.Filter):
    """A filter for Snakemake's logger. A job that fails says why by itself."""

    def __init__(self, job: Callable[[str], Job]) -> None:
        super().__init__()
        self._job, self._started, self._total = job, 0, 0

    def filter(self, record: Any) -> bool:
        event, message = getattr(record, "event", None), str(record.msg)
        if event == "run_info" and hasattr(record, "stats"):
            self._total = record.stats["total"]
            return _say(record, f"{self._total:,} job{'s' * (self._total != 1)} to run.")
        if event == "job_info":
            self._started += 1
            key = dict(record.wildcards).get("key")
            label = self._job(key).label if key else ""
            width = len(str(self._total))
            return _say(
                record, f"[{self._started:>{width}}/{self._total}] {record.rule_name:<10}{label}".rstrip()
            )
        if record.levelno >= logging.WARNING:
            return event != "job_error" and "CalledProcessError" not in message
        return event not in QUIET_EVENTS and not message.startswith(QUIET_MESSAGES)


def _say(record: Any, text: str) -> bool:
    record.event, record.msg, record.args = None, text, ()
    return True

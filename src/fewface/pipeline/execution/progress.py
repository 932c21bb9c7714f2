"""One line a job, in place of Snakemake's dozen."""

import logging
from collections.abc import Callable
from typing import Any

ROUTINE_EVENTS = {"job_started", "job_finished", "progress", "resources_info"}


class Progress(logging.Filter):
    """A filter for Snakemake's logger. It drops only the scheduler's routine notes, and never a warning."""

    def __init__(self, label: Callable[[str, str], str]) -> None:
        """`label` describes a job, given its rule and its key."""
        super().__init__()
        self._label, self._started, self._total = label, 0, 0

    def filter(self, record: Any) -> bool:
        event = getattr(record, "event", None)
        if event == "run_info" and hasattr(record, "stats"):
            self._total = record.stats["total"]
            return _say(record, f"{self._total:,} job{'s' * (self._total != 1)} to run.")
        if event == "job_info":
            self._started += 1
            label = self._label(record.rule_name, dict(record.wildcards).get("key", ""))
            width = len(str(self._total))
            return _say(
                record, f"[{self._started:>{width}}/{self._total}] {record.rule_name:<10}{label}".rstrip()
            )
        is_routine = event in ROUTINE_EVENTS or record.module == "job_scheduler"
        return record.levelno >= logging.WARNING or not is_routine


def _say(record: Any, text: str) -> bool:
    record.event, record.msg, record.args = None, text, ()
    return True

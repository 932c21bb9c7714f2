"""Printing one line per job, in place of Snakemake's dozen."""

import logging
from collections.abc import Callable
from typing import Any

from fewface.text import format_count

_ROUTINE_EVENTS = {"job_started", "job_finished", "progress", "resources_info"}
_RULE_WIDTH = len("check_labels")  # The longest name of a rule.


class ProgressFilter(logging.Filter):
    """A filter for Snakemake's logger. It shortens or drops routine messages, and never drops a warning.

    `label_of` returns a job's description, given its rule and its key.
    """

    def __init__(self, label_of: Callable[[str, str], str]) -> None:
        super().__init__()
        self._label_of = label_of
        self._n_started = 0
        self._n_jobs = 0

    def filter(self, record: Any) -> bool:
        event = getattr(record, "event", None)
        if event == "run_info" and hasattr(record, "stats"):
            self._n_jobs = record.stats["total"]
            _replace_message(record, f"{format_count(self._n_jobs, 'job', 'jobs')} to run.")
            return True
        if event == "job_info":
            self._n_started += 1
            counter = f"[{self._n_started:>{len(str(self._n_jobs))}}/{self._n_jobs}]"
            label = self._label_of(record.rule_name, dict(record.wildcards).get("key", ""))
            _replace_message(record, f"{counter} {record.rule_name:<{_RULE_WIDTH}} {label}".rstrip())
            return True
        is_routine = event in _ROUTINE_EVENTS or record.module == "job_scheduler"
        return record.levelno >= logging.WARNING or not is_routine


def _replace_message(record: Any, text: str) -> None:
    """Make a log record plain text. Without its event, Snakemake applies no format of its own."""
    record.event = None
    record.msg = text
    record.args = ()

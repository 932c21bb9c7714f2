"""Printing one line per job on the terminal, in place of Snakemake's dozen.

Snakemake's log file and its logger plugins get every record unchanged.
"""

import logging
from collections.abc import Callable
from typing import Any

from fewface.text import format_count

_ROUTINE_EVENTS = {"job_started", "job_finished", "progress", "resources_info"}
_RULE_WIDTH = len("check_labels")  # The longest name of a rule that runs in every study.


def shorten_terminal_output(logger: logging.Logger, label_of: Callable[[str], str]) -> None:
    """Filter the handlers of Snakemake's logger that print. `label_of` describes the job with a given key."""
    for handler in logger.handlers:
        if isinstance(handler, logging.StreamHandler) and not isinstance(handler, logging.FileHandler):
            handler.addFilter(_ProgressFilter(handler, label_of))


class _ProgressFilter(logging.Filter):
    """Shortens or drops one handler's routine messages, and never drops a warning."""

    def __init__(self, handler: logging.Handler, label_of: Callable[[str], str]) -> None:
        super().__init__()
        self._handler = handler
        self._label_of = label_of
        self._n_started = 0
        self._n_jobs = 0

    def filter(self, record: Any) -> bool:
        event = getattr(record, "event", None)
        if event == "run_info" and hasattr(record, "stats"):
            self._n_jobs = record.stats["total"]
            self._print(f"{format_count(self._n_jobs, 'job', 'jobs')} to run.")
            return False
        if event == "job_info":
            self._n_started += 1
            counter = f"[{self._n_started:>{len(str(self._n_jobs))}}/{self._n_jobs}]"
            wildcards = dict(record.wildcards)
            label = self._label_of(wildcards.get("key", "")) or ", ".join(wildcards.values())
            self._print(f"{counter} {record.rule_name:<{_RULE_WIDTH}} {label}".rstrip())
            return False
        is_routine = event in _ROUTINE_EVENTS or record.module == "job_scheduler"
        return record.levelno >= logging.WARNING or not is_routine

    def _print(self, text: str) -> None:
        self._handler.emit(logging.makeLogRecord({"msg": text, "levelno": logging.INFO, "levelname": "INFO"}))

"""How many threads image work may use."""

import os


def thread_count() -> int:
    """Return OMP_NUM_THREADS, which the workflow sets for each job, or else the number of cores."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    if setting.isdecimal() and int(setting) > 0:
        return int(setting)
    return os.cpu_count() or 1

"""Threads that stay, since a new one takes milliseconds to reach an idle core."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

_NAME = "fewface-pool"


def pool_of(n_threads: int) -> ThreadPoolExecutor:
    return _pool(n_threads, os.getpid())  # no thread survives a fork


def is_in_pool() -> bool:
    """Such a thread must not wait for the pool."""
    return threading.current_thread().name.startswith(_NAME)


@cache
def _pool(n_threads: int, process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(n_threads, _NAME)

"""Thread pools that are kept between calls, since a new thread takes milliseconds to reach an idle core."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

_THREAD_NAME_PREFIX = "fewface-pool"


def shared_thread_pool(n_threads: int) -> ThreadPoolExecutor:
    """Return this process's shared pool of `n_threads` threads."""
    return _cached_pool(n_threads, os.getpid())


def is_pool_thread() -> bool:
    """Return whether the caller runs on a shared pool's thread, where waiting for the pool could deadlock."""
    return threading.current_thread().name.startswith(_THREAD_NAME_PREFIX)


@cache
def _cached_pool(n_threads: int, process_id: int) -> ThreadPoolExecutor:
    """Create a pool. `process_id` is part of the cache key, because no thread survives a fork."""
    return ThreadPoolExecutor(n_threads, _THREAD_NAME_PREFIX)

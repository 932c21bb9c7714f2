"""Sharing out work on images among threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_MAX_PHOTO_THREADS = 8  # Each thread may hold a whole decoded photo.

Task = TypeVar("Task")
Result = TypeVar("Result")


def thread_count() -> int:
    """Return OMP_NUM_THREADS, which the workflow sets for each job, or else the number of cores."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    if setting.isdecimal() and int(setting) > 0:
        return int(setting)
    return os.cpu_count() or 1


def photo_thread_count() -> int:
    """Return the number of photos to work on at once."""
    return min(thread_count(), _MAX_PHOTO_THREADS)


def map_in_threads(work: Callable[[Task], Result], tasks: Iterable[Task], n_threads: int) -> Iterator[Result]:
    """Yield the result of each task, in order.

    Tasks are drawn only a little faster than they are done, so that few photos are in memory at once.

    >>> list(map_in_threads(abs, range(-3, 3), n_threads=2))
    [3, 2, 1, 0, 1, 2]
    """
    if n_threads == 1:
        yield from map(work, tasks)
        return
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > 2 * n_threads:
                yield running.popleft().result()
        for future in running:
            yield future.result()

"""Wall-clock measurements that withstand a noisy machine."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import numba
import numpy as np
from threadpoolctl import threadpool_limits

Key = TypeVar("Key")


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Give Numba, BLAS and OpenMP the same number of threads within the block. faiss uses OpenMP."""
    before = numba.get_num_threads()
    with threadpool_limits(count):
        numba.set_num_threads(count)
        try:
            yield
        finally:
            numba.set_num_threads(before)


def time_call(work: Callable[[], Any]) -> tuple[float, Any]:
    """Call `work`, and return the seconds that it took and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def best_time(work: Callable[[], Any], budget: float = 0.1) -> float:
    """Return the shortest time, in seconds, of as many calls as start within `budget` seconds."""
    times = [time_call(work)[0]]
    while sum(times) < budget:
        times.append(time_call(work)[0])
    return min(times)


def best_times(calls: Mapping[Key, Callable[[], Any]], rounds: int = 3) -> dict[Key, float]:
    """Return each call's best time. The calls take turns, so that a slow spell affects them all alike."""
    times = [[best_time(work) for work in calls.values()] for _ in range(rounds)]
    return dict(zip(calls, np.min(times, axis=0).tolist(), strict=True))


def single_probe_latency(
    search: Callable[[np.ndarray], Any], probes: np.ndarray, budget: float = 1
) -> tuple[float, float]:
    """Return the median and the 99th percentile, in seconds, of a search for a single probe.

    The probes are tried in order. After 30 of them, this stops as soon as `budget` seconds are spent.
    """
    search(probes[-1:])
    times: list[float] = []
    deadline = time.perf_counter() + budget
    for probe in probes[:, None]:
        start = time.perf_counter()
        search(probe)
        times.append(time.perf_counter() - start)
        if len(times) >= 30 and start > deadline:
            break
    median, tail = np.percentile(times, [50, 99])
    return float(median), float(tail)

"""How kernels are compiled and spread over threads."""

import hashlib
import math
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np

from fewface.kernels.pool import is_in_pool, pool_of

# Numba renews a cached function only when the function's own file changes. Kernels may also call into these
# files, and no others, so their digest is part of every cached name.
_SHARED = (
    *("kernels/jit.py", "kernels/simd.py"),
    *(
        "search/kernels.py",
        "search/index/codes.py",
        "search/index/inverted_lists.py",
        "search/index/int8_quantization.py",
    ),
)
_DIGEST = hashlib.sha256(b"".join((Path(__file__).parents[1] / name).read_bytes() for name in _SHARED))

# Kernels allocate nothing and so count no references: the counters are atomic, and threads would queue there.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

# Waking a thread costs about as much as this many feature comparisons.
_WORK_PER_BLOCK = 2_000_000

_LINE = 64  # bytes
_PROCESS = os.getpid()


def kernel(function: Any, parallel: bool = False) -> Any:
    """Compile, on first use, a function that Python calls; cache it on disk and release the GIL."""
    named = FunctionType(function.__code__, function.__globals__)
    named.__qualname__ = f"{function.__name__}_{'parallel_' * parallel}{_DIGEST.hexdigest()[:8]}"
    compiled = numba.njit(named, nogil=True, parallel=parallel, **_OPTIONS)
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles for itself
        compiled.enable_caching()
    return compiled


def inner(function: Any) -> Any:
    """Compile a function that only kernels may call."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return numba.njit(function, forceinline=True, **options)


def frozen(array: Any, dtype: Any = np.float32) -> np.ndarray:
    """View an array as contiguous and read-only, so that one compiled version serves memory maps too."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start at a cache line, so that no vector of them lies in two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + _LINE, np.uint8)
    return room[-room.ctypes.data % _LINE :][:size].view(dtype).reshape(shape)


def can_share_a_loop() -> bool:
    """Whether a ``parallel`` kernel would get several threads, safely.

    Numba ends the process if its OpenMP pool is used after a fork, or its work queue from two threads.
    """
    return numba.get_num_threads() > 1 and os.getpid() == _PROCESS and numba.threading_layer() != "workqueue"


def in_threads(task: Callable[[slice], object], n_rows: int, work_per_row: int) -> None:
    """Run `task` on slices that cover the rows, on as many threads as Numba is allowed.

    A task that calls this again keeps to its own thread.
    """
    n_blocks = min(n_rows, n_rows * work_per_row // _WORK_PER_BLOCK)
    if n_blocks < 2 or is_in_pool() or (n_threads := numba.get_num_threads()) == 1:
        task(slice(0, n_rows))
        return
    n_blocks = min(n_blocks, 8 * n_threads)
    edges = [n_rows * block // n_blocks for block in range(n_blocks + 1)]
    list(pool_of(n_threads).map(task, [slice(*ends) for ends in pairwise(edges)]))

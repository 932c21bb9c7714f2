"""Compile kernels with Numba, prepare arrays for them, and run them on several threads.

A *kernel* is a compiled function that allocates nothing: its caller passes in the outputs and any buffers.
"""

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

from fewface.kernels.pool import is_pool_thread, shared_thread_pool

# Numba recompiles a cached function only when the file that defines it changes. Kernels may also use these
# files, and no others, so their digest is part of the name under which every kernel is cached.
_SHARED_SOURCES = (
    "kernels/jit.py",
    "kernels/simd.py",
    "search/kernels.py",
    "search/index/codes.py",
    "search/index/code_blocks.py",
    "search/index/inverted_lists.py",
    "search/index/int8_quantization.py",
)
_SHARED_DIGEST = hashlib.sha256(
    b"".join((Path(__file__).parents[1] / name).read_bytes() for name in _SHARED_SOURCES)
).hexdigest()[:8]

# `_nrt` turns off Numba's allocator and reference counts. The counts are atomic, so threads would contend.
_NUMBA_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

# The least work that is handed to a thread, in feature comparisons. Waking a thread costs about this much.
_WORK_PER_BLOCK = 2_000_000
# The most blocks per thread. With several each, a thread that finishes early can take on more.
_MAX_BLOCKS_PER_THREAD = 8

_CACHE_LINE_BYTES = 64
_IMPORTING_PROCESS_ID = os.getpid()


def kernel(function: Any, parallel: bool = False) -> Any:
    """Compile a function that Python calls. It compiles on first use, is cached, and releases the GIL."""
    # Numba names its cache files after the function, so compile a copy under a name of our choice.
    renamed = FunctionType(function.__code__, function.__globals__)
    name = f"{function.__name__}_parallel" if parallel else function.__name__
    renamed.__qualname__ = f"{name}_{_SHARED_DIGEST}"
    compiled = numba.njit(renamed, nogil=True, parallel=parallel, **_NUMBA_OPTIONS)
    with suppress(RuntimeError):  # If no cache folder is writable, each process compiles for itself.
        compiled.enable_caching()
    return compiled


def inline_kernel(function: Any) -> Any:
    """Compile a function that is inlined into the kernels that call it. Python cannot call it."""
    options: dict[str, Any] = {**_NUMBA_OPTIONS, "no_cpython_wrapper": True}
    return numba.njit(function, forceinline=True, **options)


def as_read_only(array: Any, dtype: Any = np.float32) -> np.ndarray:
    """Return a contiguous, read-only view of `array` as `dtype`, copying the data only if necessary.

    Numba compiles a kernel separately for writable and for read-only arrays. If all inputs are read-only, one
    version serves both ordinary arrays and memory maps.
    """
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return an array of zeros that starts at a cache line, so that no SIMD vector straddles two lines."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(n_bytes + _CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[start : start + n_bytes].view(dtype).reshape(shape)


def can_run_parallel_kernel() -> bool:
    """Return whether a ``parallel`` kernel would get several threads, and could use them safely.

    Numba ends the process if its OpenMP pool is used after a fork, or its work queue from two threads.
    """
    is_forked = os.getpid() != _IMPORTING_PROCESS_ID
    return numba.get_num_threads() > 1 and not is_forked and numba.threading_layer() != "workqueue"


def run_in_threads(
    task: Callable[[slice], object],
    n_rows: int,
    work_per_row: int,
    blocks_per_thread: int = _MAX_BLOCKS_PER_THREAD,
) -> None:
    """Call `task` on slices that together cover `n_rows` rows, on as many threads as Numba is allowed.

    `work_per_row` estimates a row's cost in feature comparisons. Little work runs on the calling thread, and
    so does a call from within another task. Lower `blocks_per_thread` if long slices are more efficient.
    """
    n_blocks = min(n_rows, n_rows * work_per_row // _WORK_PER_BLOCK)
    if n_blocks < 2 or is_pool_thread() or (n_threads := numba.get_num_threads()) == 1:
        task(slice(0, n_rows))
        return
    n_blocks = min(n_blocks, blocks_per_thread * n_threads)
    boundaries = [n_rows * block // n_blocks for block in range(n_blocks + 1)]
    blocks = [slice(start, stop) for start, stop in pairwise(boundaries)]
    list(shared_thread_pool(n_threads).map(task, blocks))

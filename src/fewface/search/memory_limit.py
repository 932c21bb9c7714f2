"""Check that a gallery's distance matrix fits in memory.

This module does not import Numba, so that the workflow can cheaply refuse a plan before it runs.
"""

import psutil

from fewface.errors import InputError


def check_matrix_fits(n: int) -> None:
    """Raise `InputError` if an n×n float32 matrix would take more than half of this machine's memory."""
    matrix_bytes = 4 * int(n) ** 2
    memory_bytes = psutil.virtual_memory().total
    if matrix_bytes > memory_bytes / 2:
        raise InputError(
            f"The distance matrix of {n:,} gallery images takes {matrix_bytes / 1e9:,.1f} GB, more than "
            f"half of this machine's {memory_bytes / 1e9:,.1f} GB. Use fewface.ChiSquareIndex, which needs "
            "no matrix."
        )

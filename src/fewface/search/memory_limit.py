"""Whether a distance matrix fits in memory. Cheap to import, so that a plan can be refused before it runs."""

import psutil

from fewface.errors import InputError


def check_matrix_fits(n: int) -> None:
    """Refuse a gallery whose n×n float32 matrix would take more than half of this machine's memory."""
    needed, total = 4 * int(n) ** 2, psutil.virtual_memory().total
    if needed > total / 2:
        raise InputError(
            f"The distance matrix of {n:,} gallery images takes {needed / 1e9:,.1f} GB, more than half of "
            f"this machine's {total / 1e9:,.1f} GB. Use fewface.ChiSquareIndex, which needs no matrix."
        )

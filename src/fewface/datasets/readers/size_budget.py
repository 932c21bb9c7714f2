"""The limit on the memory that an array file may take, since compressed or sparse arrays can be any size."""

import math
from collections.abc import Iterable
from pathlib import Path

from fewface.errors import InputError

# Safety limits, which docs/datasets.md states. A file may expand to the larger of the two.
MIN_BUDGET_BYTES = 256_000_000
MAX_EXPANSION = 100  # Times the size of the file.

ITEM_BYTES = 1000  # The overhead that is charged for each label or cell, whatever it holds.


def array_bytes(shape: Iterable[int], item_bytes: int = 4) -> int:
    """Return the bytes that an array will take. A value counts as 4 bytes or more, as it becomes float32.

    An empty axis counts as 1, so that it cannot hide the length of the others.
    """
    return math.prod(max(abs(int(side)), 1) for side in shape) * max(item_bytes, 4)


class SizeBudget:
    """A running total of the sizes that a file's headers declare, checked before the memory is allocated."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._spent = 0
        self._limit = max(MIN_BUDGET_BYTES, MAX_EXPANSION * path.stat().st_size)

    def spend(self, size: int) -> None:
        """Add `size` bytes, if that is positive, and raise `InputError` if the total exceeds the limit."""
        self._spent += max(size, 0)
        if self._spent > self._limit:
            raise InputError(
                f"{self.path} would expand to {self._spent // 10**6:,} MB or more. The limit is "
                f"{MIN_BUDGET_BYTES // 10**6} MB or {MAX_EXPANSION} times the file's size, whichever is "
                "larger. Save only the data and its labels, dense and without compression."
            )

"""How far a file of arrays may expand, since compressed, sparse and chunked ones can stand for any size."""

import math
from collections.abc import Iterable
from pathlib import Path

from fewface.errors import InputError

FREE_BYTES = 256_000_000
MAX_EXPANSION = 100
ITEM_BYTES = 1000  # what a label, a cell or a chunk costs, whatever it holds


def array_bytes(shape: Iterable[int], item_bytes: int = 4) -> int:
    """What an array will take. Values count as 4 bytes or more, as they become float32."""
    return math.prod(max(abs(int(side)), 1) for side in shape) * max(item_bytes, 4)


class Allowance:
    """Adds up what a file's headers announce, before the memory is taken."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._spent, self._limit = 0, max(FREE_BYTES, MAX_EXPANSION * path.stat().st_size)

    def spend(self, size: int) -> None:
        self._spent += max(size, 0)
        if self._spent > self._limit:
            raise InputError(
                f"{self.path} would expand to {self._spent // 10**6:,} MB or more. The limit is "
                f"{FREE_BYTES // 10**6} MB or {MAX_EXPANSION} times the file's size, whichever is larger. "
                "Save only the data and its labels, dense and without compression."
            )

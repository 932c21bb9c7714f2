"""Access by position to the features of an index that has had images added or removed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fewface.kernels.jit import as_read_only

_FEATURES_PER_BLOCK = 2**22  # This limits a block of `GalleryRows.blocks` to about 16 MB.


@dataclass(frozen=True)
class GalleryRows:
    """The images that an index currently holds, which are read without copying all of them into memory.

    The *stored rows* are those of `fitted`, followed by those of `added`. Removed images are still among
    them. An image's *position* counts only the images that remain, and `rows` has each position's stored row.
    """

    fitted: np.ndarray
    added: np.ndarray
    rows: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.fitted.shape[1]

    def __getitem__(self, positions: np.ndarray | slice) -> np.ndarray:
        """Return a copy of the features at `positions`, which must be in ascending order."""
        rows = self.rows[positions]
        fitted_rows, added_rows = np.split(rows, [rows.searchsorted(len(self.fitted))])
        return as_read_only(
            np.concatenate([self.fitted[fitted_rows], self.added[added_rows - len(self.fitted)]])
        )

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the positions and the features of all images, a few megabytes at a time."""
        size = 1 + _FEATURES_PER_BLOCK // self.shape[1]
        for start in range(0, len(self.rows), size):
            positions = slice(start, start + size)
            yield positions, self[positions]

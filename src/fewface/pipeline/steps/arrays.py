"""The arrays that steps hand to each other."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def save(folder: Path, **arrays: Any) -> None:
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array, allow_pickle=False)


def load(folder: Path, name: str) -> NDArray[Any]:
    """Map an array into memory, read-only."""
    return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))


def take(rows: NDArray[Any], which: Any) -> NDArray[np.float32]:
    """A copy of some rows, which an estimator is free to change."""
    return np.require(rows[which], np.float32, ["C", "W"])

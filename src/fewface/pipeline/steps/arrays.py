"""The arrays that steps hand to each other."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def save(folder: Path, **arrays: NDArray[Any]) -> None:
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array, allow_pickle=False)


def load(folder: Path, name: str = "samples") -> NDArray[Any]:
    """Map an array into memory, read-only. ``samples`` has an image or a row of features for each photo."""
    return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))


def take(samples: NDArray[Any], which: Any) -> NDArray[np.float32]:
    """A copy of some samples as rows, which an estimator is free to change."""
    chosen = samples[which]
    return np.require(chosen.reshape(len(chosen), -1), np.float32, ["C", "W"])

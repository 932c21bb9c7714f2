"""The arrays that steps hand to each other."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK_BYTES = 2**26


def save(folder: Path, **arrays: Any) -> None:
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array, allow_pickle=False)


def load(folder: Path, name: str) -> NDArray[Any]:
    """Map an array into memory, read-only."""
    return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))


@dataclass(frozen=True)
class OnDisk:
    """An array whose entries are copied out. Each read has its own map, so what was read leaves memory."""

    folder: Path
    name: str

    def __getitem__(self, which: Any) -> NDArray[Any]:
        return np.array(load(self.folder, self.name)[which])


def stream(folder: Path, name: str, n: int, entries: Iterable[NDArray[Any]]) -> None:
    """`save` an array of `n` entries, which are like the first, without holding them all."""
    with (folder / f"{name}.npy").open("wb") as file:
        for i, entry in enumerate(entries):
            if i == 0:
                kind = entry.dtype
                header = {"descr": kind.str, "fortran_order": False, "shape": (n, *entry.shape)}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(entry.astype(kind, casting="safe", copy=False).tobytes())


def blocks(folder: Path, name: str, wanted: range | None = None) -> Iterator[tuple[int, NDArray[Any]]]:
    """Parts of an array, each with its position. Each has its own map, so what was read leaves memory."""
    whole = load(folder, name)
    wanted, size = wanted or range(len(whole)), 1 + _BLOCK_BYTES // whole[0].nbytes
    return ((first, load(folder, name)[first : min(first + size, wanted.stop)]) for first in wanted[::size])


def entries(folder: Path, name: str) -> Iterator[NDArray[Any]]:
    return (entry for _, block in blocks(folder, name) for entry in block)


def take(rows: NDArray[Any], which: Any) -> NDArray[np.float32]:
    """A copy of some rows, which an estimator is free to change."""
    return np.require(rows[which], np.float32, ["C", "W"])

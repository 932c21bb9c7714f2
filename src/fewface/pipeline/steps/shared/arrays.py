"""Writing and reading the ``.npy`` files in which steps pass arrays to each other."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK_BYTES = 2**26  # The size of the blocks that a large array is read in, which limits a job's memory.


def save(folder: Path, **arrays: Any) -> None:
    """Write each keyword's array to ``<keyword>.npy``. A failed write raises the operating system's error."""
    for name, array in arrays.items():
        with (folder / f"{name}.npy").open("wb") as file:
            # Given a real file, NumPy writes to it from C, and its error does not say that the disk is full.
            writer: Any = SimpleNamespace(write=file.write)
            np.save(writer, array, allow_pickle=False)


def save_streamed(folder: Path, name: str, length: int, entries: Iterable[NDArray[Any]]) -> None:
    """Write an array of `length` entries, one at a time. All must have the shape of the first."""
    with (folder / f"{name}.npy").open("wb") as file:
        for i, entry in enumerate(entries):
            if i == 0:
                dtype = entry.dtype
                header = {"descr": dtype.str, "fortran_order": False, "shape": (length, *entry.shape)}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(entry.astype(dtype, casting="safe", copy=False).tobytes())


def load(folder: Path, name: str) -> NDArray[Any]:
    """Return a saved array as a read-only memory map."""
    return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))


def load_each(folder: Path, *names: str) -> list[NDArray[Any]]:
    return [load(folder, name) for name in names]


@dataclass(frozen=True)
class DiskArray:
    """A saved array that gives copies when indexed. Each read maps it again, so nothing stays in memory."""

    folder: Path
    name: str

    def __getitem__(self, index: Any) -> NDArray[Any]:
        return np.array(load(self.folder, self.name)[index])


def iter_blocks(folder: Path, name: str, indices: range | None = None) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield a saved array, or a range of it, in blocks, each with the index of its first entry.

    Each block is mapped separately, so the earlier ones leave memory.
    """
    array = load(folder, name)
    indices = indices or range(len(array))
    size = 1 + _BLOCK_BYTES // array[0].nbytes
    return ((start, load(folder, name)[start : min(start + size, indices.stop)]) for start in indices[::size])


def iter_entries(folder: Path, name: str) -> Iterator[NDArray[Any]]:
    """Yield the entries of a saved array along its first axis, with one block in memory at a time."""
    return (entry for _, block in iter_blocks(folder, name) for entry in block)


def writable_rows(array: NDArray[Any], index: Any) -> NDArray[np.float32]:
    """Return ``array[index]`` as contiguous float32 that an estimator may change, copied out of any map."""
    return np.require(array[index], np.float32, ["C", "W"])

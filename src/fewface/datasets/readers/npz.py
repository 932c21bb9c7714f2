"""Reading the arrays of an .npz or .npy file within a size budget. Nothing is ever unpickled."""

import zipfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from fewface.datasets.readers.size_budget import SizeBudget, array_bytes

# Each variable's array by name or, for one that was not read, a description for error messages.
Variables = dict[str, np.ndarray | str]
# A function from the names of all variables in a file to the names of those to read.
VariableSelector = Callable[[Collection[str]], Collection[str]]


def read_npz(path: Path, select: VariableSelector, budget: SizeBudget) -> Variables:
    """Return all variables, with arrays for the selected ones. Every size is checked before any is read."""
    with zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        variables: Variables = dict.fromkeys(members, "not read")
        to_load = []
        for name in select(members):
            member = members[name]
            if not member.filename.endswith(".npy"):
                continue
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                # NumPy uses no other compression, and zipfile would unpack it without a limit on memory.
                raise zipfile.BadZipFile
            budget.spend(member.file_size)
            with archive.open(member) as file:
                shape, dtype = _read_header(file)
            if dtype.hasobject:
                variables[name] = f"{shape} Python objects, which are never loaded"
            else:
                budget.spend(array_bytes(shape, dtype.itemsize) - member.file_size)
                to_load.append(name)
        for name in to_load:
            with archive.open(members[name]) as file:
                variables[name] = npy.read_array(file, allow_pickle=False)
    return variables


def read_npy(path: Path, budget: SizeBudget) -> np.ndarray | str:
    """Return a file's array or, if it holds Python objects, a description for error messages."""
    with path.open("rb") as file:
        shape, dtype = _read_header(file)
        if dtype.hasobject:
            return f"{shape} Python objects, which are never loaded"
        budget.spend(array_bytes(shape, dtype.itemsize))
        file.seek(0)
        return np.asarray(npy.read_array(file, allow_pickle=False))


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    """Return the shape and the type that an .npy file declares."""
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype

"""The arrays of an .npz file. Nothing is ever unpickled."""

import zipfile
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from fewface.datasets.readers.size_budget import Allowance, array_bytes

# Each variable's array or, for one that was not read, what it is.
Variables = dict[str, np.ndarray | str]
Chooser = Callable[[Collection[str]], Collection[str]]


def read_npz(path: Path, choose: Chooser, allowance: Allowance) -> Variables:
    """Read the variables that `choose` picks from the names of all."""
    with zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        variables: Variables = dict.fromkeys(members, "not read")
        plain = []
        for name in choose(members):
            member = members[name]
            if not member.filename.endswith(".npy"):
                continue
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile  # NumPy never packs so, and zipfile would unpack it without bound
            allowance.spend(member.file_size)
            with archive.open(member) as file:
                first = npy.read_magic(file) == (1, 0)
                shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
            if dtype.hasobject:
                variables[name] = f"{shape} Python objects, which are never loaded"
            else:
                allowance.spend(array_bytes(shape, dtype.itemsize) - member.file_size)
                plain.append(name)
        for name in plain:
            with archive.open(members[name]) as file:
                variables[name] = npy.read_array(file, allow_pickle=False)
    return variables

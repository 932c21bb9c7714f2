"""The arrays of a MATLAB file of version 7.3, which is HDF5 with every array's axes reversed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.sparse import csc_array

from fewface.datasets.readers.matlab import dense
from fewface.datasets.readers.npz import Chooser, Variables
from fewface.datasets.readers.size_budget import ITEM_BYTES, Allowance, array_bytes
from fewface.errors import InputError

Loader = Callable[[], np.ndarray]


def read_hdf5(path: Path, choose: Chooser, allowance: Allowance) -> Variables:
    """Read the variables that `choose` picks from the names of all."""
    with h5py.File(path, "r", locking=False) as file:
        nodes = {name: _child(file, name, path) for name in file if not name.startswith("#")}
        variables: Variables = {name: f"{_class(node)} not read".strip() for name, node in nodes.items()}
        loaders = {name: _loader(nodes[name], allowance) for name in choose(nodes)}
        return variables | {name: load() for name, load in loaders.items() if load}


def _elsewhere(name: str, path: Path) -> InputError:
    return InputError(f"{name} in {path} is a link, or is stored in other files. Save it in the file itself.")


def _child(group: h5py.Group, name: str, path: Path) -> Any:
    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise _elsewhere(name, path)
    return group[name]


def _class(node: Any) -> str:
    name = node.attrs.get("MATLAB_class", "")
    return name.decode() if isinstance(name, bytes) else str(name)


def _measure(node: h5py.Dataset, allowance: Allowance, item_bytes: int = 0) -> None:
    if node.is_virtual or node.external:
        raise _elsewhere(node.name.lstrip("/"), allowance.path)
    allowance.spend(array_bytes(node.shape, item_bytes or node.dtype.itemsize))
    if node.chunks:  # each is unpacked whole, and may be larger than the array
        counts = [-(-side // chunk) for side, chunk in zip(node.shape, node.chunks, strict=True)]
        larger = array_bytes(node.chunks, node.dtype.itemsize) - array_bytes(node.shape, node.dtype.itemsize)
        allowance.spend(array_bytes(counts, 4 * ITEM_BYTES) + max(larger, 0))


def _loader(node: Any, allowance: Allowance, in_cell: bool = False) -> Loader | None:
    """Count a variable's size, and give a function that reads it, if it is text, numbers or cells."""
    if isinstance(node, h5py.Group):
        return _sparse(node, allowance) if "MATLAB_sparse" in node.attrs else None
    if not isinstance(node, h5py.Dataset) or "MATLAB_object_decode" in node.attrs:
        return None
    if node.attrs.get("MATLAB_empty"):
        return lambda: np.array([], str)
    if h5py.check_ref_dtype(node.dtype) is h5py.Reference and not in_cell:
        _measure(node, allowance, ITEM_BYTES)
        cells = [_loader(node.file[cell], allowance, in_cell=True) for cell in node[()].T.flat]
        loaders = [load for load in cells if load]
        if len(loaders) < len(cells):
            return None
        return lambda: np.fromiter((load() for load in loaders), object).reshape(node.shape[::-1])
    if node.dtype.kind not in "uifb":
        return None
    _measure(node, allowance)
    if _class(node) == "char":
        allowance.spend(array_bytes(node.shape[-1:], 100))  # a string for each line
        return lambda: np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in node[()].T])
    return lambda: np.asarray(node[()]).T


def _sparse(group: h5py.Group, allowance: Allowance) -> Loader:
    data, rows, starts = parts = [_child(group, name, allowance.path) for name in ("data", "ir", "jc")]
    for part in parts:
        _measure(part, allowance)
    shape = int(group.attrs["MATLAB_sparse"]), starts.size - 1
    allowance.spend(array_bytes(shape, data.dtype.itemsize))
    return lambda: dense(csc_array((data[()], rows[()].astype(int), starts[()].astype(int)), shape))

"""Reading the arrays of a MATLAB file of version 7.3, which is HDF5 with every array's axes reversed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.sparse import csc_array

from fewface.datasets.readers.matlab import to_dense
from fewface.datasets.readers.npz import Variables, VariableSelector
from fewface.datasets.readers.size_budget import ITEM_BYTES, SizeBudget, array_bytes
from fewface.errors import InputError

Loader = Callable[[], np.ndarray]  # Reads one variable whose size has been charged to the budget.

# The overhead that is charged for each HDF5 chunk, and for the Python string of each line of text.
_CHUNK_BYTES = 4 * ITEM_BYTES
_LINE_BYTES = 100


def read_hdf5(path: Path, select: VariableSelector, budget: SizeBudget) -> Variables:
    """Return all variables, with arrays for the selected ones. Every size is checked before any is read."""
    with h5py.File(path, "r", locking=False) as file:
        nodes = {name: _local_child(file, name, path) for name in file if not name.startswith("#")}
        variables: Variables = {
            name: f"{_matlab_class(node)} not read".strip() for name, node in nodes.items()
        }
        loaders = {name: _make_loader(nodes[name], budget) for name in select(nodes)}
        return variables | {name: load() for name, load in loaders.items() if load}


def _external_data_error(name: str, path: Path) -> InputError:
    return InputError(f"{name} in {path} is a link, or is stored in other files. Save it in the file itself.")


def _local_child(group: h5py.Group, name: str, path: Path) -> Any:
    """Return a member of a group, or raise an error if it is a link, which could lead to another file."""
    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise _external_data_error(name, path)
    return group[name]


def _matlab_class(node: Any) -> str:
    name = node.attrs.get("MATLAB_class", "")
    return name.decode() if isinstance(name, bytes) else str(name)


def _charge_size(node: h5py.Dataset, budget: SizeBudget, item_bytes: int = 0) -> None:
    """Charge an HDF5 dataset's size to the budget, or raise an error if its data lies in other files.

    `item_bytes`, if given, replaces the size of one value.
    """
    if node.is_virtual or node.external:
        raise _external_data_error(node.name.lstrip("/"), budget.path)
    budget.spend(array_bytes(node.shape, item_bytes or node.dtype.itemsize))
    if node.chunks:  # A chunk is unpacked whole, and may be larger than the array.
        chunk_counts = [-(-side // chunk) for side, chunk in zip(node.shape, node.chunks, strict=True)]
        excess = array_bytes(node.chunks, node.dtype.itemsize) - array_bytes(node.shape, node.dtype.itemsize)
        budget.spend(array_bytes(chunk_counts, _CHUNK_BYTES) + max(excess, 0))


def _make_loader(node: Any, budget: SizeBudget, in_cell: bool = False) -> Loader | None:
    """Charge a variable's size to the budget, and return a function that reads it.

    Return None unless the variable is text, real numbers, or a cell array of those.
    """
    if isinstance(node, h5py.Group):
        return _make_sparse_loader(node, budget) if "MATLAB_sparse" in node.attrs else None
    if not isinstance(node, h5py.Dataset) or "MATLAB_object_decode" in node.attrs:
        return None
    if node.attrs.get("MATLAB_empty"):
        return lambda: np.array([], str)
    if h5py.check_ref_dtype(node.dtype) is h5py.Reference and not in_cell:
        _charge_size(node, budget, ITEM_BYTES)
        cells = [_make_loader(node.file[cell], budget, in_cell=True) for cell in node[()].T.flat]
        loaders = [load for load in cells if load]
        if len(loaders) < len(cells):
            return None
        return lambda: np.fromiter((load() for load in loaders), object).reshape(node.shape[::-1])
    if node.dtype.kind not in "uifb":
        return None
    _charge_size(node, budget)
    if _matlab_class(node) == "char":
        budget.spend(array_bytes(node.shape[-1:], _LINE_BYTES))
        return lambda: np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in node[()].T])
    return lambda: np.asarray(node[()]).T


def _make_sparse_loader(group: h5py.Group, budget: SizeBudget) -> Loader:
    """Charge a sparse matrix's dense size to the budget, and return a function that reads it as dense."""
    data, row_indices, column_starts = [
        _local_child(group, name, budget.path) for name in ("data", "ir", "jc")
    ]
    for part in (data, row_indices, column_starts):
        _charge_size(part, budget)
    shape = int(group.attrs["MATLAB_sparse"]), column_starts.size - 1
    budget.spend(array_bytes(shape, data.dtype.itemsize))
    return lambda: to_dense(
        csc_array((data[()], row_indices[()].astype(int), column_starts[()].astype(int)), shape)
    )

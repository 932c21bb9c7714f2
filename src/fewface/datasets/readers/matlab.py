"""Reading the arrays of a MATLAB file up to version 7, within a size budget.

SciPy decodes the values, but is given a variable only after its headers have been checked here. Its own
`whosmat` and `loadmat` do not suffice (measured with SciPy 1.17):

- `whosmat` does not look inside cells, so a 280 kB file can list as one cell and load as 288 MB.
- `whosmat` raises an error if any variable is a MATLAB object, even one that is not needed.
- `loadmat` crashes the process if an array's part is missing or has an unknown type. Of 990 one-byte edits to
  a small file, 77 ended in a segmentation fault or a bus error.

h5py reads only version 7.3, which `matlab_hdf5` handles.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import matfile_version
from scipy.sparse import issparse

from fewface.datasets.readers.npz import Variables, VariableSelector
from fewface.datasets.readers.size_budget import ITEM_BYTES, SizeBudget, array_bytes

# From MathWorks' "MAT-File Format". After its header, a file is a series of elements. Each has a tag, with
# its type and size, and then its data. An array is an element whose data is more elements: its flags, shape
# and name, and then its values or cells.
_FILE_HEADER_BYTES = 128
_TAG_BYTES = 8
_ARRAY_TYPE = 14  # miMATRIX.
_COMPRESSED_TYPE = 15  # miCOMPRESSED: an array's element, packed with zlib.
_VALUE_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}  # Integers, floats and Unicode text.
_CELL_CLASS = 1
_SPARSE_CLASS = 5
_OBJECT_CLASS = 17
_READABLE_CLASSES = {_CELL_CLASS, *range(4, 16)}  # Cells, text, sparse matrices and numbers.
_OTHER_CLASS_NAMES = {2: "a struct", _OBJECT_CLASS: "an object"}
_COMPLEX_FLAG = 0x800

_ARRAY_HEADER_BYTES = 1024  # Enough for any array's flags, shape and name.


class _ArrayHeader(NamedTuple):
    array_class: int
    shape: tuple[int, ...]
    name: str
    is_complex: bool


class _StoredVariable(NamedTuple):
    """A variable as the file stores it."""

    header: _ArrayHeader
    size: int  # The bytes of its data once unpacked, as its tag declares.
    is_compressed: bool
    data: memoryview


def read_mat(path: Path, select: VariableSelector, budget: SizeBudget) -> Variables:
    """Return all variables, with arrays for the selected ones that are text, real numbers or cells."""
    if matfile_version(path)[0] == 0:
        return _read_version_4(path, select, budget)

    content = memoryview(path.read_bytes())
    file_header = content[:_FILE_HEADER_BYTES]
    byte_order = "<" if file_header[_FILE_HEADER_BYTES - 2 :] == b"IM" else ">"
    stored = _list_variables(content[_FILE_HEADER_BYTES:], byte_order)
    variables: Variables = {
        name: _OTHER_CLASS_NAMES.get(variable.header.array_class, f"{variable.header.shape} not read")
        for name, variable in stored.items()
    }
    wanted = {
        name: stored[name] for name in select(stored) if stored[name].header.array_class in _READABLE_CLASSES
    }
    for header, size, _, _ in wanted.values():
        item_bytes = {_CELL_CLASS: ITEM_BYTES, _SPARSE_CLASS: 8}.get(header.array_class, 4)
        budget.spend(max(size, array_bytes(header.shape, item_bytes)))
    for name, (_, size, is_compressed, data) in wanted.items():
        if is_compressed:  # Unpack at most one byte more than the tag declared.
            data = memoryview(zlib.decompressobj().decompress(data, _TAG_BYTES + size + 1))[_TAG_BYTES:]
        if _check_array(data, byte_order, budget):
            # SciPy gets a file with only this variable, so that it parses nothing that was not checked.
            tag = struct.pack(f"{byte_order}II", _ARRAY_TYPE, len(data))
            checked_file = io.BytesIO(b"".join((file_header, tag, data)))
            del data  # Free the unpacked copy before SciPy makes another.
            variables[name] = to_dense(loadmat(checked_file)[name])
    return variables


def to_dense(array: Any) -> np.ndarray:
    """Return a sparse array as a dense one, and any other unchanged. Damaged indices raise `ValueError`."""
    if not issparse(array):
        return array
    array = array.tocsc()
    array.check_format()  # `toarray` would write out of bounds at a damaged index.
    if (np.diff(array.indptr) < 0).any():  # `check_format` skips this test if there are no values.
        raise ValueError("a sparse array's columns overlap")
    return array.toarray()


def _read_version_4(path: Path, select: VariableSelector, budget: SizeBudget) -> Variables:
    """Read a file of version 4. It has no compression, cells or objects, so SciPy alone suffices."""
    shapes = {name: shape for name, shape, _ in whosmat(path)}
    wanted = list(select(shapes))
    budget.spend(sum(array_bytes(shapes[name], 8) for name in wanted))
    loaded = loadmat(path, variable_names=wanted)
    return {name: to_dense(loaded[name]) if name in loaded else "not read" for name in shapes}


def _list_variables(content: memoryview, byte_order: str) -> dict[str, _StoredVariable]:
    """Return the named variables that follow the file's header, unpacking only the start of each."""
    variables = {}
    for element_type, data in _elements(content, byte_order, padded=False):
        is_compressed = element_type == _COMPRESSED_TYPE
        if is_compressed:
            start = zlib.decompressobj().decompress(data[: 64 * _ARRAY_HEADER_BYTES], _ARRAY_HEADER_BYTES)
            _, size = struct.unpack_from(f"{byte_order}II", start)
            header = _read_array_header(memoryview(start)[_TAG_BYTES:], byte_order)
        else:
            size = len(data)
            header = _read_array_header(data, byte_order)
        if header.name:
            variables[header.name] = _StoredVariable(header, size, is_compressed, data)
    return variables


def _elements(content: memoryview, byte_order: str, padded: bool = True) -> Iterator[tuple[int, memoryview]]:
    """Yield the type and data of each element. If `padded`, each starts at a multiple of 8 bytes."""
    offset = 0
    while offset + _TAG_BYTES <= len(content):
        element_type, size = struct.unpack_from(f"{byte_order}II", content, offset)
        end_of_tag = offset + _TAG_BYTES
        if small_size := element_type >> 16:  # A small element has its data in the second half of its tag.
            yield element_type & 0xFFFF, content[offset + 4 : offset + 4 + small_size]
            offset = end_of_tag
        else:
            yield element_type, content[end_of_tag : end_of_tag + size]
            offset = end_of_tag + size + (-size % 8 if padded else 0)


def _read_array_header(data: memoryview, byte_order: str) -> _ArrayHeader:
    """Parse the flags, shape and name at the start of an array's data. An object has no shape."""
    parts = (bytes(part[:_ARRAY_HEADER_BYTES]) for _, part in _elements(data, byte_order))
    flags, _ = struct.unpack(f"{byte_order}II", next(parts))
    array_class = flags & 0xFF
    shape: tuple[int, ...] = ()
    if array_class != _OBJECT_CLASS:
        shape = tuple(np.frombuffer(next(parts), f"{byte_order}i4").tolist())
        if len(shape) < 2:
            raise ValueError("an array without a shape")
    return _ArrayHeader(array_class, shape, next(parts).decode("latin1"), bool(flags & _COMPLEX_FLAG))


def _check_array(data: memoryview, byte_order: str, budget: SizeBudget, in_cell: bool = False) -> bool:
    """Return whether an array is text, real numbers, or a cell array of those, and charge its cells' sizes.

    Raise `ValueError` if a part is missing or has an unknown type, since that would crash SciPy.
    """
    if not data:
        return True
    header = _read_array_header(data, byte_order)
    if header.is_complex or header.array_class not in _READABLE_CLASSES:
        return False
    if in_cell and header.array_class in (_CELL_CLASS, _SPARSE_CLASS):
        return False
    is_cell_array = header.array_class == _CELL_CLASS
    # A sparse matrix has row indices, column starts and values.
    n_parts = {_CELL_CLASS: math.prod(header.shape), _SPARSE_CLASS: 3}.get(header.array_class, 1)
    # Skip the header's three elements, and take one more than expected, so that a surplus shows.
    parts = list(islice(_elements(data, byte_order), 3, 3 + n_parts + 1))
    valid_types = {_ARRAY_TYPE} if is_cell_array else _VALUE_TYPES
    if len(parts) != n_parts or any(part_type not in valid_types for part_type, _ in parts):
        raise ValueError("an array's parts do not fit its class")
    if in_cell:
        budget.spend(array_bytes(header.shape) - len(data))
    if is_cell_array:
        return all(_check_array(cell, byte_order, budget, in_cell=True) for _, cell in parts)
    return True

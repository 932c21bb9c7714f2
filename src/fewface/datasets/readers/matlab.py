"""The arrays of a MATLAB file up to version 7. SciPy reads them, once their headers have been measured."""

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

from fewface.datasets.readers.npz import Chooser, Variables
from fewface.datasets.readers.size_budget import ITEM_BYTES, Allowance, array_bytes

# From MathWorks' "MAT-File Format": the file's header, the types of elements, and the classes of arrays.
_FILE_HEADER = 128
_MATRIX, _COMPRESSED = 14, 15
_VALUE_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _SPARSE, _OPAQUE = 1, 2, 5, 17
_PLAIN = range(4, 16)  # text and numbers
_COMPLEX = 0x800
_ENOUGH = 1024  # bytes that hold any array's header


class _Header(NamedTuple):
    kind: int
    shape: tuple[int, ...]
    name: str
    complex: bool


def read_mat(path: Path, choose: Chooser, allowance: Allowance) -> Variables:
    """Read the variables that `choose` picks from the names of all."""
    if matfile_version(path)[0] == 0:  # version 4, which has neither compression nor cells
        shapes = {name: shape for name, shape, _ in whosmat(path)}
        allowance.spend(sum(array_bytes(shapes[name], 8) for name in choose(shapes)))
        loaded = loadmat(path, variable_names=list(choose(shapes)))
        return {name: dense(loaded[name]) if name in loaded else "not read" for name in shapes}

    content = memoryview(path.read_bytes())
    order = "<" if content[_FILE_HEADER - 2 : _FILE_HEADER] == b"IM" else ">"
    stored = {}
    for kind, body in _elements(content[_FILE_HEADER:], order, padded=False):
        size, start = len(body), body
        if kind == _COMPRESSED:
            start = memoryview(zlib.decompressobj().decompress(body[: 64 * _ENOUGH], _ENOUGH))
            size, start = struct.unpack_from(f"{order}I", start, 4)[0], start[8:]
        if (header := _header(start, order)).name:
            stored[header.name] = header, size, kind, body

    variables: Variables = {
        name: {_STRUCT: "a struct", _OPAQUE: "an object"}.get(header.kind, f"{header.shape} not read")
        for name, (header, *_) in stored.items()
    }
    wanted = [name for name in choose(stored) if stored[name][0].kind in (_CELL, *_PLAIN)]
    for header, size, *_ in map(stored.__getitem__, wanted):
        each = ITEM_BYTES if header.kind == _CELL else 8 if header.kind == _SPARSE else 4
        allowance.spend(max(size, array_bytes(header.shape, each)))
    for name in wanted:
        _, size, kind, body = stored[name]
        if kind == _COMPRESSED:  # no further than its header said
            body = memoryview(zlib.decompressobj().decompress(body, size + 9))[8:]
        if _is_plain(body, order, allowance):
            tag = struct.pack(f"{order}II", _MATRIX, len(body))
            alone = io.BytesIO(b"".join((content[:_FILE_HEADER], tag, body)))
            del body
            variables[name] = dense(loadmat(alone)[name])
    return variables


def dense(array: Any) -> np.ndarray:
    if not issparse(array):
        return array
    array = array.tocsc()
    array.check_format()  # or a damaged index would be written to
    if (np.diff(array.indptr) < 0).any():  # which that skips where there are no values
        raise ValueError("a sparse array's columns overlap")
    return array.toarray()


def _elements(content: memoryview, order: str, padded: bool = True) -> Iterator[tuple[int, memoryview]]:
    """The type and data of each element."""
    at = 0
    while at + 8 <= len(content):
        kind, size = struct.unpack_from(f"{order}II", content, at)
        if kind >> 16:  # a small one, inside its tag
            yield kind & 0xFFFF, content[at + 4 : at + 4 + (kind >> 16)]
            size = 0
        else:
            yield kind, content[at + 8 : at + 8 + size]
        at += 8 + size + (-size % 8 if padded else 0)


def _header(body: memoryview, order: str) -> _Header:
    parts = (bytes(data[:_ENOUGH]) for _, data in _elements(body, order))
    flags, _ = struct.unpack(f"{order}II", next(parts))
    kind = flags & 0xFF
    shape = () if kind == _OPAQUE else tuple(np.frombuffer(next(parts), f"{order}i4").tolist())
    if kind != _OPAQUE and len(shape) < 2:
        raise ValueError("an array without a shape")
    return _Header(kind, shape, next(parts).decode("latin1"), bool(flags & _COMPLEX))


def _is_plain(body: memoryview, order: str, allowance: Allowance, in_cell: bool = False) -> bool:
    """Whether an array is of text or real numbers, or is a cell array of such, whose sizes are then counted.

    SciPy crashes the process if a part is missing or of an unknown type, so that is an error here.
    """
    if not body:
        return True
    header = _header(body, order)
    if header.complex or header.kind not in (_CELL, *_PLAIN) or (in_cell and header.kind in (_CELL, _SPARSE)):
        return False
    count = {_CELL: math.prod(header.shape), _SPARSE: 3}.get(header.kind, 1)
    parts = list(islice(_elements(body, order), 3, 3 + count + 1))
    types = {_MATRIX} if header.kind == _CELL else _VALUE_TYPES
    if len(parts) != count or any(kind not in types for kind, _ in parts):
        raise ValueError("an array's parts do not fit its class")
    if in_cell:
        allowance.spend(array_bytes(header.shape) - len(body))
    return header.kind != _CELL or all(_is_plain(cell, order, allowance, in_cell=True) for _, cell in parts)

"""What the variables of a .mat or .npz file mean: labelled rows, pictures, or both."""

import hashlib
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewface.datasets.listing.roles import Entry, entry_of
from fewface.datasets.readers.npz import Variables, read_npz
from fewface.datasets.readers.size_budget import ITEM_BYTES, Allowance
from fewface.errors import InputError
from fewface.text import counted, some

_USUAL = (("fea", "gnd"), ("X", "y"))  # names that settle which variables are the data and the labels
_OPTIONAL = ("roles", "role", "tags", "height")
_HOW_TO_SAVE = {
    ".npz": "Save only numbers and text: np.savez(path, X=np.stack(rows), y=np.array(names, dtype=str)).",
    ".mat": "Name the rows or images X and their labels y: numbers, or text made with cellstr.",
}


@dataclass(frozen=True)
class Arrays:
    """A file's entries, and for each its float32 row, its uint8 picture, or both."""

    entries: list[Entry]
    rows: np.ndarray | None
    pictures: Sequence[np.ndarray] | np.ndarray | None
    remarks: list[str]

    def picture(self, index: int) -> bytes:
        """A picture as a PGM or PPM file."""
        assert self.pictures is not None
        pixels = self.pictures[index]
        return f"P{3 + pixels.ndim}\n{pixels.shape[1]} {pixels.shape[0]}\n255\n".encode() + pixels.tobytes()

    def sha256(self, index: int) -> str:
        picture = b"" if self.pictures is None else self.picture(index)
        row = b"" if self.rows is None else self.rows[index].astype("<f4").tobytes()
        return hashlib.sha256(picture + row).hexdigest()


class _Unclear(Exception):
    """Variables that do not make a dataset. The message will list them."""


def read_arrays(path: Path) -> Arrays:
    """Read a file, and find its data and labels."""
    allowance = Allowance(path)
    try:
        variables = _variables(path, allowance)
        try:
            return _interpret(variables, path, allowance)
        except _Unclear as problem:
            held = some([f"{name}: {_describe(each)}" for name, each in variables.items()], 30, "\n  ")
            advice = _HOW_TO_SAVE[path.suffix.lower()]
            raise InputError(f"{path} {problem}. {advice} It holds:\n  {held or 'nothing'}") from None
    except MemoryError:
        raise InputError(f"There is not enough memory to read {path}.") from None


def _variables(path: Path, allowance: Allowance) -> Variables:
    reader = read_npz
    if path.suffix.lower() == ".mat":
        from h5py import is_hdf5

        from fewface.datasets.readers.matlab import read_mat
        from fewface.datasets.readers.matlab_hdf5 import read_hdf5

        reader = read_hdf5 if is_hdf5(path) else read_mat
    try:
        return reader(path, _wanted, allowance)
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # readers raise almost anything on damaged data
        raise InputError(f"{path} is damaged, or is no {path.suffix} file. Save it again.") from error


def _usual(names: Collection[str]) -> tuple[str, str] | None:
    spelt = {name.lower(): name for name in names}
    for pair in _USUAL:
        data, labels = (name if name in names else spelt.get(name.lower()) for name in pair)
        if data and labels:
            return data, labels
    return None


def _wanted(names: Collection[str]) -> list[str]:
    usual = _usual(names)
    return [name for name in names if not usual or name in usual or name.lower() in _OPTIONAL]


def _describe(variable: np.ndarray | str) -> str:
    if isinstance(variable, str):
        return variable
    kind = {"U": "text", "S": "text", "O": "cell"}.get(variable.dtype.kind, variable.dtype.name)
    return f"{variable.shape} {kind}"


def _is_numbers(array: np.ndarray) -> bool:
    return array.dtype.kind in "uifb" and array.size > 0


def _is_list(array: np.ndarray) -> bool:
    """Whether an array has one number or text for each of some things."""
    if array.dtype.kind == "O":
        return array.squeeze().ndim < 2 and all(c.size < 2 and c.dtype.kind in "uifbU" for c in array.flat)
    return array.squeeze().ndim < 2 and array.dtype.kind in "uifbUS"


def _items(array: np.ndarray, count: int, matlab: bool) -> Sequence[np.ndarray] | np.ndarray | None:
    """An array as `count` rows or images, the latter (height, width) or (height, width, 3), if it can be."""
    if array.dtype.kind == "O":
        cells = list(array.flat) if array.size == count and array.squeeze().ndim < 2 else []
        if not cells or not all(_is_numbers(cell) for cell in cells):
            return None
        if all(cell.squeeze().shape == (cells[0].size,) for cell in cells):
            return np.stack([cell.ravel() for cell in cells])
        return cells if all(cell.ndim > 1 and cell.shape[2:] in ((), (3,)) for cell in cells) else None
    array = array.squeeze() if count > 1 else array.squeeze()[None]
    if not _is_numbers(array) or not 2 <= array.ndim <= 4:
        return None
    # MATLAB stacks images along the last axis and NumPy along the first, which decides where both would fit.
    for axis in (-1, 0) if matlab and array.ndim > 2 else (0, -1) if matlab or array.ndim > 2 else (0,):
        items = np.moveaxis(array, axis, 0)
        if items.ndim == 4 and items.shape[3] != 3:
            items = np.moveaxis(items, 1, 3)
        if len(items) == count and items.shape[3:] in ((), (3,)):
            return items
    return None


def _pair(arrays: dict[str, np.ndarray], names: Collection[str], matlab: bool) -> tuple[str, str]:
    """The names of the data and of its labels."""
    if usual := _usual(names):
        data, labels = usual
        if unread := [name for name in usual if name not in arrays]:
            raise _Unclear(f"has {unread[0]} in a form that is not read")
        if not _is_list(arrays[labels]):
            raise _Unclear(f"must have one label for each image or row in {labels}")
        if _items(arrays[data], arrays[labels].size, matlab) is None:
            count = arrays[labels].size
            raise _Unclear(f"must have a row or image of numbers in {data} for each of the {count} labels")
        return usual
    free = {name: array for name, array in arrays.items() if name.lower() not in _OPTIONAL}
    lists = {name: array.size for name, array in free.items() if array.size > 1 and _is_list(array)}
    fitting = [
        (data, labels)
        for labels, count in lists.items()
        for data in free
        if data not in lists and _items(free[data], count, matlab) is not None
    ]
    pairs = [pair for pair in fitting if pair[1].lower() in ("y", "gnd", "label", "labels")] or fitting
    if len(pairs) != 1:
        raise _Unclear(
            "has several variables that could be the data or its labels"
            if pairs
            else "has no rows or images with a label for each"
        )
    return pairs[0]


def _text(value: object) -> str:
    if isinstance(value, np.ndarray):
        return _text(value.item()) if value.size else ""
    if isinstance(value, float):
        return "" if not math.isfinite(value) else str(int(value) if value.is_integer() else value)
    return (value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)).strip()


def _column(variables: Variables, names: Collection[str], count: int) -> list[str]:
    """The texts in the variable of one of these names; empty ones if there is none."""
    for name, array in variables.items():
        if name.lower() in names:
            if isinstance(array, str) or not _is_list(array) or array.size != count:
                raise _Unclear(f"must have {counted(count, 'value', 'values')} in {name}")
            return [_text(value) for value in array.ravel().tolist()]
    return [""] * count


def _interpret(variables: Variables, path: Path, allowance: Allowance) -> Arrays:
    matlab = path.suffix.lower() == ".mat"
    arrays = {name: array for name, array in variables.items() if not isinstance(array, str)}
    data, labels = _pair(arrays, variables, matlab)
    count = arrays[labels].size
    allowance.spend(count * ITEM_BYTES)
    items = _items(arrays[data], count, matlab)
    assert items is not None
    unit = "row" if items[0].ndim == 1 else "image"

    entries, problems = [], []
    people = [_text(value) for value in arrays[labels].ravel().tolist()]
    columns = people, _column(variables, ("roles", "role"), count), _column(variables, ("tags",), count)
    for number, (item, *texts) in enumerate(zip(items, *columns, strict=True), start=1):
        try:
            if item.dtype.kind == "f" and not np.abs(item).max() <= np.finfo(np.float32).max:
                raise InputError("its values must be finite, and some are NaN, infinite or beyond float32.")
            entries.append(entry_of(f"{unit} {number}", *texts))
        except InputError as error:
            problems.append(f"{unit} {number}: {error}")
    if problems:
        listed = some(problems, 30, separator="\n  ")
        raise InputError(f"{path} has {unit}s that cannot be used, counting from 1:\n  {listed}")
    height = _column(variables, ("height",), 1)[0]
    rows, pictures, remark = _rows_and_pictures(items, height, matlab, usual=data.lower() == "fea")
    return Arrays(entries, rows, pictures, [f"The variable {data} {remark}."] if remark else [])


def _rows_and_pictures(
    items: Sequence[np.ndarray] | np.ndarray, height: str, matlab: bool, usual: bool
) -> tuple[np.ndarray | None, Sequence[np.ndarray] | np.ndarray | None, str]:
    """Decide what the items are, and say so where the user may expect otherwise."""
    blocks = [items] if isinstance(items, np.ndarray) else items
    signed = any(block.min() < 0 for block in blocks)
    declare = "If they are pictures, save their height in a variable named height"
    if items[0].ndim > 1 and (height or not signed):
        size = "x".join(map(str, items[0].shape[:2]))
        return None, _eight_bit(items), f"was read as pictures, the first of {size} pixels (height x width)"
    if items[0].ndim > 1:
        if len({item.shape for item in items}) > 1:
            raise _Unclear(f"has cells of different shapes with negative values. {declare}")
        flat = np.asarray(items, np.float32).reshape(len(items), -1)
        return flat, None, f"has negative values, so its items are used as vectors. {declare}"

    rows = np.ascontiguousarray(items, np.float32)
    length = rows.shape[1]
    if height and not (height.isdecimal() and int(height) and length % int(height) == 0):
        raise _Unclear(f"has {length} pixels a row, which cannot be folded to the height {height}")
    side = int(height or math.isqrt(length))
    square = matlab and side * side == length
    if not (height or (square and not signed and (usual or (1 < rows.max() <= 255 and _is_whole(rows))))):
        return (
            rows,
            None,
            f"has rows that are used as vectors. {declare}" * (square or (matlab and not signed)),
        )
    pixels = np.asarray(_eight_bit(rows))
    if matlab:  # it stores an image column by column
        return rows, pixels.reshape(len(rows), -1, side).transpose(0, 2, 1), ""
    return rows, pixels.reshape(len(rows), side, -1), ""


def _is_whole(items: Sequence[np.ndarray] | np.ndarray) -> bool:
    return not any(item.dtype.kind == "f" and (item.astype(np.float32) % 1).any() for item in items)


def _eight_bit(items: Sequence[np.ndarray] | np.ndarray) -> list[np.ndarray]:
    """Values of 0 to 255 or 0 to 1 as they are; normalised, centred or 16-bit ones stretched."""
    low, peak = np.float32(min(item.min() for item in items)), np.float32(max(item.max() for item in items))
    if low >= 0 and 0.5 < peak <= 1:
        low, scale = np.float32(0), np.float32(255)
    elif low < 0 or peak > 255 or (peak < 32 and not _is_whole(items)):
        scale = np.float32(255 / (peak - low or 1))
    else:
        low, scale = np.float32(0), np.float32(1)
    return [np.rint((item.astype(np.float32) - low) * scale).astype(np.uint8) for item in items]

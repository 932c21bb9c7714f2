"""Interpreting the variables of a .mat, .npz or .npy file as labelled vectors, pictures, or both."""

import hashlib
import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewface.datasets.listing.roles import DatasetEntry, parse_entry
from fewface.datasets.readers.manifest_file import find_label_file, read_labels
from fewface.datasets.readers.npz import Variables, read_npy, read_npz
from fewface.datasets.readers.size_budget import ITEM_BYTES, SizeBudget, array_bytes
from fewface.errors import InputError
from fewface.text import format_count, join_truncated

Items = Sequence[np.ndarray] | np.ndarray  # One row or image for each label.

# Names that settle which variables are the data and the labels.
_STANDARD_NAMES = (("fea", "gnd"), ("X", "y"), ("X", "gnd"))
_LABEL_NAMES = ("y", "gnd", "label", "labels")  # Preferred for the labels if several variables would fit.
_OPTIONAL_NAMES = ("roles", "role", "tags", "height")
_HOW_TO_SAVE = {
    ".npz": "Save only numbers and text: np.savez(path, X=np.stack(rows), y=np.array(names, dtype=str)).",
    ".npy": "Here X is its array, and y is the labels in the file beside it. Both must be numbers or text.",
    ".mat": "Name the rows or images X and their labels y: numbers, or text made with cellstr.",
}


@dataclass(frozen=True)
class ArrayDataset:
    """The entries of an array file, with a vector, a picture or both for each."""

    entries: list[DatasetEntry]
    rows: np.ndarray | None  # float32, of shape (n_entries, n_features).
    pictures: Items | None  # Each is uint8, of shape (height, width) or (height, width, 3).
    remarks: list[str]  # Sentences on how the data was interpreted.

    def picture_file(self, index: int) -> bytes:
        """Return a picture as the bytes of a PGM or PPM file."""
        assert self.pictures is not None
        pixels = self.pictures[index]
        magic = "P5" if pixels.ndim == 2 else "P6"
        return f"{magic}\n{pixels.shape[1]} {pixels.shape[0]}\n255\n".encode() + pixels.tobytes()

    def sha256(self, index: int) -> str:
        """Return the hash of an entry's picture and vector together."""
        picture = b"" if self.pictures is None else self.picture_file(index)
        row = b"" if self.rows is None else self.rows[index].astype("<f4").tobytes()
        return hashlib.sha256(picture + row).hexdigest()


class _UnusableVariables(Exception):
    """The variables do not make a dataset. The message is written to follow the file's name."""


def read_arrays(path: Path) -> ArrayDataset:
    """Read an array file, and find its data and labels.

    If they cannot be found, raise an `InputError` that lists what the file holds.
    """
    budget = SizeBudget(path)
    try:
        variables = _read_variables(path, budget)
        try:
            return _interpret(variables, path, budget)
        except _UnusableVariables as problem:
            descriptions = [f"{name}: {_describe(variable)}" for name, variable in variables.items()]
            contents = join_truncated(descriptions, 30, "\n  ")
            advice = _HOW_TO_SAVE[path.suffix.lower()]
            raise InputError(f"{path} {problem}. {advice} It holds:\n  {contents or 'nothing'}") from None
    except MemoryError:
        raise InputError(f"There is not enough memory to read {path}.") from None


def _read_variables(path: Path, budget: SizeBudget) -> Variables:
    """Read a file's variables with the reader for its format, and report any failure as an `InputError`."""
    if path.suffix.lower() == ".npy":
        with _reporting_damage(path):
            data = read_npy(path, budget)
        return {"X": data, **_read_label_variables(find_label_file(path), budget)}
    reader = read_npz
    if path.suffix.lower() == ".mat":
        from h5py import is_hdf5

        from fewface.datasets.readers.matlab import read_mat
        from fewface.datasets.readers.matlab_hdf5 import read_hdf5

        reader = read_hdf5 if is_hdf5(path) else read_mat
    with _reporting_damage(path):
        return reader(path, _select_variables, budget)


def _read_label_variables(path: Path, budget: SizeBudget) -> Variables:
    """Return the labels in the file beside an .npy file as the variable y, with any roles and tags."""
    if path.suffix.lower() == ".npy":
        with _reporting_damage(path):
            return {"y": read_npy(path, budget)}
    rows = read_labels(path)
    if not rows:
        raise InputError(f"{path} holds no labels.")
    columns = {"y": [r.person for r in rows], "roles": [r.role for r in rows], "tags": [r.tags for r in rows]}
    variables: Variables = {}
    for name, texts in columns.items():
        if name == "y" or any(texts):
            budget.spend(array_bytes([len(texts), max(map(len, texts))]))
            variables[name] = np.array(texts)
    return variables


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    """Turn a library's failure to read a file into an `InputError`."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # The libraries raise almost any type of error on damaged data.
        raise InputError(f"{path} is damaged, or is not a {path.suffix} file. Save it again.") from error


def _standard_names(names: Collection[str]) -> tuple[str, str] | None:
    """Return the first pair of `_STANDARD_NAMES` that a file has, in any letter case, as it spells them."""
    by_lower_case = {name.lower(): name for name in names}
    for pair in _STANDARD_NAMES:
        data, labels = (name if name in names else by_lower_case.get(name.lower()) for name in pair)
        if data and labels:
            return data, labels
    return None


def _select_variables(names: Collection[str]) -> list[str]:
    """Return the variables to read: the standard and optional ones or, without standard names, all."""
    standard = _standard_names(names)
    if not standard:
        return list(names)
    return [name for name in names if name in standard or name.lower() in _OPTIONAL_NAMES]


def _describe(variable: np.ndarray | str) -> str:
    if isinstance(variable, str):
        return variable
    kind = {"U": "text", "S": "text", "O": "cell"}.get(variable.dtype.kind, variable.dtype.name)
    return f"{variable.shape} {kind}"


def _is_numeric(array: np.ndarray) -> bool:
    return array.dtype.kind in "uifb" and array.size > 0


def _is_list(array: np.ndarray) -> bool:
    """Return whether an array is a one-dimensional list of numbers or texts, as labels are."""
    if array.dtype.kind == "O":
        return array.squeeze().ndim < 2 and all(
            cell.size < 2 and cell.dtype.kind in "uifbU" for cell in array.flat
        )
    return array.squeeze().ndim < 2 and array.dtype.kind in "uifbUS"


def _split_items(array: np.ndarray, count: int, matlab: bool) -> Items | None:
    """Return an array as `count` rows or images, or None if its shape does not allow that.

    An image has the shape (height, width) or (height, width, 3). `matlab` says that the file is a .mat file.
    """
    if array.dtype.kind == "O":
        return _split_cells(array, count)
    array = array.squeeze() if count > 1 else array.squeeze()[None]
    if not _is_numeric(array) or not 2 <= array.ndim <= 4:
        return None
    # The axes along which the items may run, in order of preference.
    axes: tuple[int, ...]
    if matlab and array.ndim > 2:  # MATLAB stacks images along the last axis, and NumPy along the first.
        axes = (-1, 0)
    elif matlab or array.ndim > 2:
        axes = (0, -1)
    else:
        axes = (0,)
    for axis in axes:
        items = np.moveaxis(array, axis, 0)
        if items.ndim == 4 and items.shape[3] != 3:  # The colour channels may come first.
            items = np.moveaxis(items, 1, 3)
        if len(items) == count and items.shape[3:] in ((), (3,)):
            return items
    return None


def _split_cells(array: np.ndarray, count: int) -> Items | None:
    """Return a cell array as `count` rows or images, or None if it holds anything else."""
    cells = list(array.flat) if array.size == count and array.squeeze().ndim < 2 else []
    if not cells or not all(_is_numeric(cell) for cell in cells):
        return None
    if all(cell.squeeze().shape == (cells[0].size,) for cell in cells):
        return np.stack([cell.ravel() for cell in cells])
    return cells if all(cell.ndim > 1 and cell.shape[2:] in ((), (3,)) for cell in cells) else None


def _find_data_and_labels(
    arrays: dict[str, np.ndarray], names: Collection[str], matlab: bool
) -> tuple[str, str]:
    """Return the names of the variables that hold the data and the labels.

    Standard names decide. Without them, exactly one pair of variables must have shapes that fit. `names` are
    those of all variables, including any that are not among `arrays` because they could not be read.
    """
    if standard := _standard_names(names):
        data, labels = standard
        if unread := [name for name in standard if name not in arrays]:
            raise _UnusableVariables(f"has {unread[0]} in a form that is not supported")
        if not _is_list(arrays[labels]):
            raise _UnusableVariables(f"must have one label for each image or row in {labels}")
        count = arrays[labels].size
        if _split_items(arrays[data], count, matlab) is None:
            raise _UnusableVariables(
                f"must have a row or image of numbers in {data} for each of the {count} labels"
            )
        return standard
    candidates = {name: array for name, array in arrays.items() if name.lower() not in _OPTIONAL_NAMES}
    list_sizes = {
        name: array.size for name, array in candidates.items() if array.size > 1 and _is_list(array)
    }
    fitting = [
        (data, labels)
        for labels, count in list_sizes.items()
        for data in candidates
        if data not in list_sizes and _split_items(candidates[data], count, matlab) is not None
    ]
    pairs = [(data, labels) for data, labels in fitting if labels.lower() in _LABEL_NAMES] or fitting
    if not pairs:
        raise _UnusableVariables("has no rows or images with a label for each")
    if len(pairs) > 1:
        raise _UnusableVariables("has several variables that could be the data or its labels")
    return pairs[0]


def _to_text(value: object) -> str:
    """Return a label or other value as text. 7.0 gives "7", and NaN, infinity or an empty cell gives ""."""
    if isinstance(value, np.ndarray):
        return _to_text(value.item()) if value.size else ""
    if isinstance(value, float):
        if not math.isfinite(value):
            return ""
        return str(int(value) if value.is_integer() else value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    return str(value).strip()


def _optional_texts(variables: Variables, names: Collection[str], count: int) -> list[str]:
    """Return the `count` values of the variable with one of these names as texts, or else empty texts."""
    for name, array in variables.items():
        if name.lower() in names:
            if isinstance(array, str) or not _is_list(array) or array.size != count:
                raise _UnusableVariables(f"must have {format_count(count, 'value', 'values')} in {name}")
            return [_to_text(value) for value in array.ravel().tolist()]
    return [""] * count


def _interpret(variables: Variables, path: Path, budget: SizeBudget) -> ArrayDataset:
    """Build a dataset from a file's variables, or raise one error that lists the items that are invalid."""
    matlab = path.suffix.lower() == ".mat"
    arrays = {name: array for name, array in variables.items() if not isinstance(array, str)}
    data, labels = _find_data_and_labels(arrays, variables, matlab)
    count = arrays[labels].size
    budget.spend(count * ITEM_BYTES)
    items = _split_items(arrays[data], count, matlab)
    assert items is not None
    unit = "row" if items[0].ndim == 1 else "image"

    people = [_to_text(value) for value in arrays[labels].ravel().tolist()]
    roles = _optional_texts(variables, ("roles", "role"), count)
    tags = _optional_texts(variables, ("tags",), count)
    entries, problems = [], []
    for number, (item, *texts) in enumerate(zip(items, people, roles, tags, strict=True), start=1):
        try:
            if item.dtype.kind == "f" and not np.abs(item).max() <= np.finfo(np.float32).max:
                raise InputError("its values must be finite, and some are NaN, infinite or beyond float32.")
            entries.append(parse_entry(f"{unit} {number}", *texts))
        except InputError as error:
            problems.append(f"{unit} {number}: {error}")
    if problems:
        listed = join_truncated(problems, 30, separator="\n  ")
        raise InputError(f"{path} has {unit}s that cannot be used, counting from 1:\n  {listed}")
    height = _optional_texts(variables, ("height",), 1)[0]
    rows, pictures, remark = _rows_and_pictures(items, height, matlab, named_fea=data.lower() == "fea")
    return ArrayDataset(entries, rows, pictures, [f"The variable {data} {remark}."] if remark else [])


def _rows_and_pictures(
    items: Items, height: str, matlab: bool, named_fea: bool
) -> tuple[np.ndarray | None, Items | None, str]:
    """Decide whether the items are vectors, pictures or both, by the rules in docs/datasets.md.

    Return the rows, the pictures, and a remark wherever the user may have expected otherwise. `height` is the
    text of the variable of that name, or "".
    """
    blocks = [items] if isinstance(items, np.ndarray) else items
    has_negatives = any(block.min() < 0 for block in blocks)
    hint = "If they are pictures, save their height in a variable named height"
    if items[0].ndim > 1 and (height or not has_negatives):
        size = "x".join(map(str, items[0].shape[:2]))
        return None, _to_uint8(items), f"was read as pictures, the first of {size} pixels (height x width)"
    if items[0].ndim > 1:
        if len({item.shape for item in items}) > 1:
            raise _UnusableVariables(f"has cells of different shapes with negative values. {hint}")
        flat = np.asarray(items, np.float32).reshape(len(items), -1)
        return flat, None, f"has negative values, so its items are used as vectors. {hint}"

    rows = np.ascontiguousarray(items, np.float32)
    length = rows.shape[1]
    if height and not (height.isdecimal() and int(height) and length % int(height) == 0):
        raise _UnusableVariables(
            f"has {length} pixels per row, which cannot be reshaped to the height {height}"
        )
    side = int(height or math.isqrt(length))
    if not height:
        is_square = side * side == length
        may_be_pictures = matlab and is_square and not has_negatives
        if not (may_be_pictures and (named_fea or _are_grey_levels(rows))):
            needs_remark = matlab and (is_square or not has_negatives)
            return rows, None, f"has rows that are used as vectors. {hint}" if needs_remark else ""
    pixels = np.asarray(_to_uint8(rows))
    if matlab:  # MATLAB stores an image column by column.
        return rows, pixels.reshape(len(rows), -1, side).transpose(0, 2, 1), ""
    return rows, pixels.reshape(len(rows), side, -1), ""


def _are_grey_levels(rows: np.ndarray) -> bool:
    return bool(1 < rows.max() <= 255) and _are_whole_numbers(rows)


def _are_whole_numbers(items: Items) -> bool:
    return not any(item.dtype.kind == "f" and (item.astype(np.float32) % 1).any() for item in items)


def _to_uint8(items: Items) -> list[np.ndarray]:
    """Convert pictures to grey levels of 0 to 255, all with the same scale.

    Values of 0 to 255 are kept, and those of 0 to 1 are multiplied by 255. Any other range, as of normalized,
    centred or 16-bit pictures, is stretched. Fractions count as normalized if they all stay below 32.
    """
    low = np.float32(min(item.min() for item in items))
    peak = np.float32(max(item.max() for item in items))
    if low >= 0 and 0.5 < peak <= 1:
        low, scale = np.float32(0), np.float32(255)
    elif low < 0 or peak > 255 or (peak < 32 and not _are_whole_numbers(items)):
        scale = np.float32(255 / (peak - low or 1))
    else:
        low, scale = np.float32(0), np.float32(1)
    return [np.rint((item.astype(np.float32) - low) * scale).astype(np.uint8) for item in items]

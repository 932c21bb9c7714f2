"""Label conversions that never change a label's value, so that two people can never be merged."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fewface.errors import InputError

# What the labels of each NumPy dtype kind are. One gallery cannot hold both numbers and strings.
_LABEL_KINDS = dict.fromkeys("biuf", "numbers") | dict.fromkeys("UTO", "strings")


def exact_labels(y: ArrayLike, converted: np.ndarray) -> np.ndarray:
    """Return the labels `y` in a new array, given the array that scikit-learn converted them to.

    That conversion can round large integers to floats, and it turns numbers among strings into strings.
    """
    kind = converted.dtype.kind
    may_be_inexact = kind == "O" or (kind in "fU" and not isinstance(y, np.ndarray))
    if not may_be_inexact:
        return converted.copy()
    values = [item.item() if isinstance(item, np.generic) else item for item in np.asarray(y, object).flat]
    if len({isinstance(value, str) for value in values}) > 1:
        raise InputError("The labels mix strings with other values. Use only strings or only whole numbers.")
    if kind != "f":
        return _exact_array(values, [converted.dtype, object])
    has_floats = any(isinstance(value, float) for value in values)
    return _exact_array(values, [converted.dtype if has_floats else np.int64, np.int64, np.uint64])


def concatenate_labels(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Append `new` labels to a gallery's `old` ones, in a dtype that holds all of them exactly.

    >>> concatenate_labels(np.array([1]), np.array([2**63 + 1], np.uint64)).tolist()
    [1, 9223372036854775809]
    """
    old_kind, new_kind = (_LABEL_KINDS.get(labels.dtype.kind, labels.dtype.name) for labels in (old, new))
    if old_kind != new_kind:
        raise InputError(f"New labels must be of the gallery's kind, {old_kind}, but these are {new_kind}.")
    if old_kind != "numbers":
        return np.concatenate([old, new])
    with suppress(InputError):
        return np.concatenate([old, _exact_array(new.tolist(), [old.dtype])])
    wider_dtypes: list[DTypeLike] = [np.int64, np.uint64]
    if old.dtype.kind == "f":
        wider_dtypes.insert(0, np.float64)
    return _exact_array(old.tolist() + new.tolist(), wider_dtypes)


def normalize_dtype(labels: np.ndarray) -> np.ndarray:
    """Convert labels to a dtype whose width says nothing about other labels that were stored with them.

    >>> normalize_dtype(np.array(["ann", "Maximilian"])[:1]).dtype.itemsize // 4
    3
    """
    if labels.dtype.kind == "U":
        return np.array(labels.tolist())
    if labels.dtype.kind in "iu":
        return labels.astype(np.int64 if int(labels.max()) < 2**63 else np.uint64)
    return labels.astype(np.float64) if labels.dtype.kind == "f" else labels


def _exact_array(values: list[Any], dtypes: Iterable[DTypeLike]) -> np.ndarray:
    """Return `values` as an array of the first of `dtypes` that changes none of them."""
    for dtype in dtypes:
        with suppress(OverflowError), np.errstate(all="ignore"):
            array = np.array(values, object).astype(dtype)
            if array.tolist() == values:  # Python compares integers with floats exactly, unlike NumPy.
                return array
    raise InputError(
        f"No NumPy number type holds all of these labels exactly: they range from {min(values)} to "
        f"{max(values)}. Use strings as labels."
    )

"""Serializing a fitted scorer into the gallery file, so that opening a gallery needs no new fit.

A scorer can be stored if it consists of arrays, numbers, strings, None, lists, and the *records* (named
tuples and dataclasses) of `fewface.classifiers`. Its arrays become ``fitted/0``, ``fitted/1`` and so on, and
``fitted/layout`` describes the rest in JSON. Reading calls nothing but the records' constructors, which check
the shapes that the compiled kernels rely on.

The file may have been written by another version of fewface. This module drops a scorer whose records have
other names or fields than the code's, and `GalleryContents.fit` drops one that does not give the gallery's
check score. One score cannot reveal every change, so rename a record's field when its meaning changes.
"""

import dataclasses
import json
from collections.abc import Mapping
from importlib import import_module
from typing import Any
from zipfile import BadZipFile

import numpy as np

_KEY_PREFIX = "fitted/"
_LAYOUT_KEY = f"{_KEY_PREFIX}layout"
_RECORD_PACKAGE = "fewface.classifiers."  # A file can name no class, and import no module, outside it.
# What rebuilding a damaged or outdated scorer can raise.
_REBUILD_ERRORS = (
    AttributeError,
    BadZipFile,
    ImportError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


def scorer_to_arrays(scorer: Any, people: np.ndarray) -> dict[str, np.ndarray]:
    """Return the scorer as named arrays, or an empty dictionary if it holds an object that cannot be stored.

    `people` has the person index of each sample that the scorer was fitted on.
    """
    arrays: dict[str, np.ndarray] = {}
    try:
        layout = {"people": people.tolist(), "scorer": _serialize(scorer, arrays)}
    except TypeError:
        return {}
    arrays[_LAYOUT_KEY] = np.frombuffer(json.dumps(layout).encode(), np.uint8)
    return arrays


def scorer_from_arrays(arrays: Mapping[str, np.ndarray], people: np.ndarray) -> Any:
    """Return the stored scorer, or None if it is absent, cannot be rebuilt, or is for other `people`."""
    try:
        layout = json.loads(arrays[_LAYOUT_KEY].tobytes())
        if layout["people"] != people.tolist():
            return None
        scorer = _deserialize(layout["scorer"], arrays)
    except _REBUILD_ERRORS:
        return None
    return scorer if hasattr(scorer, "class_scores") else None


def _serialize(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Return the value's description for JSON, and put any arrays in it into `arrays`."""
    if isinstance(value, np.ndarray):
        key = f"{_KEY_PREFIX}{len(arrays)}"
        arrays[key] = value
        return {"array": key}
    if isinstance(value, list):
        return [_serialize(item, arrays) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, float | int | str | None):
        return value
    record = type(value)
    fields = {name: _serialize(getattr(value, name), arrays) for name in _field_names(record)}
    return {"module": record.__module__, "record": record.__name__, "fields": fields}


def _deserialize(description: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Return the value that `_serialize` described."""
    match description:
        case list():
            return [_deserialize(item, arrays) for item in description]
        case {"array": key}:
            return arrays[key]
        case {"module": str(module), "record": name, "fields": fields} if module.startswith(_RECORD_PACKAGE):
            record = getattr(import_module(module), name)
            if set(fields) != set(_field_names(record)):
                raise ValueError(f"The fields of {name} have changed since it was stored.")
            return record(**{field: _deserialize(value, arrays) for field, value in fields.items()})
        case dict():
            raise ValueError("The layout names something that is neither an array nor a classifier's record.")
    return description


def _field_names(record: type) -> list[str]:
    """Return the names of a record's fields. Raise a `TypeError` if it is not a record of the classifiers."""
    if not record.__module__.startswith(_RECORD_PACKAGE):
        raise TypeError(f"{record} is not a record of a classifier.")
    if hasattr(record, "_fields"):
        return list(record._fields)
    return [field.name for field in dataclasses.fields(record)]

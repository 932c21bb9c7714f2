"""Serializing a fitted scorer into the gallery file, so that opening a gallery needs no new fit.

The scorer may hold only arrays, numbers, lists, and the records (named tuples and dataclasses) of
`fewface.classifiers`. Reading calls nothing but the records' constructors, which check what kernels rely on.
"""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

import fewface

_PREFIX, _RECORDS = "fitted/", "fewface.classifiers."
_DAMAGE = (AttributeError, BadZipFile, ImportError, LookupError, RecursionError, TypeError, ValueError)


def scorer_to_arrays(scorer: Any, people: np.ndarray) -> dict[str, np.ndarray]:
    """Return the scorer as named arrays, or an empty dictionary if it holds any other kind of object."""
    arrays: dict[str, np.ndarray] = {}

    def described(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := f"{_PREFIX}{len(arrays)}"] = value
            return {"array": name}
        if isinstance(value, list):
            return list(map(described, value))
        if isinstance(value, np.generic | float | int | str | None):
            return value.item() if isinstance(value, np.generic) else value
        kind = type(value)
        fields = {name: described(getattr(value, name)) for name in _fields_of(kind)}
        return {"module": kind.__module__, "record": kind.__name__, "fields": fields}

    try:
        layout = {"code": _source_digest(), "people": people.tolist(), "scorer": described(scorer)}
    except TypeError:
        return {}
    return arrays | {f"{_PREFIX}layout": np.frombuffer(json.dumps(layout).encode(), np.uint8)}


def scorer_from_arrays(stored: Mapping[str, np.ndarray], people: np.ndarray) -> Any:
    """Return the stored scorer, or None if it is damaged, or was fitted by other code or on other labels."""

    def built(value: Any) -> Any:
        match value:
            case list():
                return list(map(built, value))
            case {"array": name}:
                return stored[name]
            case {"module": str(module), "record": name, "fields": fields} if module.startswith(_RECORDS):
                kind = getattr(import_module(module), name)
                return kind(*[built(fields[field]) for field in _fields_of(kind)])
        return value

    with suppress(*_DAMAGE):
        layout = json.loads(stored[f"{_PREFIX}layout"].tobytes())
        if layout["code"] == _source_digest() and layout["people"] == people.tolist():
            scorer = built(layout["scorer"])
            return scorer if hasattr(scorer, "class_scores") else None
    return None


def _fields_of(kind: type) -> list[str]:
    if not kind.__module__.startswith(_RECORDS):
        raise TypeError(f"{kind} is no record of a classifier.")
    return getattr(kind, "_fields", None) or [field.name for field in dataclasses.fields(kind)]


@cache
def _source_digest() -> str:
    files = sorted(Path(fewface.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()

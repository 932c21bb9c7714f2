"""The field's MATLAB files: `fea` holds an image a row, column by column, and `gnd` the labels."""

import hashlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fewface.datasets.listing import Note, Record
from fewface.datasets.memo import remembered
from fewface.errors import InputError


def list_mat(path: Path, cache: Path) -> tuple[list[Record], list[Note]]:
    """Give a record for each row. There are no notes."""
    return [Record(*fields) for fields in remembered(_hash_rows, [path], path, cache)[0]], []


def _hash_rows(path: Path) -> list[tuple[str, str, str]]:
    return [(name, person, hashlib.sha256(image).hexdigest()) for name, person, image in read_mat(path)]


def read_mat(path: Path) -> Iterator[tuple[str, str, bytes]]:
    """Give each row's name, its person, and its image as a PGM file."""
    from scipy.io import loadmat

    try:
        variables = loadmat(path, squeeze_me=True, variable_names=["fea", "gnd", "height"])
    except Exception as error:  # scipy raises almost anything on damaged data
        raise InputError(f"{path} is damaged, or in MATLAB's 7.3 format. Save it again with -v7.") from error
    if not {"fea", "gnd"} <= variables.keys():
        raise InputError(f"{path} must hold the variables fea (an image a row) and gnd (a label an image).")
    people = _labels(variables["gnd"], path)
    rows = _grey_rows(variables["fea"], len(people), path)
    pixels = rows.shape[1]
    height = variables.get("height", math.sqrt(pixels))
    if not isinstance(height, int | float) or height < 1 or height % 1 or pixels % height:
        raise InputError(
            f"{path} has {pixels} pixels a row, which does not give the images' shape. "
            "Save their height in it as a variable named height."
        )
    height, width = int(height), int(pixels // height)
    header = f"P5\n{width} {height}\n255\n".encode()
    for number, (person, row) in enumerate(zip(people, rows, strict=True), start=1):
        yield f"row {number}", person, header + row.reshape(width, height).T.tobytes()


def _labels(gnd: Any, path: Path) -> list[str]:
    import numpy as np

    labels = np.atleast_1d(gnd)
    if labels.ndim > 1 or (labels.dtype.kind == "f" and not np.isfinite(labels).all()):
        raise InputError(f"gnd in {path} must be one label for each image, with none missing.")
    return [str(int(x) if isinstance(x, float) and x.is_integer() else x).strip() for x in labels.tolist()]


def _grey_rows(fea: Any, count: int, path: Path) -> Any:
    import numpy as np
    from scipy.sparse import issparse

    rows = np.asarray(fea.toarray() if issparse(fea) else fea)
    if (
        rows.ndim != 2
        or count not in rows.shape
        or rows.dtype.kind not in "uif"
        or not np.isfinite(rows).all()
    ):
        raise InputError(
            f"fea in {path} must be finite numbers, a row for each of the {count} labels in gnd; "
            f"its shape is {rows.shape}."
        )
    rows = (rows if len(rows) == count else rows.T).astype(np.float32)
    low, peak = rows.min(), rows.max()
    if low >= 0 and 0.5 < peak <= 1:
        rows *= 255
    elif low < 0 or peak > 255 or ((rows % 1).any() and peak < 32):
        rows = (rows - low) * (255 / (peak - low or 1))  # normalised, centred or 16-bit values
    return np.rint(rows).astype(np.uint8)

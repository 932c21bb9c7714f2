"""The file of a `ChiSquareIndex`: HDF5, whose rows can be mapped into memory. Nothing in it is pickled."""

import json
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from fewface.errors import InputError
from fewface.files.private import replacing_privately
from fewface.kernels.jit import frozen
from fewface.kernels.simd import LANES
from fewface.search.index.codes import PANEL, Coder
from fewface.search.index.inverted_lists import Coded

FORMAT, VERSION = "fewface-index", 1
_CODED = {"codes": np.int32, "lists": np.int64, "centres": np.int32}


class Saved(NamedTuple):
    """All of an index but its rows."""

    params: dict[str, Any]
    labels: np.ndarray
    feature_names: list[str] | None
    coder: Coder
    coded: Coded
    n_trained: int  # The coder was learned from this many leading rows. It is 0 if the file does not say.


def write(path: Path, saved: Saved, blocks: Iterable[np.ndarray]) -> None:
    """Replace the file at `path` in one step. `blocks` are the rows, a few at a time."""
    axes, curves, *numbers = saved.coder
    header = {"format": FORMAT, "version": VERSION, "params": saved.params, "coder": numbers}
    header |= {"labels": saved.labels, "dtype": saved.labels.dtype.str, "feature_names": saved.feature_names}
    # The random salt keeps a fingerprint of this file, which a pickle may hold, from confirming its content.
    header |= {"n_trained": saved.n_trained, "salt": uuid.uuid4().hex}
    text = json.dumps(header, default=lambda value: value.tolist())
    arrays = {"header": np.frombuffer(text.encode(), np.uint8), "axes": axes, "curves": curves}
    with (
        replacing_privately(path) as temporary,
        h5py.File(temporary, "w", alignment_threshold=1, alignment_interval=64) as file,
    ):
        for name, array in (arrays | {name: getattr(saved.coded, name) for name in _CODED}).items():
            file.create_dataset(name, data=array, fletcher32=array.size > 0)
        rows, first = file.create_dataset("rows", (len(saved.labels), curves.shape[1]), "<f4"), 0
        for block in blocks:
            rows[first : first + len(block)] = block
            first += len(block)


def read(path: Path) -> tuple[Saved, np.ndarray]:
    """The index, and its rows as a read-only memory map."""
    if not path.is_file():
        raise InputError(f"There is no index {path}.")
    try:
        with path.open("rb") as opened, h5py.File(opened, "r") as file:
            header = json.loads(file["header"][:].tobytes())
            if header["format"] == FORMAT and header["version"] > VERSION:
                raise InputError(
                    f"{path} has format version {header['version']}, and this fewface reads up to {VERSION}. "
                    "Upgrade fewface."
                )
            rows = frozen(np.memmap(opened, "<f4", "r", file["rows"].id.get_offset(), file["rows"].shape))
            coder = Coder(frozen(file["axes"][:], np.int32), frozen(file["curves"][:]), *header["coder"])
            coded = Coded(
                np.arange(len(rows)), *(file[name][:].astype(kind) for name, kind in _CODED.items())
            )
        labels = np.array(header["labels"], header["dtype"])
        saved = Saved(
            header["params"], labels, header["feature_names"], coder, coded, header.get("n_trained", 0)
        )
        if header["format"] != FORMAT or not _fits(saved, *rows.shape):
            raise ValueError
    except (InputError, PermissionError):
        raise
    except (OSError, KeyError, ValueError, TypeError):
        raise InputError(f"{path} is not a fewface index, or it is damaged. It was left as it is.") from None
    return saved, rows


def _fits(saved: Saved, n: int, d: int) -> bool:
    """The kernels check no bounds."""
    coder, coded = saved.coder, saved.coded
    width = LANES * len(coder.axes)
    shapes = [own.shape for own in (saved.labels, coder.axes[0], coder.curves, coded.codes, coded.lists)]
    return (
        shapes == [(n,), ((d + 1) // 2, PANEL), (4, d), (n, width), (n,)]
        and 0 <= saved.n_trained <= n
        and coded.centres.shape[1:] == Coded.none(width).centres.shape[1:]
        and 0 <= coded.lists.min() <= coded.lists.max() < max(1, len(coded.centres))
    )

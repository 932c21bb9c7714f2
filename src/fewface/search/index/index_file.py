"""Read and write the file of a `ChiSquareIndex`: HDF5, with features that can be mapped into memory.

Nothing in it is pickled. The names of its datasets and header keys are a stored format, which
``docs/index-reference.md`` describes, so some differ from the names in the code.
"""

import json
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from fewface.errors import InputError
from fewface.files.private import atomic_write_private
from fewface.kernels.jit import as_read_only
from fewface.kernels.simd import LANES
from fewface.search.index.codes import TILE_ROWS, Encoder
from fewface.search.index.inverted_lists import EncodedImages

FORMAT = "fewface-index"
VERSION = 2
_VERSION_1_CENTROID_PAIRS = 32  # The lists of format 1 were made from only this much of each code.


class SavedIndex(NamedTuple):
    """Everything in an index file except the gallery's features."""

    params: dict[str, Any]  # The estimator's parameters.
    labels: np.ndarray
    feature_names: list[str] | None
    encoder: Encoder
    images: EncodedImages
    n_trained: int  # The encoder was learned from this many leading rows. It is 0 if the file does not say.
    tuned_ratios: dict[float, list[float] | None]  # What `pruning.tune_ratios` gave for each recall.


def write(path: Path, saved: SavedIndex, blocks: Iterable[np.ndarray]) -> None:
    """Replace the file at `path` in one step. `blocks` yields the gallery's features, some rows at a time."""
    axes, phi_params, *encoder_scalars = saved.encoder
    header = {
        "format": FORMAT,
        "version": VERSION,
        "params": saved.params,
        "coder": encoder_scalars,
        "labels": saved.labels,
        "dtype": saved.labels.dtype.str,
        "feature_names": saved.feature_names,
        "n_trained": saved.n_trained,
        "tuned_ratios": list(saved.tuned_ratios.items()),
        # The salt keeps this file's fingerprint, which a pickle may hold, from confirming its content.
        "salt": uuid.uuid4().hex,
    }
    header_json = json.dumps(header, default=lambda value: value.tolist())
    arrays = {
        "header": np.frombuffer(header_json.encode(), np.uint8),
        "axes": axes,
        "curves": phi_params,
        "codes": saved.images.codes,
        "lists": saved.images.list_ids,
        "centres": saved.images.centroids,
    }
    with (
        atomic_write_private(path) as temporary,
        h5py.File(temporary, "w", alignment_threshold=1, alignment_interval=64) as file,
    ):
        for name, array in arrays.items():
            file.create_dataset(name, data=array, fletcher32=array.size > 0)
        rows = file.create_dataset("rows", (len(saved.labels), phi_params.shape[1]), "<f4")
        start = 0
        for block in blocks:
            rows[start : start + len(block)] = block
            start += len(block)


def read(path: Path) -> tuple[SavedIndex, np.ndarray]:
    """Return the index at `path`, and its gallery's features as a read-only memory map."""
    if not path.is_file():
        raise InputError(f"There is no index file at {path}.")
    try:
        with path.open("rb") as opened, h5py.File(opened, "r") as file:
            header = json.loads(file["header"][:].tobytes())
            if header["format"] == FORMAT and header["version"] > VERSION:
                raise InputError(
                    f"{path} has format version {header['version']}, and this fewface reads up to {VERSION}. "
                    "Upgrade fewface."
                )
            rows = as_read_only(
                np.memmap(opened, "<f4", "r", file["rows"].id.get_offset(), file["rows"].shape)
            )
            encoder = Encoder(
                as_read_only(file["axes"][:], np.int32), as_read_only(file["curves"][:]), *header["coder"]
            )
            images = EncodedImages(
                rows=np.arange(len(rows)),
                codes=file["codes"][:].astype(np.int32),
                list_ids=file["lists"][:].astype(np.int64),
                centroids=file["centres"][:].astype(np.int32),
            )
        labels = np.array(header["labels"], header["dtype"])
        n_trained = header.get("n_trained", 0)
        tuned_ratios = dict(header.get("tuned_ratios", []))
        saved = SavedIndex(
            header["params"], labels, header["feature_names"], encoder, images, n_trained, tuned_ratios
        )
        if header["format"] != FORMAT or not _is_consistent(saved, *rows.shape):
            raise ValueError
    except (InputError, PermissionError):
        raise
    except (OSError, KeyError, ValueError, TypeError):
        raise InputError(f"{path} is not a fewface index, or it is damaged. It was left as it is.") from None
    return saved, rows


def _is_consistent(saved: SavedIndex, n: int, d: int) -> bool:
    """Return whether the arrays suit `n` images of `d` features. The kernels check no bounds themselves."""
    encoder, images = saved.encoder, saved.images
    n_pairs = LANES * len(encoder.axes)
    return (
        encoder.axes[0].shape == ((d + 1) // 2, TILE_ROWS)
        and encoder.phi_params.shape == (4, d)
        and saved.labels.shape == images.list_ids.shape == (n,)
        and images.codes.shape == (n, n_pairs)
        and 0 <= saved.n_trained <= n
        and images.centroids.shape[1:] in ((n_pairs,), (min(n_pairs, _VERSION_1_CENTROID_PAIRS),))
        and all(
            ratios is None or len(ratios) == len(encoder.axes) + 4 for ratios in saved.tuned_ratios.values()
        )
        and 0 <= images.list_ids.min() <= images.list_ids.max() < max(1, len(images.centroids))
    )

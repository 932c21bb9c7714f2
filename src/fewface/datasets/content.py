"""Reading the files that a listing names."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from fewface.datasets.catalog import BUILTIN
from fewface.datasets.listing import Listing, Record
from fewface.datasets.matlab import read_mat
from fewface.datasets.wording import some
from fewface.errors import InputError


def _read_own(listing: Listing, names: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    if listing.location.suffix.lower() == ".mat" and not listing.location.is_dir():
        return ((name, image) for name, _, image in read_mat(listing.location))
    folder = listing.location if listing.location.is_dir() else listing.location.parent
    return ((name, (folder / name).read_bytes()) for name in names if (folder / name).is_file())


def read_records(listing: Listing, records: Iterable[Record]) -> Iterator[tuple[Record, bytes]]:
    """Give each record once with its content, in the order that reads fastest.

    Raises InputError at the end if files changed or went after they were listed.
    """
    waiting = {record.name: record for record in records}
    if not waiting:
        return
    names = list(waiting)
    files = (
        BUILTIN[listing.source].read(listing.location, names)
        if listing.builtin
        else _read_own(listing, names)
    )
    for name, content in files:
        if name in waiting and hashlib.sha256(content).hexdigest() == waiting[name].sha256:
            yield waiting.pop(name), content
    if waiting:
        raise InputError(
            f"Files in {listing.location} changed or went after they were listed: {some(list(waiting))}. "
            "Run the command again."
        )


def read_rows(listing: Listing) -> np.ndarray:
    """The dataset's own rows, unchanged: a float32 array with one for each record, in their order."""
    raise InputError(f"{listing.source} holds photos, and no rows of its own.")

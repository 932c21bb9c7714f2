"""What each photo is used for in a split."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing.records import Record


class Role(IntEnum):
    """What a photo is used for in one split."""

    UNUSED = 0
    GALLERY = 1
    PROBE = 2
    STRANGER = 3  # A probe of someone who is not in the gallery.
    GENERIC = 4  # A photo of someone outside the gallery, which a method may learn from.
    POOLED = 5  # A further photo of a pooled probe, whose first photo is a PROBE or a STRANGER.


def number_people(records: tuple[Record, ...]) -> tuple[list[str], NDArray[np.int64]]:
    """Return the people's names in order of first appearance, and each record's index into those names."""
    numbers: dict[str, int] = {}
    person = [numbers.setdefault(record.person, len(numbers)) for record in records]
    return list(numbers), np.array(person)


def mark_probes(roles: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Mark the probes, including strangers'. Of a pooled probe, only the first photo is marked."""
    return (roles == Role.PROBE) | (roles == Role.STRANGER)

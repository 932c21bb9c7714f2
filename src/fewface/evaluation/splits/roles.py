"""What each photo is used for in a split."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from fewface.datasets.listing.records import Record


class Role(IntEnum):
    """What an image is used for in one split."""

    UNUSED = 0
    GALLERY = 1
    PROBE = 2
    STRANGER = 3  # a probe of someone who is not in the gallery
    GENERIC = 4  # an image of someone outside the gallery, which a method may learn from
    POOLED = 5  # a further photo of the probe before it


def number_people(records: tuple[Record, ...]) -> tuple[list[str], NDArray[np.int64]]:
    """The people in order of first appearance, and each record's position among them."""
    numbers: dict[str, int] = {}
    person = [numbers.setdefault(record.person, len(numbers)) for record in records]
    return list(numbers), np.array(person)


def probes_of(roles: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Which images are shown to a method to identify."""
    return (roles == Role.PROBE) | (roles == Role.STRANGER)
